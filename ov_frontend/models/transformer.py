"""The blocks that decoder-only transformers are made of."""

import math
from dataclasses import dataclass

from ov_frontend.cgraph import N_OUTPUTS, N_TOKENS, Graph, Size, Tensor, ops
from ov_frontend.decoder.roles import IsToken
from ov_frontend.errors import FrontendError
from ov_frontend.options import Options
from ov_frontend.weights.gguf_file import GgufFile

from .adapters import Lora, read_control_vectors
from .attention import CachedAttention
from .rope import Rope, read_attributes, read_factors, uses_long_factors
from .tensors import FileTensors

MAX_LAYERS = 1024


class Transformer:
    """A model's sizes, weights and inputs. Methods take the GGUF name of the weights that they apply."""

    def __init__(self, file: GgufFile, n_ctx: int, options: Options) -> None:
        self.keys = keys = file.metadata.under(file.architecture)
        self.tensors = FileTensors(file)
        self.writes: list[Tensor] = []  # to caches and recurrent states
        self.attention = CachedAttention(n_ctx, self.writes)
        self._n_ctx, self._is_multimodal = n_ctx, options.multimodal
        self._loras = [Lora(adapter, file.architecture) for adapter in options.lora]
        self._output_ids = ops.input_("inp_out_ids", "I32", [N_OUTPUTS])

        n_blocks = keys.integer("block_count", minimum=1)
        n_layers = n_blocks - keys.integer("nextn_predict_layers", 0)
        if n_layers < 1 or n_blocks > MAX_LAYERS:
            raise FrontendError(f"block_count gives {n_layers} layers; a model has 1 to {MAX_LAYERS}")
        self._draft_layers = range(n_layers, n_blocks)
        self.width = keys.integer("embedding_length", minimum=1)
        self.eps = keys.number("attention.layer_norm_rms_epsilon")
        heads = keys.per_layer("attention.head_count", n_layers)
        kv_heads = keys.per_layer("attention.head_count_kv", n_layers, heads, minimum=0)  # 0 in recurrent layers
        if any(n_kv and n % n_kv for n, n_kv in zip(heads, kv_heads, strict=True)):
            raise FrontendError("attention.head_count is not a multiple of attention.head_count_kv")
        self.key_size = keys.integer("attention.key_length", self.width // heads[0], minimum=1)
        self.value_size = keys.integer("attention.value_length", self.width // heads[0], minimum=1)
        self.n_experts = keys.integer("expert_count", 0)
        is_dense = not self.n_experts
        n_ff = keys.per_layer("feed_forward_length", n_layers, None if is_dense else [0] * n_layers, int(is_dense))
        sizes = zip(heads, kv_heads, n_ff, strict=True)
        self.layers = [Layer(self, index, *layer_sizes) for index, layer_sizes in enumerate(sizes)]
        self._embeddings = self.tensors.required("token_embd.weight", self.width, None)
        self.steering = read_control_vectors(options, self.width, n_layers)
        self.deepstack: list[Tensor] = []  # what a vision encoder adds after each of the first layers

    def rope(self, mode: str) -> Rope:
        attributes = read_attributes(self.keys, mode, self.key_size)
        positions = ops.input_("inp_pos", "I32", [N_TOKENS * (len(attributes.sections) or 1)])
        return Rope(
            attributes,
            positions,
            read_factors(self.tensors, attributes.n_dims, uses_long_factors(self.keys, self._n_ctx)),
        )

    def embed(self, scale: float = 1.0, n_deepstack_layers: int = 0) -> Tensor:
        """`scale` is for tokens only."""
        tokens = ops.input_("inp_tokens", "I32", [N_TOKENS])
        x = ops.named("inp_embd", ops.get_rows(self._embeddings, tokens))
        for lora in self._loras:
            x = lora.add_to_lookup(x, self._embeddings, tokens)
        x = x if scale == 1 else ops.scale(x, scale)
        if not self._is_multimodal:
            return x
        given = ops.input_("inp_embd", "F32", [self.width * (1 + n_deepstack_layers), N_TOKENS])
        embeddings, *self.deepstack = ops.split_rows(given, [self.width] * (1 + n_deepstack_layers))
        return ops.add(ops.mul(x, ops.input_("is_token", "F32", [1, N_TOKENS], role=IsToken())), embeddings)

    def norm(self, name: str, x: Tensor) -> Tensor:
        normed = ops.named(name, ops.rms_norm(x, self.eps))
        return ops.mul(normed, self.tensors.required(f"{name}.weight", x.ne[0]))

    def linear(self, name: str, x: Tensor, width: Size) -> Tensor:
        return self._project(name, self.tensors.required(f"{name}.weight", x.ne[0], width), x)

    def expert_linear(self, name: str, x: Tensor, ids: Tensor, width: Size) -> Tensor:
        weight = self.tensors.required(f"{name}.weight", x.ne[0], width, self.n_experts)
        product = ops.named(name, ops.mul_mat_id(weight, x, ids))
        if scales := self.tensors.optional(f"{name}.scale", self.n_experts):
            chosen = ops.get_rows(ops.reshape(scales, 1, self.n_experts), ops.reshape(ids, ids.n_elements))
            product = ops.mul(product, ops.reshape(chosen, 1, *ids.ne[:2]))
        for lora in self._loras:
            product = lora.add_to_product(product, weight, x, ids)
        return product

    def biased(self, name: str, x: Tensor) -> Tensor:
        bias = self.tensors.optional(f"{name}.bias", x.ne[0])
        return ops.add(x, bias) if bias else x

    def outputs_only(self, x: Tensor) -> Tensor:
        return ops.get_rows(x, self._output_ids)

    def head(self, x: Tensor) -> Tensor:
        weight = self.tensors.optional("output.weight", *self._embeddings.ne) or self._embeddings
        return self._project("output", weight, self.norm("output_norm", x))

    def graph(self, logits: Tensor) -> Graph:
        self.tensors.check_all_used(self._draft_layers)
        for lora in self._loras:
            lora.check_all_used()
        return Graph.build(logits, after=self.writes)

    def _project(self, name: str, weight: Tensor, x: Tensor) -> Tensor:
        product = ops.named(name, ops.mul_mat(weight, x))
        if scale := self.tensors.optional(f"{name}.scale", 1):
            product = ops.mul(product, scale)
        for lora in self._loras if weight is not self._embeddings else ():
            product = lora.add_to_product(product, weight, x)
        return self.biased(name, product)


@dataclass(frozen=True)
class Layer:
    model: Transformer
    index: int
    n_heads: int
    n_kv_heads: int
    n_ff: int

    def norm(self, name: str, x: Tensor) -> Tensor:
        return self.model.norm(self.full_name(name), x)

    def linear(self, name: str, x: Tensor, width: Size) -> Tensor:
        return self.model.linear(self.full_name(name), x, width)

    def weight(self, name: str, *ne: Size) -> Tensor:
        return self.model.tensors.required(self.full_name(name), *ne)

    def has(self, name: str) -> bool:
        return self.full_name(f"{name}.weight") in self.model.tensors

    def projections(self, x: Tensor, widths: dict[str, int], merged: str) -> list[Tensor]:
        """From a weight for each name, or from one that has all their rows."""
        if not self.has(merged):
            return [self.linear(name, x, width) for name, width in widths.items()]
        parts = ops.split_rows(self.linear(merged, x, sum(widths.values())), list(widths.values()))
        return [self.model.biased(self.full_name(name), part) for name, part in zip(widths, parts, strict=True)]

    def qkv(self, x: Tensor, query_size: int | None = None) -> list[Tensor]:
        """Queries, keys and values, each `[head size, heads, tokens]`."""
        model = self.model
        if not self.n_kv_heads:
            raise FrontendError(f"attention.head_count_kv is 0 for layer {self.index}, which has attention")
        qk = {"attn_q": (query_size or model.key_size) * self.n_heads, "attn_k": model.key_size * self.n_kv_heads}
        v = {"attn_v": model.value_size * self.n_kv_heads}
        if self.has("attn_qk"):
            parts = [*self.projections(x, qk, "attn_qk"), self.linear("attn_v", x, v["attn_v"])]
        else:
            parts = self.projections(x, qk | v, "attn_qkv")
        return list(map(ops.as_heads, parts, (self.n_heads, self.n_kv_heads, self.n_kv_heads), strict=False))

    def attend(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        *,
        scale: float | None = None,
        window: int | None = None,
        gate: Tensor | None = None,
    ) -> Tensor:
        heads = self.model.attention(self.index, q, k, v, scale or 1 / math.sqrt(self.model.key_size), window)
        return self.linear("attn_output", ops.mul(heads, gate) if gate else heads, self.model.width)

    def add_attended(self, x: Tensor, attended: Tensor) -> Tensor:
        """The residual sum. Past the last attention, only tokens whose logits are wanted matter."""
        return self._cropped(ops.add(x, attended))

    def add_output(self, x: Tensor, output: Tensor) -> Tensor:
        """The residual sum that ends a layer."""
        x = ops.add(x, output)
        if (direction := self.model.steering.get(self.index)) is not None:
            x = ops.add(x, ops.weight(f"direction.{self.index}", "F32", [len(direction)], direction))
        if self.index < len(self.model.deepstack):
            x = ops.add(x, self._cropped(self.model.deepstack[self.index]))
        return x

    def feed_forward(self, function: str, x: Tensor, suffix: str = "", n_ff: int | None = None) -> Tensor:
        gate, up = (self.linear(f"{name}{suffix}", x, n_ff or self.n_ff) for name in ("ffn_gate", "ffn_up"))
        return self.linear(f"ffn_down{suffix}", ops.glu(function, gate, up), self.model.width)

    def full_name(self, name: str) -> str:
        return f"blk.{self.index}.{name}"

    def _cropped(self, x: Tensor) -> Tensor:
        return self.model.outputs_only(x) if self is self.model.layers[-1] else x

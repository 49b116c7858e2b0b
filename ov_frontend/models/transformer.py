"""The blocks that decoder-only transformers are made of."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import accumulate

from ov_frontend.cgraph import N_OUTPUTS, N_TOKENS, Graph, Size, Tensor, ops
from ov_frontend.errors import FrontendError
from ov_frontend.weights.gguf_file import GgufFile

from .attention import CachedAttention
from .rope import Rope, read_attributes, read_factors
from .tensors import FileTensors

MAX_LAYERS = 1024


class Transformer:
    """A model's sizes, weights and inputs. Methods take the GGUF name of the weights that they apply."""

    def __init__(self, file: GgufFile, n_ctx: int) -> None:
        self.keys = keys = file.metadata.under(file.architecture)
        self.tensors = FileTensors(file)
        self.attention = CachedAttention(n_ctx)
        self._n_ctx = n_ctx
        self._positions = ops.input_("inp_pos", "I32", [N_TOKENS])
        self._output_ids = ops.input_("inp_out_ids", "I32", [N_OUTPUTS])

        n_blocks = keys.integer("block_count", minimum=1)
        n_layers = n_blocks - keys.integer("nextn_predict_layers", 0)
        if n_layers < 1 or n_blocks > MAX_LAYERS:
            raise FrontendError(f"block_count gives {n_layers} layers; a model has 1 to {MAX_LAYERS}")
        self._draft_layers = range(n_layers, n_blocks)
        self.width = keys.integer("embedding_length", minimum=1)
        self._eps = keys.number("attention.layer_norm_rms_epsilon")
        heads = keys.per_layer("attention.head_count", n_layers)
        kv_heads = keys.per_layer("attention.head_count_kv", n_layers, heads)
        if any(n % n_kv for n, n_kv in zip(heads, kv_heads, strict=True)):
            raise FrontendError("attention.head_count is not a multiple of attention.head_count_kv")
        self.key_size = keys.integer("attention.key_length", self.width // heads[0], minimum=1)
        self.value_size = keys.integer("attention.value_length", self.width // heads[0], minimum=1)
        sizes = zip(heads, kv_heads, keys.per_layer("feed_forward_length", n_layers), strict=True)
        self.layers = [Layer(self, index, *layer_sizes) for index, layer_sizes in enumerate(sizes)]
        self._embeddings = self.tensors.required("token_embd.weight", self.width, None)

    def rope(self, mode: str) -> Rope:
        attributes = read_attributes(self.keys, mode, self.key_size)
        return Rope(attributes, self._positions, read_factors(self.tensors, attributes, self._n_ctx))

    def embed(self) -> Tensor:
        return ops.named("inp_embd", ops.get_rows(self._embeddings, ops.input_("inp_tokens", "I32", [N_TOKENS])))

    def norm(self, name: str, x: Tensor) -> Tensor:
        normed = ops.named(name, ops.rms_norm(x, self._eps))
        return ops.mul(normed, self.tensors.required(f"{name}.weight", x.ne[0]))

    def linear(self, name: str, x: Tensor, width: Size) -> Tensor:
        return self._project(name, self.tensors.required(f"{name}.weight", x.ne[0], width), x)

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
        return Graph.build(logits, after=self.attention.writes)

    def _project(self, name: str, weight: Tensor, x: Tensor) -> Tensor:
        product = ops.named(name, ops.mul_mat(weight, x))
        scale = self.tensors.optional(f"{name}.scale", 1)
        return self.biased(name, ops.mul(product, scale) if scale else product)


@dataclass(frozen=True)
class Layer:
    model: Transformer
    index: int
    n_heads: int
    n_kv_heads: int
    n_ff: int

    def norm(self, name: str, x: Tensor) -> Tensor:
        return self.model.norm(self._full(name), x)

    def linear(self, name: str, x: Tensor, width: Size) -> Tensor:
        return self.model.linear(self._full(name), x, width)

    def qkv(self, x: Tensor) -> list[Tensor]:
        """Queries, keys and values, each `[head size, heads, tokens]`, from three weights or a fused one."""
        model = self.model
        shapes = {
            "attn_q": (model.key_size, self.n_heads),
            "attn_k": (model.key_size, self.n_kv_heads),
            "attn_v": (model.value_size, self.n_kv_heads),
        }
        widths = [size * heads for size, heads in shapes.values()]
        if self._full("attn_qkv.weight") in model.tensors:
            fused = self.linear("attn_qkv", x, sum(widths))
            spans = zip(widths, accumulate(widths, initial=0), strict=False)
            views = [ops.view(fused, [width, N_TOKENS], fused.nb[:2], start) for width, start in spans]
            parts = [model.biased(self._full(name), view) for name, view in zip(shapes, views, strict=True)]
        else:
            parts = [self.linear(name, x, width) for name, width in zip(shapes, widths, strict=True)]
        return [
            ops.view(part, [size, heads, N_TOKENS], [1, size, part.nb[1]])
            for part, (size, heads) in zip(parts, shapes.values(), strict=True)
        ]

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, *, scale: float | None = None, window: int | None = None
    ) -> Tensor:
        scale = scale or 1 / math.sqrt(self.model.key_size)
        return self.linear("attn_output", self.model.attention(self.index, q, k, v, scale, window), self.model.width)

    def add_attended(self, x: Tensor, attended: Tensor) -> Tensor:
        """The residual sum. Past the last attention, only tokens whose logits are wanted matter."""
        x = ops.add(x, attended)
        return self.model.outputs_only(x) if self is self.model.layers[-1] else x

    def feed_forward(self, function: str, x: Tensor) -> Tensor:
        gated = ops.glu(function, self.linear("ffn_gate", x, self.n_ff), self.linear("ffn_up", x, self.n_ff))
        return self.linear("ffn_down", gated, self.model.width)

    def _full(self, name: str) -> str:
        return f"blk.{self.index}.{name}"

"""The blocks of the original transformer, which BERT and Whisper keep: biases, layer norms and learnt positions."""

from dataclasses import dataclass

from ov_frontend.cgraph import N_TOKENS, Size, Tensor, ops
from ov_frontend.errors import FrontendError
from ov_frontend.weights.metadata import Metadata

from .tensors import FileTensors
from .transformer import MAX_LAYERS


@dataclass(frozen=True)
class Blocks:
    """Methods take the name of the weights that they apply."""

    tensors: FileTensors
    keys: Metadata

    @property
    def width(self) -> int:
        return self.keys.integer("embedding_length", minimum=1)

    @property
    def n_heads(self) -> int:
        if self.width % (n_heads := self.keys.integer("attention.head_count", minimum=1)):
            raise FrontendError("embedding_length is not a multiple of attention.head_count")
        return n_heads

    @property
    def head_size(self) -> int:
        return self.width // self.n_heads

    def layers(self, key: str = "block_count") -> range:
        if (count := self.keys.integer(key, minimum=1)) > MAX_LAYERS:
            raise FrontendError(f"{key} gives {count} layers; a model has 1 to {MAX_LAYERS}")
        return range(count)

    def linear(self, name: str, x: Tensor, width: Size | None = None) -> Tensor:
        product = ops.named(name, ops.mul_mat(self.tensors.required(f"{name}.weight", x.ne[0], width), x))
        bias = self.tensors.optional(f"{name}.bias", product.ne[0])
        return ops.add(product, bias) if bias else product

    def heads(self, name: str, x: Tensor) -> Tensor:
        return ops.as_heads(self.linear(name, x, self.width), self.n_heads)

    def norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = (self.tensors.required(f"{name}.{part}", self.width) for part in ("weight", "bias"))
        normed = ops.named(name, ops.norm(x, self.keys.number("attention.layer_norm_epsilon")))
        return ops.add(ops.mul(normed, weight), bias)

    def attend_within_batch(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
        q, k, v = (ops.permute(x, 0, 2, 1, 3) for x in (q, k, v))
        return ops.reshape(ops.flash_attn_ext(q, k, v, mask, scale=self.head_size**-0.5), self.width, N_TOKENS)

    def position_table(self, name: str, n_ctx: int) -> Tensor:
        table = self.tensors.required(name, self.width, None)
        if isinstance(table.ne[1], int) and n_ctx > table.ne[1]:
            raise FrontendError(f"the model has only {table.ne[1]} positions; lower the context size (-c)")
        return table

"""The gated delta net: a layer whose memory is a matrix for each head, and does not grow."""

import math
from dataclasses import dataclass

from ov_frontend.cgraph import N_TOKENS, Tensor, ops
from ov_frontend.errors import FrontendError

from .transformer import Layer, Transformer


@dataclass(frozen=True)
class DeltaNet:
    head_size: int
    n_key_heads: int
    n_value_heads: int
    n_taps: int  # of the convolution
    s_copy: Tensor

    @classmethod
    def of(cls, model: Transformer) -> DeltaNet:
        keys = model.keys.under("ssm")
        sizes = [keys.integer(key, minimum=1) for key in ("state_size", "group_count", "time_step_rank")]
        if sizes[2] % sizes[1]:
            raise FrontendError("ssm.time_step_rank is not a multiple of ssm.group_count")
        n_taps = keys.integer("conv_kernel", minimum=2)
        return cls(sizes[0], sizes[1], sizes[2], n_taps, ops.input_("rs_s_copy", "I32", [1]))

    @property
    def key_width(self) -> int:
        return self.head_size * self.n_key_heads

    @property
    def value_width(self) -> int:
        return self.head_size * self.n_value_heads

    @property
    def group(self) -> int:
        """Value heads for each key head."""
        return self.n_value_heads // self.n_key_heads

    def project(self, layer: Layer, x: Tensor) -> list[Tensor]:
        """Queries, keys and values in one row, and the output's gate."""
        widths = {"attn_qkv": 2 * self.key_width + self.value_width, "attn_gate": self.value_width}
        return layer.projections(x, widths, merged="attn_qkv_gate")

    def convolve(self, layer: Layer, qkv: Tensor) -> list[Tensor]:
        """Queries, keys and values, each `[head size, heads, tokens]`."""
        width, n_kept = qkv.ne[0], self.n_taps - 1
        state = ops.state(f"cache_r_l{layer.index}", "F32", [n_kept * width])
        history = ops.concat(ops.reshape(ops.get_rows(state, self.s_copy), n_kept, width), ops.transpose(qkv), 0)
        layer.model.writes.append(ops.cpy(ops.narrow(history, N_TOKENS, n_kept), state))
        mixed = ops.unary("SILU", ops.ssm_conv(history, layer.weight("ssm_conv1d.weight", self.n_taps, width)))
        q, k, v = ops.split_rows(mixed, [self.key_width, self.key_width, self.value_width])
        q, k = (self._unit_length(layer, ops.as_heads(x, self.n_key_heads)) for x in (q, k))
        return [q, k, ops.as_heads(v, self.n_value_heads)]

    def recur(self, layer: Layer, q: Tensor, k: Tensor, v: Tensor, beta: Tensor, alpha: Tensor, gate: Tensor) -> Tensor:
        size, n_heads = self.head_size, self.n_value_heads
        step = ops.unary("SOFTPLUS", ops.add(alpha, layer.weight("ssm_dt.bias", n_heads)))
        log_decay = ops.reshape(ops.mul(step, layer.weight("ssm_a", n_heads)), 1, n_heads, N_TOKENS)
        beta = ops.reshape(ops.unary("SIGMOID", beta), 1, n_heads, N_TOKENS)
        state = ops.state(f"cache_s_l{layer.index}", "F32", [size * size * n_heads])
        before = ops.reshape(ops.get_rows(state, self.s_copy), size, size, n_heads)
        scan = ops.named(layer.full_name("delta_net"), ops.gated_delta_net(q, k, v, log_decay, beta, before))
        output, after = ops.parts(scan)
        layer.model.writes.append(ops.cpy(after, state))
        gated = ops.glu("SWIGLU", ops.as_heads(gate, n_heads), layer.norm("ssm_norm", output))
        return layer.linear("ssm_out", ops.reshape(gated, self.value_width, N_TOKENS), layer.model.width)

    def _unit_length(self, layer: Layer, x: Tensor) -> Tensor:
        return ops.scale(ops.rms_norm(x, layer.model.eps / self.head_size), 1 / math.sqrt(self.head_size))

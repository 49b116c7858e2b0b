"""Qwen3-Next: Qwen3.5 with plain positions, and with a delta net's weights grouped by key head."""

from ov_frontend.cgraph import N_TOKENS, Tensor, ops

from . import qwen35
from .delta_net import DeltaNet
from .transformer import Layer, Transformer


def forward(model: Transformer) -> Tensor:
    return qwen35.forward(model, "NEOX", _delta_net)


def _delta_net(net: DeltaNet, layer: Layer, x: Tensor) -> Tensor:
    def by_key_head(name: str, widths: list[int]) -> list[Tensor]:
        heads = ops.as_heads(layer.linear(name, x, sum(widths) * net.n_key_heads), net.n_key_heads)
        return [ops.cont(part, part.ne[0] * net.n_key_heads, N_TOKENS) for part in ops.split_rows(heads, widths)]

    def for_each_value_head(heads: Tensor) -> Tensor:
        repeated = ops.repeat(heads, net.head_size * net.group, net.n_key_heads, N_TOKENS)
        return ops.reshape(repeated, net.head_size, net.n_value_heads, N_TOKENS)

    if layer.has("attn_qkv"):
        layer.model.tensors.ignore(layer.full_name("ssm_in.weight"))
        qkv, gate = net.project(layer, x)
    else:
        q, k, v, gate = by_key_head("ssm_in", [net.head_size] * 2 + [net.head_size * net.group] * 2)
        qkv = ops.concat(ops.concat(q, k, 0), v, 0)
    beta, alpha = by_key_head("ssm_ba", [net.group] * 2)
    q, k, v = net.convolve(layer, qkv)
    return net.recur(layer, for_each_value_head(q), for_each_value_head(k), v, beta, alpha, gate)

"""Qwen3.5, dense or with experts: mostly delta nets, with gated attention every few layers."""

from collections.abc import Callable

from ov_frontend.cgraph import N_TOKENS, Tensor, ops

from .delta_net import DeltaNet
from .experts import dense_or_experts
from .rope import Rope
from .transformer import Layer, Transformer


def _delta_net(net: DeltaNet, layer: Layer, x: Tensor) -> Tensor:
    qkv, gate = net.project(layer, x)
    widths = {"ssm_beta": net.n_value_heads, "ssm_alpha": net.n_value_heads}
    beta, alpha = layer.projections(x, widths, merged="ssm_beta_alpha")
    q, k, v = net.convolve(layer, qkv)
    return net.recur(layer, q, k, v, beta, alpha, gate)


def forward(
    model: Transformer, rope_mode: str = "IMROPE", delta_net: Callable[[DeltaNet, Layer, Tensor], Tensor] = _delta_net
) -> Tensor:
    rope, net = model.rope(rope_mode), DeltaNet.of(model)
    x = model.embed()
    for layer, is_recurrent in zip(model.layers, _recurrent_layers(model), strict=True):
        normed = layer.norm("attn_norm", x)
        mixed = delta_net(net, layer, normed) if is_recurrent else _gated_attention(rope, layer, normed)
        x = layer.add_attended(x, mixed)
        x = layer.add_output(x, dense_or_experts(layer, layer.norm("post_attention_norm", x)))
    return model.head(x)


def _gated_attention(rope: Rope, layer: Layer, x: Tensor) -> Tensor:
    size = layer.model.key_size
    q_and_gate, k, v = layer.qkv(x, query_size=2 * size)
    q, gate = ops.split_rows(q_and_gate, [size, size])
    q, k = rope(layer.norm("attn_q_norm", q)), rope(layer.norm("attn_k_norm", k))
    return layer.attend(q, k, v, gate=ops.unary("SIGMOID", ops.cont(gate, size * layer.n_heads, N_TOKENS)))


def _recurrent_layers(model: Transformer) -> list[int]:
    n_layers = len(model.layers)
    if "attention.recurrent_layers" in model.keys:
        return model.keys.per_layer("attention.recurrent_layers", n_layers, minimum=0)
    interval = model.keys.integer("full_attention_interval", 4, minimum=1)
    return [(index + 1) % interval for index in range(n_layers)]

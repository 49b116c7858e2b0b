"""Qwen3, dense or with experts: Qwen2 with normalised queries and keys."""

from ov_frontend.cgraph import Tensor

from .experts import dense_or_experts
from .transformer import Transformer


def forward(model: Transformer, rope_mode: str = "NEOX", n_deepstack_layers: int = 0) -> Tensor:
    rope = model.rope(rope_mode)
    x = model.embed(n_deepstack_layers=n_deepstack_layers)
    for layer in model.layers:
        q, k, v = layer.qkv(layer.norm("attn_norm", x))
        q, k = rope(layer.norm("attn_q_norm", q)), rope(layer.norm("attn_k_norm", k))
        x = layer.add_attended(x, layer.attend(q, k, v))
        x = layer.add_output(x, dense_or_experts(layer, layer.norm("ffn_norm", x)))
    return model.head(x)

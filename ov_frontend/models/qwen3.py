"""Qwen3: Qwen2 with normalised queries and keys."""

from ov_frontend.cgraph import Tensor, ops

from .transformer import Transformer


def forward(model: Transformer) -> Tensor:
    rope = model.rope("NEOX")
    x = model.embed()
    for layer in model.layers:
        q, k, v = layer.qkv(layer.norm("attn_norm", x))
        q, k = rope(layer.norm("attn_q_norm", q)), rope(layer.norm("attn_k_norm", k))
        x = layer.add_attended(x, layer.attend(q, k, v))
        x = ops.add(x, layer.feed_forward("SWIGLU", layer.norm("ffn_norm", x)))
    return model.head(x)

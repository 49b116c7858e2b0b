"""Llama, and the many models that share its architecture: Mistral, Mixtral, SmolLM2, TinyLlama."""

from ov_frontend.cgraph import Tensor

from .experts import dense_or_experts
from .transformer import Transformer


def forward(model: Transformer, rope_mode: str = "NORMAL") -> Tensor:
    rope = model.rope(rope_mode)
    x = model.embed()
    for layer in model.layers:
        q, k, v = layer.qkv(layer.norm("attn_norm", x))
        x = layer.add_attended(x, layer.attend(rope(q), rope(k), v))
        x = layer.add_output(x, dense_or_experts(layer, layer.norm("ffn_norm", x)))
    return model.head(x)

"""Phi-3 and Phi-4, whose gate and up projections are one weight.

llama.cpp ignores the sliding window that these files declare, and so does this.
"""

from ov_frontend.cgraph import Tensor, ops

from .transformer import Transformer


def forward(model: Transformer) -> Tensor:
    rope = model.rope("NEOX")
    x = model.embed()
    for layer in model.layers:
        q, k, v = layer.qkv(layer.norm("attn_norm", x))
        x = layer.add_attended(x, layer.attend(rope(q), rope(k), v))
        gate_and_up = layer.linear("ffn_up", layer.norm("ffn_norm", x), 2 * layer.n_ff)
        x = layer.add_output(x, layer.linear("ffn_down", ops.glu("SWIGLU", gate_and_up), model.width))
    return model.head(x)

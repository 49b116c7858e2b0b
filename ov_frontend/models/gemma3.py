"""Gemma 3: norms on both sides of each block, and mostly sliding-window layers."""

import math
from dataclasses import replace

from ov_frontend.cgraph import Tensor, ops

from .rope import Rope
from .transformer import Transformer

_LAYERS_OF_27B = 62


def forward(model: Transformer) -> Tensor:
    global_rope = model.rope("NEOX")
    local_rope = _local_rope(model, global_rope)
    # No key says so, but the 27B model scales its scores by the width per head.
    is_27b = len(model.layers) == _LAYERS_OF_27B
    scale = 1 / math.sqrt(model.width // model.layers[0].n_heads if is_27b else model.key_size)

    x = model.embed(scale=math.sqrt(model.width))
    for layer, window in zip(model.layers, _windows(model), strict=True):
        rope = local_rope if window else global_rope
        q, k, v = layer.qkv(layer.norm("attn_norm", x))
        q, k = rope(layer.norm("attn_q_norm", q)), rope(layer.norm("attn_k_norm", k))
        attended = layer.attend(q, k, v, scale=scale, window=window)
        x = layer.add_attended(x, layer.norm("post_attention_norm", attended))
        x = layer.add_output(x, layer.norm("post_ffw_norm", layer.feed_forward("GEGLU", layer.norm("ffn_norm", x))))
    logits = model.head(x)
    if cap := model.keys.number("final_logit_softcapping", 0.0):
        logits = ops.scale(ops.unary("TANH", ops.scale(logits, 1 / cap)), cap)
    return logits


def _windows(model: Transformer) -> list[int | None]:
    """For each layer, its window. The pattern is a flag for each layer, or the period of the full layers."""
    keys, n_layers = model.keys.under("attention"), len(model.layers)
    if keys.is_list("sliding_window_pattern"):
        slides = keys.per_layer("sliding_window_pattern", n_layers, minimum=0)
    else:
        period = keys.integer("sliding_window_pattern", 6)
        slides = [not period or (index + 1) % period for index in range(n_layers)]
    window = keys.integer("sliding_window", 0) or None
    return [window if flag else None for flag in slides]


def _local_rope(model: Transformer, rope: Rope) -> Rope:
    base = model.keys.number("rope.freq_base_swa", 1e4, above=1)
    return replace(rope, attributes=replace(rope.attributes, freq_base=base, freq_scale=1.0))

"""Attention, fused or spelled out."""

from . import elementwise
from .registry import translates
from .toolkit import Value, opset
from .values import floats, integers, length, repeat_heads, with_rank


@translates("SOFT_MAX")
def soft_max(x: Value, mask: Value | None = None, *, scale: float) -> Value:
    x = elementwise.scale(x, factor=scale)
    return opset.softmax(x if mask is None else opset.add(x, mask), -1)


@translates("FLASH_ATTN_EXT")
def flash_attn_ext(
    q: Value, k: Value, v: Value, mask: Value | None = None, *, scale: float, logit_softcap: float = 0.0
) -> Value:
    q = with_rank(q, 4)
    k, v = (repeat_heads(with_rank(x, 4), length(q, 1)) for x in (k, v))
    mask = floats([[[[0]]]]) if mask is None else with_rank(mask, 4)
    if logit_softcap:
        scores = opset.matmul(elementwise.scale(q, factor=scale / logit_softcap), k, False, True)
        heads = opset.matmul(soft_max(opset.tanh(scores), mask, scale=logit_softcap), v, False, False)
    else:
        heads = opset.scaled_dot_product_attention(q, k, v, mask, floats(scale))
    return opset.transpose(heads, integers([0, 2, 1, 3]))

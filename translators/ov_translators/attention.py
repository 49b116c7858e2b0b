"""Attention, fused or spelled out."""

from . import elementwise
from .context import Context
from .registry import translates
from .toolkit import Value, opset
from .values import floats, integers, length, permuted, repeat_heads, with_rank


@translates("SOFT_MAX")
def soft_max(x: Value, mask: Value | None = None, *, scale: float) -> Value:
    x = elementwise.scale(x, factor=scale)
    return opset.softmax(x if mask is None else opset.add(x, mask), -1)


@translates("FLASH_ATTN_EXT")
def flash_attn_ext(
    q: Value, k: Value, v: Value, mask: Value | None = None, *, scale: float, logit_softcap: float = 0, context: Context
) -> Value:
    q, k, v = (with_rank(x, 4) for x in (q, k, v))
    mask = floats([[[[0]]]]) if mask is None else with_rank(mask, 4)
    if context.fuses_attention and not logit_softcap:
        k, v = (repeat_heads(x, length(q, 1)) for x in (k, v))
        heads = opset.scaled_dot_product_attention(q, k, v, mask, floats(scale))
    else:
        scores = _grouped_product(elementwise.scale(q, factor=scale / (logit_softcap or 1)), k, transpose=True)
        weights = soft_max(opset.tanh(scores) if logit_softcap else scores, mask, scale=logit_softcap or 1)
        heads = _grouped_product(weights, v, transpose=False)
    return permuted(heads, 0, 2, 1, 3)


def _grouped_product(a: Value, b: Value, transpose: bool) -> Value:
    """The heads of `a` that share a head of `b` become rows of one matrix, which saves repeating `b`."""
    if length(a, 1) == length(b, 1):
        return opset.matmul(a, b, False, transpose)
    stacked = opset.reshape(a, _with_heads(b), special_zero=True)
    return opset.reshape(opset.matmul(stacked, b, False, transpose), _with_heads(a), special_zero=True)


def _with_heads(x: Value) -> Value:
    return integers([0, length(x, 1) or 0, -1, 0])

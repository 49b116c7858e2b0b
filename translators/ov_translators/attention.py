"""Attention, fused or spelled out."""

from . import elementwise
from .context import Context
from .masks import kept_finite, only_where, with_alibi
from .registry import translates
from .toolkit import Value, opset
from .values import (
    fixed,
    floats,
    heads_first,
    indices,
    integers,
    length,
    matrix,
    permuted,
    piece,
    rank,
    repeat_heads,
    repeated_to_fit,
    reshaped,
    tiles,
    with_rank,
)


@translates("SOFT_MAX")
def soft_max(
    x: Value, mask: Value | None = None, sinks: Value | None = None, *, scale: float, max_bias: float = 0
) -> Value:
    """A sink is one more score of each head, which takes its share of the weight and is then dropped."""
    x = elementwise.scale(with_rank(x, 4) if max_bias or sinks is not None else x, factor=scale)
    if mask is not None:
        mask = _fitted(mask, x)
        x = opset.add(x, with_alibi(mask, fixed(x, 1), max_bias) if max_bias > 0 else mask)
    if sinks is None:
        return opset.softmax(x, -1)
    sinks = reshaped(sinks, -1, 1, 1)
    peak = opset.maximum(opset.reduce_max(x, integers([3]), keep_dims=True), sinks)
    shares, sunk = (opset.exp(opset.subtract(scores, peak)) for scores in (x, sinks))
    return opset.divide(shares, opset.add(opset.reduce_sum(shares, integers([3]), keep_dims=True), sunk))


@translates("FLASH_ATTN_EXT")
def flash_attn_ext(
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None = None,
    sinks: Value | None = None,
    rows: Value | None = None,
    *,
    scale: float,
    max_bias: float = 0,
    logit_softcap: float = 0,
    context: Context,
) -> Value:
    q, k, v = (with_rank(x, 4) for x in (q, k, v))
    mask = floats([[[[0]]]]) if mask is None else with_rank(mask, 4)
    if rows is not None:
        k, v, mask = _of_each_sequence(matrix(rows), k, v, mask)
    is_plain = sinks is None and rows is None and not max_bias and not logit_softcap  # all that paging can express
    if context.fuses_attention and is_plain:
        k, v = (repeat_heads(x, length(q, 1)) for x in (k, v))
        heads = opset.scaled_dot_product_attention(q, k, v, _fitted(mask, q), floats(scale))
    else:
        scores = _grouped_product(elementwise.scale(q, factor=scale / (logit_softcap or 1)), k, transpose=True)
        scores = opset.tanh(scores) if logit_softcap else scores
        weights = soft_max(scores, mask, sinks, scale=logit_softcap or 1, max_bias=max_bias)
        heads = _grouped_product(weights, v, transpose=False)
    return heads_first(heads)


def _fitted(mask: Value, queries: Value) -> Value:
    """A mask may have more rows than there are tokens, and it repeats over heads and sequences."""
    mask = with_rank(mask, 4)
    n_batches, n_heads, n_tokens = (length(with_rank(queries, 4), axis) for axis in range(3))
    if n_tokens and (length(mask, 2) or 0) > n_tokens:
        mask = piece(mask, 0, n_tokens, axis=2)
    repeats = [tiles(length(mask, 0), n_batches), tiles(length(mask, 1), n_heads), 1, 1]
    return kept_finite(with_rank(opset.tile(mask, integers(repeats)) if max(repeats) > 1 else mask, rank(queries)))


def _of_each_sequence(rows: Value, k: Value, v: Value, mask: Value) -> tuple[Value, Value, Value]:
    """The sequences share a cache, and each lists its own rows of it. A negative one is no row."""
    valid = opset.maximum(rows, indices(0))
    k, v = (permuted(opset.gather(opset.squeeze(x, integers(0)), valid, integers(1)), 1, 0, 2, 3) for x in (k, v))
    is_row = opset.unsqueeze(opset.greater_equal(rows, indices(0)), integers([1, 2]))
    return k, v, opset.add(repeated_to_fit(mask, is_row), only_where(is_row, floats(0)))


def _grouped_product(a: Value, b: Value, transpose: bool) -> Value:
    """The heads of `a` that share a head of `b` become rows of one matrix, which saves repeating `b`."""
    if length(a, 1) == length(b, 1):
        return opset.matmul(a, b, False, transpose)
    stacked = opset.reshape(a, _with_heads(b), special_zero=True)
    return opset.reshape(opset.matmul(stacked, b, False, transpose), _with_heads(a), special_zero=True)


def _with_heads(x: Value) -> Value:
    return integers([0, length(x, 1) or 0, -1, 0])

"""Ops that sum or rank the elements of each row."""

from .registry import chosen, translates
from .toolkit import Value, opset, ov
from .values import Sizes, converted, counting, indices, integers, rank, reshaped, scalar, size, vector, with_rank


@translates("SUM")
def sum_(x: Value) -> Value:
    return sum_rows(reshaped(x, 1, -1))


@translates("COUNT_EQUAL")
def count_equal(a: Value, b: Value) -> Value:
    return sum_(opset.convert(opset.equal(a, with_rank(b, rank(a))), ov.Type.i32))


@translates("SUM_ROWS")
def sum_rows(x: Value) -> Value:
    return opset.reduce_sum(x, integers([-1]), keep_dims=True)


@translates("MEAN")
def mean(x: Value) -> Value:
    return opset.reduce_mean(x, integers([-1]), keep_dims=True)


@translates("CUMSUM")
def cumsum(x: Value) -> Value:
    return opset.cum_sum(x, integers(rank(x) - 1))


@translates("ARGMAX")
def argmax(x: Value) -> Value:
    """Of equal maxima the last counts, which TopK cannot promise."""
    x = with_rank(x, 3)
    is_greatest = opset.equal(x, opset.reduce_max(x, integers([2]), keep_dims=True))
    return opset.reduce_max(opset.select(is_greatest, counting(size(x, 2)), indices(0)), integers([2]))


@translates("ARGSORT")
def argsort(x: Value, *, order: str) -> Value:
    return _ranking(x, size(x, -1), chosen({"ASC": "min", "DESC": "max"}, order))


@translates("TOP_K")
def top_k(x: Value, *, shape: Sizes) -> Value:
    """A row may turn out shorter than `k`. Its last index then repeats."""
    k, n = shape[-1], size(x, -1)
    if isinstance(k, int) and isinstance(n, int):
        if k <= n:
            return _ranking(x, k)
        return opset.gather(_ranking(x, n), indices([min(place, n - 1) for place in range(k)]), integers(-1))
    n_found = opset.minimum(vector([k]), vector([n]))
    last = opset.subtract(converted(n_found, ov.Type.i32), indices(1))
    return opset.gather(_ranking(x, n_found), opset.minimum(counting(k), last), integers(-1))


def _ranking(x: Value, count: int | Value, first: str = "max") -> Value:
    return opset.topk(x, scalar(count), -1, first, "value").output(1)

"""Ops that sum or rank the elements of each row."""

from .registry import translates
from .toolkit import Value, opset
from .values import Sizes, integers, scalar


@translates("SUM_ROWS")
def sum_rows(x: Value) -> Value:
    return opset.reduce_sum(x, integers([-1]), keep_dims=True)


@translates("TOP_K")
def top_k(x: Value, *, shape: Sizes) -> Value:
    return opset.topk(x, scalar(shape[-1]), -1, "max", "value").output(1)

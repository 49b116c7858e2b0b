"""Ops that sum or rank the elements of each row."""

from .registry import translates
from .toolkit import Value, opset
from .values import Sizes, integers, vector


@translates("SUM_ROWS")
def sum_rows(x: Value) -> Value:
    return opset.reduce_sum(x, integers([-1]), keep_dims=True)


@translates("TOP_K")
def top_k(x: Value, *, shape: Sizes) -> Value:
    k = shape[-1]
    count = integers(k) if isinstance(k, int) else opset.squeeze(vector([k]), integers([0]))
    return opset.topk(x, count, -1, "max", "value").output(1)

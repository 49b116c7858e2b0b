"""Triangular matrices, by matrix products alone."""

from collections.abc import Callable

import numpy as np

from .registry import chosen, translates
from .toolkit import Value, opset
from .values import counting, fixed, floats, integers, product, rank, size, with_rank

_KEEPS = {
    "LOWER": opset.less,
    "LOWER_DIAG": opset.less_equal,
    "UPPER": opset.greater,
    "UPPER_DIAG": opset.greater_equal,
}


@translates("TRI")
def tri(x: Value, *, part: str) -> Value:
    return _kept(x, chosen(_KEEPS, part))


@translates("DIAG")
def diag(x: Value) -> Value:
    return _kept(x, opset.equal)


@translates("SOLVE_TRI")
def solve_tri(lower: Value, b: Value) -> Value:
    lower, b = with_rank(lower, 4), with_rank(b, 4)
    diagonal = opset.reduce_sum(diag(lower), integers([3]), keep_dims=True)
    return product(unit_lower_inverse(opset.divide(lower, diagonal), fixed(lower, 3)), opset.divide(b, diagonal))


def _kept(x: Value, compare: Callable[[Value, Value], Value]) -> Value:
    """Zeros, except where `compare(column, row)` holds."""
    columns = counting(size(x, -1))
    is_kept = compare(columns, opset.unsqueeze(columns, integers(1)))
    return opset.select(is_kept, with_rank(x, max(3, rank(x))), floats(0))


def unit_lower_inverse(below: Value, n: int) -> Value:
    """The inverse of `I + below`, where only what lies under the diagonal of `below` counts.

    Each round joins the inverses of pairs of diagonal blocks. A power series would take as many products,
    but its terms overflow when rows are alike.
    """
    rows, columns = np.indices((n, n))
    inverse = floats(np.eye(n))
    for level in range((n - 1).bit_length()):
        is_joining = ((rows >> level) % 2 == 1) & (columns >> level == (rows >> level) - 1)
        corner = opset.multiply(below, floats(is_joining))
        if level:
            corner = product(product(inverse, corner), inverse)
        inverse = opset.subtract(inverse, corner)
    return inverse

"""Matrix products, and reading and writing rows."""

import numpy as np

from .registry import translates
from .toolkit import Value, opset
from .values import (
    expanded,
    fixed,
    floats,
    integers,
    length,
    rank,
    repeat_heads,
    repeated_to_fit,
    sizes,
    three_axes,
    transposed,
    with_rank,
)


@translates("MUL_MAT")
def mul_mat(a: Value | None, b: Value, *, is_hadamard: bool = False) -> Value:
    """With the hint, ggml applies the Walsh-Hadamard transform and never reads `a`, which may then be left out."""
    if is_hadamard:
        a = _hadamard(fixed(b, -1))
    if rank(a) == 4:
        b = with_rank(b, 4)
        if (own := length(a, 0)) and (wanted := length(b, 0)) and 1 < own < wanted:
            a = opset.gather(a, integers([i * own // wanted for i in range(wanted)]), integers(0))
        a = repeat_heads(a, length(b, 1))
    elif rank(b) < 3:
        b = with_rank(b, 3)
    return opset.matmul(b, a, transpose_a=False, transpose_b=True)


@translates("OUT_PROD")
def out_prod(a: Value, b: Value) -> Value:
    return mul_mat(transposed(with_rank(a, 4)), transposed(with_rank(b, 4)))


@translates("GET_ROWS")
def get_rows(table: Value, indices: Value) -> Value:
    if rank(table) == 2:
        return opset.gather(table, indices, integers(0))
    if rank(indices) == 1 or (rank(table) == 3 and length(indices, 0) == 1):
        return opset.gather(with_rank(table, 3), _flat(indices), integers(1))
    table = with_rank(table, 4)
    # Not a Gather with batch_dims: on short rows the CPU plugin gets that wrong, or crashes.
    return opset.gather_nd(table, _for_each_row(indices), batch_dims=2)


@translates("SET_ROWS")
def set_rows(rows: Value, indices: Value, table: Value) -> Value:
    if all(length(indices, axis) == 1 for axis in range(rank(indices) - 1)):
        table = with_rank(table, max(3, rank(table)))
        return opset.scatter_update(table, _flat(indices), with_rank(rows, rank(table)), integers(rank(table) - 2))
    rows = with_rank(rows, 4)
    places = expanded(repeated_to_fit(_for_each_row(indices), rows), sizes(rows))
    return opset.scatter_elements_update(with_rank(table, 4), places, rows, integers(2))


def _for_each_row(indices: Value) -> Value:
    return opset.unsqueeze(three_axes(indices), integers(3))


def _hadamard(n: int) -> Value:
    signs = np.ones((1, 1), np.float32)
    while len(signs) < n:
        signs = np.block([[signs, signs], [signs, -signs]])
    return floats(signs / n**0.5)


def _flat(indices: Value) -> Value:
    return indices if rank(indices) == 1 else opset.reshape(indices, integers([-1]), special_zero=False)

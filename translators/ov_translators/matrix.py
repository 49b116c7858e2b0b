"""Matrix products, and reading and writing rows."""

from .registry import UnsupportedError, translates
from .toolkit import Value, opset
from .values import integers, length, rank, repeat_heads, with_rank


@translates("MUL_MAT")
def mul_mat(a: Value, b: Value) -> Value:
    if rank(a) == 4:
        b = with_rank(b, 4)
        a = repeat_heads(a, length(b, 1))
    elif rank(b) < 3:
        b = with_rank(b, 3)
    return opset.matmul(b, a, transpose_a=False, transpose_b=True)


@translates("GET_ROWS")
def get_rows(table: Value, indices: Value) -> Value:
    if rank(table) == 2:
        return opset.gather(table, indices, integers(0))
    row_axis = rank(table) - 2
    return opset.gather(table, with_rank(indices, row_axis + 1), integers(row_axis), batch_dims=row_axis)


@translates("SET_ROWS")
def set_rows(rows: Value, indices: Value, table: Value) -> Value:
    if rank(indices) > 2:
        raise UnsupportedError("each matrix has its own row indices")
    table = with_rank(table, max(3, rank(table)))
    flat_indices = opset.reshape(indices, integers([-1]), special_zero=False)
    return opset.scatter_update(table, flat_indices, with_rank(rows, rank(table)), integers(rank(table) - 2))

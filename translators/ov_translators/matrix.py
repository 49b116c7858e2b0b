"""Matrix products, and reading and writing rows."""

from .registry import UnsupportedError, translates
from .toolkit import Value, opset
from .values import integers, length, rank, repeat_heads, with_rank


@translates("MUL_MAT")
def mul_mat(a: Value, b: Value) -> Value:
    if rank(a) == 4:
        b = with_rank(b, 4)
        if (own := length(a, 0)) and (wanted := length(b, 0)) and 1 < own < wanted:
            a = opset.gather(a, integers([i * own // wanted for i in range(wanted)]), integers(0))
        a = repeat_heads(a, length(b, 1))
    elif rank(b) < 3:
        b = with_rank(b, 3)
    return opset.matmul(b, a, transpose_a=False, transpose_b=True)


@translates("GET_ROWS")
def get_rows(table: Value, indices: Value) -> Value:
    if rank(table) == 2:
        return opset.gather(table, indices, integers(0))
    if rank(indices) == 1 or (rank(table) == 3 and length(indices, 0) == 1):
        return opset.gather(with_rank(table, 3), _flat(indices), integers(1))
    table = with_rank(table, 4)
    # Not a Gather with batch_dims: on short rows the CPU plugin gets that wrong, or crashes.
    return opset.gather_nd(table, opset.unsqueeze(with_rank(indices, 3), integers(3)), batch_dims=2)


@translates("SET_ROWS")
def set_rows(rows: Value, indices: Value, table: Value) -> Value:
    if rank(indices) > 2:
        raise UnsupportedError("each matrix has its own row indices")
    table = with_rank(table, max(3, rank(table)))
    return opset.scatter_update(table, _flat(indices), with_rank(rows, rank(table)), integers(rank(table) - 2))


def _flat(indices: Value) -> Value:
    return indices if rank(indices) == 1 else opset.reshape(indices, integers([-1]), special_zero=False)

"""Products with the experts that each token chose. The others are never computed."""

from typing import NamedTuple

import numpy as np

from .context import Context
from .errors import UnsupportedError
from .registry import translates
from .toolkit import Value, grouped_matmul, opset, ov
from .values import (
    as_value,
    counting,
    expanded,
    fixed,
    floats,
    indices,
    integers,
    length,
    matrix,
    rank,
    reshaped,
    size,
    with_rank,
)

_MAX_BLOCK = 64


class _Sorting(NamedTuple):
    """The choices in the order of their experts, each expert's padded to whole blocks."""

    places: Value  # of each choice
    choices: Value  # at each place
    ends: Value  # of each expert's blocks


@translates("MUL_MAT_ID")
def mul_mat_id(experts: Value, x: Value, ids: Value, *, context: Context) -> Value:
    """`[experts, outputs, inputs]`, `[batch, tokens, used or 1, inputs]` and `[batch, tokens, used]`."""
    experts = opset.squeeze(experts, integers([0])) if rank(experts) == 4 else experts
    ids, is_used = context.shared((ids, "used"), lambda: _used(with_rank(ids, 3)))
    x = as_value(with_rank(x, 4))
    n_experts, n_outputs, _ = experts.get_partial_shape().to_shape()
    if context.has_expert_kernel:
        sorting = context.shared((ids, n_experts), lambda: _sort(ids, n_experts))
        rows = context.shared((ids, x), lambda: _sorted_rows(x, ids, sorting))
        products = _take(grouped_matmul(rows, experts, sorting.ends), sorting.places)
    else:
        products = _in_blocks(experts, x, ids, context)
    shape = opset.concat([opset.shape_of(ids), integers([n_outputs])], 0)
    return opset.multiply(opset.reshape(products, shape, special_zero=False), is_used)


@translates("ADD_ID")
def add_id(x: Value, biases: Value, ids: Value) -> Value:
    """An id of -1 adds nothing."""
    table = opset.concat([floats(np.zeros((1, fixed(biases, -1)))), matrix(biases)], 0)
    return opset.add(with_rank(x, 4), _take(table, opset.add(with_rank(ids, 3), indices(1))))


def _used(ids: Value) -> tuple[Value, Value]:
    """An id of -1 asks for a row of zeros. It gets the first expert, and a factor of 0."""
    is_used = opset.convert(opset.greater_equal(ids, indices(0)), ov.Type.f32)
    return as_value(opset.maximum(ids, indices(0))), opset.unsqueeze(is_used, integers(3))


def _in_blocks(experts: Value, x: Value, ids: Value, context: Context) -> Value:
    """With fixed sizes: a block of rows shares an expert, and there are blocks enough for any choice."""
    if ids.get_partial_shape().is_dynamic:
        raise UnsupportedError("it needs fixed sizes on this device")
    n_experts, n_outputs, n_inputs = experts.get_partial_shape().to_shape()
    n_choices = int(np.prod(ids.get_partial_shape().to_shape()))
    block = min(_MAX_BLOCK, n_choices // n_experts)  # so the padding at most doubles the work
    if block <= 1:
        rows = reshaped(opset.tile(x, integers([fixed(ids, 2) // fixed(x, 2), 1])), n_choices, 1, n_inputs)
        return opset.matmul(rows, _pick(experts, reshaped(ids, -1)), False, True)
    n_blocks = (n_choices + n_experts * (block - 1)) // block
    sorting = context.shared((ids, n_experts), lambda: _sort(ids, n_experts, block, n_blocks))
    rows = context.shared((ids, x), lambda: reshaped(_sorted_rows(x, ids, sorting), n_blocks, block, n_inputs))
    is_later = opset.greater_equal(
        indices(np.arange(n_blocks)[:, None]), opset.gather(sorting.ends, indices(range(n_experts - 1)), integers(0))
    )
    owners = opset.reduce_sum(opset.convert(is_later, ov.Type.i32), integers(1))
    products = opset.matmul(rows, _pick(experts, owners), False, True)
    return _take(reshaped(products, -1, n_outputs), sorting.places)


def _sort(ids: Value, n_experts: int, block: int = 1, n_blocks: int | None = None) -> _Sorting:
    """A counting sort."""
    chosen = reshaped(ids, -1)
    is_chosen = opset.convert(opset.equal(reshaped(ids, -1, 1), indices(range(n_experts))), ov.Type.i32)
    n_earlier = opset.multiply(opset.cum_sum(is_chosen, indices(0), exclusive=True), is_chosen)
    counts = opset.reduce_sum(is_chosen, integers(0))
    if n_blocks:  # without a division, which plugins do in floats
        is_begun = opset.greater(counts, indices(np.arange(n_blocks)[:, None] * block))
        counts = opset.reduce_sum(opset.convert(is_begun, ov.Type.i32), integers(0))
    ends = opset.cum_sum(counts, indices(0))
    starts = opset.multiply(opset.subtract(ends, counts), indices(block))
    places = opset.add(_take(starts, chosen), opset.reduce_sum(n_earlier, integers(1)))
    in_order = counting(size(chosen, 0))
    slots = indices(np.zeros(n_blocks * block)) if n_blocks else in_order
    return _Sorting(places, opset.scatter_update(slots, places, in_order, integers(0)), ends)


def _sorted_rows(x: Value, ids: Value, sorting: _Sorting) -> Value:
    n_used, n_given = fixed(ids, 2), fixed(x, 2)
    rows = reshaped(x, -1, size(x, 3))
    row_of_choice = reshaped(expanded(reshaped(counting(size(rows, 0)), -1, 1, n_given), [n_used // n_given, 1]), -1)
    return _take(rows, _take(row_of_choice, sorting.choices))


def _pick(experts: Value, ids: Value) -> Value:
    """Gather the packed codes and scales, and only then unpack them."""
    node = as_value(experts).get_node()
    match node.get_type_name():
        case "Convert":
            return opset.convert(_pick(node.input_value(0), ids), node.get_element_type())
        case "Multiply" | "Subtract" if all(length(x, 0) == length(experts, 0) for x in node.input_values()):
            combine = opset.multiply if node.get_type_name() == "Multiply" else opset.subtract
            return combine(*(_pick(operand, ids) for operand in node.input_values()))
        case "Reshape" if length(node.input_value(0), 0) == length(experts, 0):
            return reshaped(_pick(node.input_value(0), ids), 0, size(experts, 1), size(experts, 2))
    return _take(experts, ids)


def _take(rows: Value, indices: Value) -> Value:
    return opset.gather(rows, indices, integers(0))

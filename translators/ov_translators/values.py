"""Small helpers for OpenVINO values."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .errors import UnsupportedError
from .toolkit import Value, opset, ov

type Sizes = Sequence[int | Value]  # a size that only a run can tell is a vector of one element


def as_value(x: Value) -> Value:
    """The opset's functions return nodes, which stand for their only output."""
    return x.output(0) if isinstance(x, ov.Node) else x


def floats(values: ArrayLike) -> Value:
    return ov.op.Constant(np.array(values, np.float32)).output(0)


def integers(values: ArrayLike) -> Value:
    return ov.op.Constant(np.array(values, np.int64)).output(0)


def indices(values: ArrayLike) -> Value:
    """In the type that a graph's own integers have."""
    return ov.op.Constant(np.array(values, np.int32)).output(0)


def counting(count: int | Value) -> Value:
    """0, 1, ... below `count`."""
    if isinstance(count, int):
        return indices(range(count))
    return opset.range(integers(0), scalar(count), integers(1), ov.Type.i32).output(0)


def rank(x: Value) -> int:
    return len(as_value(x).get_partial_shape())


def length(x: Value, axis: int) -> int | None:
    """The size of an axis, or None if it is dynamic."""
    dimension = as_value(x).get_partial_shape()[axis]
    return dimension.get_length() if dimension.is_static else None


def size(x: Value, axis: int) -> int | Value:
    known = length(x, axis)
    return opset.gather(opset.shape_of(x), integers([axis % rank(x)]), integers(0)) if known is None else known


def sizes(x: Value) -> list[int | Value]:
    return [size(x, axis) for axis in range(rank(x))]


def required(one: int | Value | None) -> int:
    """A size that the translation must know."""
    if not isinstance(one, int):
        raise UnsupportedError("it needs a fixed size where the graph has a dynamic one")
    return one


def fixed(x: Value, axis: int) -> int:
    return required(length(x, axis))


def vector(sizes: Sizes) -> Value:
    if all(isinstance(one, int) for one in sizes):
        return integers(sizes)
    return opset.concat([integers([one]) if isinstance(one, int) else one for one in sizes], 0)


def scalar(one: int | Value) -> Value:
    return integers(one) if isinstance(one, int) else opset.squeeze(one, integers([0]))


def with_rank(x: Value, target: int) -> Value:
    """Add or drop axes of 1, behind the spare leading axis."""
    if rank(x) < target:
        return opset.unsqueeze(x, integers(range(1, 1 + target - rank(x))))
    if rank(x) > target:
        return opset.squeeze(x, integers(range(1, 1 + rank(x) - target)))
    return x


def three_axes(x: Value) -> Value:
    """Of a tensor with at most three axes. It keeps the spare axis only if it has no use for the third."""
    return opset.squeeze(x, integers(0)) if rank(x) == 4 and length(x, 1) != 1 else with_rank(x, 3)


def matrix(x: Value) -> Value:
    """Of a table that all sequences share: without the spare axis."""
    return opset.squeeze(with_rank(x, 3), integers(0))


def reshaped(x: Value, *sizes: int | Value) -> Value:
    """A size of 0 keeps that of the same axis, and one of -1 takes what is left."""
    return opset.reshape(x, vector(sizes), special_zero=True)


def permuted(x: Value, *order: int) -> Value:
    return opset.transpose(x, integers(order))


def _swapped(x: Value, *order: int) -> Value:
    """By an order that undoes itself. Doing that twice emits nothing."""
    node = as_value(x).get_node()
    if node.get_type_name() == "Transpose" and tuple(node.input_value(1).get_node().data) == order:
        return node.input_value(0)
    return permuted(x, *order)


def heads_first(x: Value) -> Value:
    """From `[batch, tokens, heads, size]` to `[batch, heads, tokens, size]`, or back."""
    return _swapped(x, 0, 2, 1, 3)


def product(a: Value, b: Value) -> Value:
    return opset.matmul(a, b, False, False)


def transposed(x: Value) -> Value:
    """With the last two axes swapped."""
    *outer, rows, columns = range(rank(x))
    return _swapped(x, *outer, columns, rows)


def origin(x: Value, past: Sequence[str]) -> str:
    """The type of the node that makes a value, looking past those of some types."""
    node = as_value(x).get_node()
    while node.get_type_name() in past:
        node = node.input_value(0).get_node()
    return str(node.get_type_name())


def cut(x: Value, start: int, stop: int | None = None, axis: int = -1) -> Value:
    """`x[..., start:stop]`"""
    bounds = [start], [np.iinfo(np.int64).max if stop is None else stop], [1], [axis % rank(x)]
    return opset.slice(x, *map(integers, bounds))


def section(x: Value, axis: int, start: int, count: int) -> Value:
    """Of a value of fixed shape. NPUW takes two slices of one size for one, whose bounds then are dynamic."""
    counts = start, count, as_value(x).shape[axis] - start - count
    if count == sum(counts):
        return x
    return opset.variadic_split(x, integers(axis), integers([n for n in counts if n])).output(int(start > 0))


def piece(x: Value, start: int, stop: int | None = None, axis: int = -1) -> Value:
    """As `cut`, but a `section` where the shape is fixed."""
    if as_value(x).get_partial_shape().is_dynamic:
        return cut(x, start, stop, axis)
    kept = range(fixed(x, axis))[start:stop]
    return section(x, axis % rank(x), kept.start, len(kept))


def expanded(x: Value, sizes: Sizes) -> Value:
    """Repeat axes of 1. A size of 1 leaves its axis as it is."""
    return opset.broadcast(x, vector(sizes), broadcast_spec="BIDIRECTIONAL")


def tiles(part: int | None, whole: int | None) -> int:
    """How often to repeat an axis that broadcasting would not."""
    return max(1, whole // part) if whole and part and part > 1 else 1


def repeated_to_fit(b: Value, a: Value) -> Value:
    """ggml repeats `b` along any axis whose size divides `a`'s; OpenVINO only along axes of 1."""
    if rank(b) > rank(a) or length(b, 0) is None:  # its batch must meet that of `a`
        b = with_rank(b, rank(a))
    repeats = [tiles(length(b, axis), length(a, axis)) for axis in range(-min(rank(a), rank(b)), 0)]
    return opset.tile(b, integers(repeats)) if max(repeats) > 1 else b


def repeat_heads(x: Value, n_heads: int | None) -> Value:
    """Repeat each head of `[batch, heads, rows, size]` for its group, in the form that plugins fuse."""
    own_heads, row = length(x, 1), length(x, 3)
    if own_heads is None or n_heads is None or own_heads == n_heads:
        return x
    grouped = expanded(opset.unsqueeze(x, integers(2)), [1, 1, n_heads // own_heads, 1, 1])
    return reshaped(grouped, 0, n_heads, *((-1, row) if row else (size(x, 2), size(x, 3))))


def converted(x: Value, element_type: ov.Type) -> Value:
    return x if as_value(x).get_element_type() == element_type else opset.convert(x, element_type).output(0)


def keep_precise(*values: Value) -> None:
    """Have these values computed in f32, even on a device that prefers f16."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Python has no other way yet
        for value in values:
            as_value(value).get_node().rt_info["precise_0"] = ""

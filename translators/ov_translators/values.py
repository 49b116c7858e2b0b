"""Small helpers for OpenVINO values."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from .toolkit import Value, opset, ov


def as_value(x: Value) -> Value:
    """The opset's functions return nodes, which stand for their only output."""
    return x.output(0) if isinstance(x, ov.Node) else x


def floats(values: ArrayLike) -> Value:
    return ov.op.Constant(np.array(values, np.float32)).output(0)


def integers(values: ArrayLike) -> Value:
    return ov.op.Constant(np.array(values, np.int64)).output(0)


def rank(x: Value) -> int:
    return len(as_value(x).get_partial_shape())


def length(x: Value, axis: int) -> int | None:
    """The size of an axis, or None if it is dynamic."""
    dimension = as_value(x).get_partial_shape()[axis]
    return dimension.get_length() if dimension.is_static else None


def with_rank(x: Value, target: int) -> Value:
    """Add or drop axes of 1, behind the spare leading axis."""
    if rank(x) < target:
        return opset.unsqueeze(x, integers(range(1, 1 + target - rank(x))))
    if rank(x) > target:
        return opset.squeeze(x, integers(range(1, 1 + rank(x) - target)))
    return x


def cut(x: Value, start: int, stop: int | None = None) -> Value:
    """`x[..., start:stop]`"""
    bounds = [start], [np.iinfo(np.int64).max if stop is None else stop], [1], [rank(x) - 1]
    return opset.slice(x, *map(integers, bounds))


def repeat_heads(x: Value, n_heads: int | None) -> Value:
    """Repeat each head of `[batch, heads, rows, size]` for its group, in the form that plugins fuse."""
    own_heads, size = length(x, 1), length(x, 3)
    if own_heads is None or n_heads is None or own_heads == n_heads:
        return x
    grouped = opset.broadcast(
        opset.unsqueeze(x, integers(2)),
        integers([1, 1, n_heads // own_heads, 1, 1]),
        broadcast_spec="BIDIRECTIONAL",
    )
    if size is not None:
        return opset.reshape(grouped, integers([0, n_heads, -1, size]), special_zero=True)
    matrix = opset.gather(opset.shape_of(x), integers([2, 3]), integers(0))
    return opset.reshape(grouped, opset.concat([integers([0, n_heads]), matrix], 0), special_zero=True)


def converted(x: Value, element_type: ov.Type) -> Value:
    return x if x.get_element_type() == element_type else opset.convert(x, element_type).output(0)


def keep_precise(*values: Value) -> None:
    """Have these values computed in f32, even on a device that prefers f16."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Python has no other way yet
        for value in values:
            as_value(value).get_node().rt_info["precise_0"] = ""

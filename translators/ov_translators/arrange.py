"""Ops that only move elements."""

from collections.abc import Sequence

import numpy as np

from .registry import translates
from .toolkit import Value, opset
from .values import (
    Sizes,
    counting,
    expanded,
    fixed,
    indices,
    integers,
    length,
    rank,
    reshaped,
    size,
    sizes,
    tiles,
    with_rank,
)


@translates("CONCAT")
def concat(a: Value, b: Value, *, dim: int) -> Value:
    n_axes = max(rank(a), rank(b), min(dim + 2, 4))
    return opset.concat([with_rank(a, n_axes), with_rank(b, n_axes)], -1 - dim)


@translates("REPEAT")
def repeat(x: Value, *, shape: Sizes) -> Value:
    x = with_rank(x, len(shape))
    lengths = [length(x, axis) for axis in range(len(shape))]
    pairs = list(zip(lengths, shape, strict=True))
    repeats = [tiles(part, whole if isinstance(whole, int) else None) for part, whole in pairs]
    x = opset.tile(x, integers(repeats)) if max(repeats) > 1 else x
    for axis, (part, whole) in enumerate(pairs):
        if part and part > 1 and not isinstance(whole, int):
            x = opset.gather(x, opset.floor_mod(counting(whole), indices(part)), integers(axis))
    return expanded(x, shape) if any(part == 1 and whole != 1 for part, whole in pairs) else x


@translates("PAD")
def pad(x: Value, *, padding: Sequence[int], is_circular: bool) -> Value:
    """`padding` is what goes before and after each axis, innermost first. A negative amount cuts."""
    x, before, after = with_rank(x, 4), padding[-2::-2], padding[::-2]
    if not is_circular:
        return opset.pad(x, integers(before), integers(after), "constant") if any(padding) else x
    for axis in range(4):
        if before[axis] or after[axis]:
            x = _wrapped(x, axis, -before[axis], fixed(x, axis) + after[axis])
    return x


@translates("PAD_REFLECT_1D")
def pad_reflect_1d(x: Value, *, padding: Sequence[int]) -> Value:
    return opset.pad(x, *(integers([0] * (rank(x) - 1) + [amount]) for amount in padding), "reflect")


@translates("ROLL")
def roll(x: Value, *, shifts: Sequence[int]) -> Value:
    return opset.roll(with_rank(x, 4), integers(shifts[::-1]), integers(range(4)))


@translates("SET")
def set_(x: Value, block: Value, *, steps: Sequence[int], start: int) -> Value:
    return _placed(x, block, steps, start, "none")


@translates("ACC")
def acc(x: Value, block: Value, *, steps: Sequence[int], start: int) -> Value:
    return _placed(x, block, steps, start, "sum")


def _wrapped(x: Value, axis: int, start: int, stop: int) -> Value:
    return opset.gather(x, indices(np.arange(start, stop) % fixed(x, axis)), integers(axis))


def _placed(x: Value, block: Value, steps: Sequence[int], start: int, reduction: str) -> Value:
    """Counting the elements of `x`, the block begins at `start`, and `steps` part its rows, matrices and batches."""
    block, places = with_rank(block, 4), indices(start)
    for axis, step in enumerate([*steps[::-1], 1]):
        own = opset.multiply(counting(size(block, axis)), indices(step))
        places = opset.add(opset.unsqueeze(places, integers(axis)), own)
    flat = (reshaped(value, -1) for value in (x, places, block))
    return reshaped(opset.scatter_elements_update(*flat, integers(0), reduction), *sizes(x))

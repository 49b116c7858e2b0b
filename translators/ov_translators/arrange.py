"""Ops that only move elements."""

from .registry import translates
from .toolkit import Value, opset
from .values import Sizes, expanded, length, rank, vector, with_rank


@translates("CONCAT")
def concat(a: Value, b: Value, *, dim: int) -> Value:
    n_axes = max(rank(a), rank(b), min(dim + 2, 4))
    return opset.concat([with_rank(a, n_axes), with_rank(b, n_axes)], -1 - dim)


@translates("REPEAT")
def repeat(x: Value, *, shape: Sizes) -> Value:
    x = with_rank(x, len(shape))
    lengths = [length(x, axis) for axis in range(len(shape))]
    pairs = list(zip(lengths, shape, strict=True))
    tiles = [whole // part if part and part > 1 and isinstance(whole, int) else 1 for part, whole in pairs]
    x = opset.tile(x, vector(tiles)) if max(tiles) > 1 else x
    return expanded(x, shape) if any(part == 1 and whole != 1 for part, whole in pairs) else x

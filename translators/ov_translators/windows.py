"""Attention within square windows of an image, and its relative positions."""

import numpy as np

from .registry import translates
from .toolkit import Value, opset
from .values import Sizes, fixed, indices, integers, matrix, permuted, piece, required, reshaped, sizes, with_rank


@translates("WIN_PART")
def win_part(x: Value, *, window: int) -> Value:
    x = with_rank(x, 4)
    height, width, n_channels = (fixed(x, axis) for axis in (1, 2, 3))
    x = opset.pad(x, integers([0] * 4), integers([0, -height % window, -width % window, 0]), "constant")
    tiles = reshaped(x, -1, window, -(-width // window), window * n_channels)
    return reshaped(permuted(tiles, 0, 2, 1, 3), -1, window, window, n_channels)


@translates("WIN_UNPART")
def win_unpart(x: Value, *, window: int, shape: Sizes) -> Value:
    height, width, n_channels = map(required, [1, *shape][-3:])
    n_across = -(-width // window)
    rows = permuted(reshaped(x, -1, n_across, window, window * n_channels), 0, 2, 1, 3)
    return piece(piece(reshaped(rows, 1, -1, n_across * window, n_channels), 0, height, axis=1), 0, width, axis=2)


@translates("GET_REL_POS")
def get_rel_pos(table: Value) -> Value:
    """The table has a row for each distance from a query to a key."""
    places = np.arange((fixed(matrix(table), 0) + 1) // 2)
    return opset.gather(matrix(table), indices([np.subtract.outer(places, places) + places[-1]]), integers(0))


@translates("ADD_REL_POS")
def add_rel_pos(scores: Value, by_column: Value, by_row: Value) -> Value:
    side = fixed(by_column, -1)
    biases = opset.add(reshaped(by_column, -1, 1, side), reshaped(by_row, -1, side, 1))
    return opset.add(scores, reshaped(biases, *sizes(scores)))

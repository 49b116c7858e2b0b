"""Resizing. OpenVINO's Interpolate rounds differently at the borders, so the weights are worked out here."""

import numpy as np
from numpy.typing import NDArray

from .registry import chosen, translates
from .toolkit import Value, opset
from .values import Sizes, fixed, floats, indices, integers, product, required, with_rank

type _Array = NDArray[np.float64]
_CUBIC = -0.75


def _triangle(distance: _Array) -> _Array:
    return np.maximum(1 - distance, 0)


def _cubic(distance: _Array) -> _Array:
    near = np.polyval([_CUBIC + 2, -_CUBIC - 3, 0, 1], distance)
    far = _CUBIC * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


@translates("UPSCALE")
def upscale(x: Value, *, mode: str, aligns_corners: bool, antialiases: bool, shape: Sizes) -> Value:
    """Only the two innermost axes are interpolated. The others take the nearest element."""
    x = with_rank(x, 4)
    for axis, new in enumerate([*[1] * (4 - len(shape)), *map(required, shape)]):
        old = fixed(x, axis)
        if new == old:
            continue
        is_aligned = aligns_corners and axis >= 2 and min(old, new) > 1
        factor = np.float32(new - is_aligned) / np.float32(old - is_aligned)
        if mode == "NEAREST" or axis < 2:
            x = opset.gather(x, indices(np.arange(new, dtype=np.float32) / factor), integers(axis))
            continue
        offset = 0 if aligns_corners else 0.5
        places = (np.arange(new) + offset) / factor - offset
        weights = _smoothed(places, old, float(factor), offset) if antialiases else _weights(places, old, mode)
        x = product(floats(weights), x) if axis == 2 else product(x, floats(weights.T))
    return x


def _weights(places: _Array, n_pixels: int, mode: str) -> _Array:
    """Beyond a border, its pixel repeats."""
    pixels = np.arange(-2, n_pixels + 3)
    weights = chosen({"BILINEAR": _triangle, "BICUBIC": _cubic}, mode)(np.abs(places[:, None] - pixels))
    folded: _Array = weights @ np.eye(n_pixels)[pixels.clip(0, n_pixels - 1)]
    return folded


def _smoothed(places: _Array, n_pixels: int, factor: float, offset: float) -> _Array:
    """The triangle widens as the image shrinks, and the pixels that exist share all the weight."""
    reach, distances = max(1, 1 / factor), np.arange(n_pixels) - places[:, None]
    is_reached = distances + 1 <= reach + 2 * offset + 1e-6  # with aligned corners, ggml stops a pixel short
    weights: _Array = _triangle(np.abs(distances) / reach) * is_reached
    weights /= np.maximum(weights.sum(1, keepdims=True), 1e-30)
    return weights

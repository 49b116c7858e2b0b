"""Re-encode a quantised matrix into a layout, a few rows at a time."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blocks import BlockType, Bytes, Floats, Groups
from .layouts import Layout
from .rotation import pair_sums, rotated

_LEAST_SCALE = 1e-30
_WEIGHTS_PER_TASK = 1 << 19  # as floats they stay in the processor's cache


@dataclass(frozen=True)
class Packed:
    """`values = (codes - zero_points) * scales`"""

    layout: Layout
    codes: Bytes  # [rows, bytes]; 4-bit codes come in pairs, the first in the low half
    scales: NDArray[Any]  # [rows, groups]
    zero_points: Floats | None
    row_sums: Floats | None  # of a rotated matrix's codes
    error: float  # as `layouts.MAX_ERROR`


type _Map = Callable[[Callable[[int], Any], range], Iterable[Any]]


def pack(source: BlockType, data: Bytes, row_length: int, layouts: Sequence[Layout], mapper: _Map = map) -> Packed:
    """`mapper` may share the rows among threads. Raises ValueError for weights that are not finite."""
    n_rows = round(data.size * 8 / source.bits_per_weight) // row_length
    for layout in layouts:
        packed = _pack_as(layout, source, data.reshape(n_rows, -1), row_length, mapper)
        if packed.error <= layout.max_error:
            break
    if not np.isfinite(packed.scales).all():
        raise ValueError("it has infinite or NaN scales")
    return packed


def _pack_as(layout: Layout, source: BlockType, rows: Bytes, row_length: int, mapper: _Map) -> Packed:
    n_groups = row_length // (layout.group or row_length)
    codes = np.empty((len(rows), row_length * layout.bits // 8), np.uint8)
    scales = np.empty((len(rows), n_groups), layout.scale_type)
    zero_points = np.empty(scales.shape, np.float32) if layout.has_zero_points else None
    row_sums = np.empty(scales.shape, np.float32) if layout.kernel else None
    step = max(1, _WEIGHTS_PER_TASK // row_length)

    def convert(start: int) -> tuple[float, float]:
        part = slice(start, start + step)
        with np.errstate(all="ignore"):
            if layout.holds(source):
                groups, squares = source.unpack(rows[part]), (0.0, 0.0)
            else:
                groups, squares = _requantise(source.values(rows[part]).reshape(-1, row_length // n_groups), layout)
            if zero_points is not None:
                groups, points = _mins_as_zero_points(groups)
                zero_points[part] = points.reshape(-1, n_groups)
            if row_sums is not None:
                row_sums[part] = groups.codes.sum(axis=1, keepdims=True, dtype=np.int32)
            scales[part] = groups.scales.reshape(-1, n_groups)
        codes[part] = _to_bytes(groups.codes, layout.bits).reshape(-1, codes.shape[1])
        return squares

    # Once glibc has freed a block this large, it reuses smaller ones instead of faulting in new pages: 3x the speed.
    np.empty(32 * _WEIGHTS_PER_TASK, np.uint8)
    change, total = np.sum(list(mapper(convert, range(0, len(rows), step))), axis=0)
    return Packed(layout, codes, scales, zero_points, row_sums, math.sqrt(change / total) if total else 0.0)


def _requantise(values: Floats, layout: Layout) -> tuple[Groups, tuple[float, float]]:
    """Symmetric codes for each row of `values`, and the sums of squares of the change and of the values."""
    values = rotated(values) if layout.kernel else values
    ideal = _best_4_bit_scales(values) if layout.bits == 4 else _peaks(values) / 127
    if layout.kernel and layout.kernel.max_pair:  # rounding may add 1 to a pair
        ideal = np.maximum(ideal, _peaks(pair_sums(values)) / (layout.kernel.max_pair - 1))
    stored = ideal.astype(layout.scale_type)
    # One step away from zero, so that no 8-bit code leaves its range and each scale has an inverse.
    scales = np.nextafter(stored, np.copysign(np.inf, stored), dtype=stored.dtype).astype(np.float32)
    scales[np.abs(scales) < _LEAST_SCALE] = _LEAST_SCALE
    values *= 1 / scales
    codes = _four_bit_codes(values) if layout.bits == 4 else np.rint(values)
    total = np.vecdot(values, values)
    values -= codes
    weights = np.square(scales[:, 0], dtype=np.float64)
    squares = float(np.sum(np.vecdot(values, values) * weights)), float(np.sum(total * weights))
    return Groups(codes.astype(np.int8), scales), squares


def _peaks(values: Floats) -> Floats:
    peaks: Floats = np.maximum(values.max(axis=1, keepdims=True), -values.min(axis=1, keepdims=True))
    return peaks


def _four_bit_codes(steps: Floats) -> Floats:
    codes: Floats = np.clip(np.rint(steps), -8, 7)
    return codes


def _best_4_bit_scales(values: Floats) -> Floats:
    """Values that were quantised before sit on few levels, which one of several steps may match.

    Each step keeps the group's largest value as it is: a model depends far more on those than on the rest.
    """
    peaks = np.take_along_axis(values, np.abs(values).argmax(axis=1, keepdims=True), axis=1)
    unit = np.divide(values, peaks, out=np.zeros_like(values), where=peaks != 0)
    peak_codes = np.array([-8, -7, -6, -5], np.float32)
    changes = (_four_bit_codes(unit * code) / code - unit for code in peak_codes)
    best = np.argmin([np.vecdot(change, change) for change in changes], axis=0)
    return (peaks / peak_codes[best, None]).astype(np.float32)


def _mins_as_zero_points(groups: Groups) -> tuple[Groups, Floats]:
    assert groups.mins is not None
    # A group without a scale is its min alone, which a zero point expresses only with a scale of 1.
    is_flat = groups.scales == 0
    scales = np.where(is_flat, np.float32(1), groups.scales)
    return Groups(groups.codes * ~is_flat, scales), (groups.mins / scales).astype(np.float32)


def _to_bytes(codes: NDArray[np.int8], bits: int) -> Bytes:
    if bits == 8:
        return codes.view(np.uint8)
    pairs = np.ascontiguousarray(codes).view(np.uint16) & 0x0F0F
    return (pairs | pairs >> 4).astype(np.uint8)

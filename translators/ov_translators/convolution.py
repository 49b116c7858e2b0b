"""Convolutions, and the unfolding of windows. Attributes list the innermost axis first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .errors import UnsupportedError
from .registry import translates
from .toolkit import Value, opset
from .values import fixed, floats, indices, integers, permuted, reshaped, sizes, three_axes, transposed, with_rank

type Steps = Sequence[int]


@translates("CONV_2D")
def conv_2d(kernel: Value, x: Value, *, stride: Steps, padding: Steps, dilation: Steps) -> Value:
    return opset.convolution(with_rank(x, 4), with_rank(kernel, 4), **_geometry(stride, padding, dilation))


@translates("CONV_2D_DW")
def conv_2d_dw(kernel: Value, x: Value, *, stride: Steps, padding: Steps, dilation: Steps) -> Value:
    filters = opset.unsqueeze(with_rank(kernel, 4), integers(1))
    return opset.group_convolution(with_rank(x, 4), filters, **_geometry(stride, padding, dilation))


@translates("CONV_3D")
def conv_3d(kernel: Value, x: Value, *, stride: Steps, padding: Steps, dilation: Steps, n_channels: int) -> Value:
    volumes, filters = _volumes(x, n_channels), _volumes(kernel, n_channels)
    result = opset.convolution(volumes, filters, **_geometry(stride, padding, dilation))
    return reshaped(result, -1, *sizes(result)[2:])


@translates("CONV_TRANSPOSE_1D")
def conv_transpose_1d(kernel: Value, x: Value, *, stride: int) -> Value:
    return opset.convolution_backprop_data(with_rank(x, 3), three_axes(kernel), [stride])


@translates("CONV_TRANSPOSE_2D")
def conv_transpose_2d(kernel: Value, x: Value, *, stride: int) -> Value:
    return opset.convolution_backprop_data(with_rank(x, 4), with_rank(kernel, 4), [stride, stride])


@translates("COL2IM_1D")
def col2im_1d(columns: Value, *, stride: int, n_channels: int, padding: int) -> Value:
    """Overlapping windows add up, which is a transposed convolution with the identity."""
    n_taps = fixed(columns, -1) // n_channels
    taps = transposed(with_rank(columns, 3))
    filters = floats(np.eye(n_taps)[:, None])
    taps = reshaped(taps, -1, n_taps, sizes(taps)[2])
    signals = opset.convolution_backprop_data(taps, filters, [stride], pads_begin=[padding], pads_end=[padding])
    return reshaped(signals, -1, n_channels, 0)


@translates("IM2COL")
def im2col(kernel: Value, x: Value, *, stride: Steps, padding: Steps, dilation: Steps, is_2d: bool) -> Value:
    if is_2d:
        return _windows(with_rank(x, 4), with_rank(kernel, 4), stride, padding, dilation)
    windows = _windows(three_axes(x), kernel, stride[:1], padding[:1], dilation[:1])
    return opset.unsqueeze(windows, integers(0))


@translates("IM2COL_3D")
def im2col_3d(kernel: Value, x: Value, *, stride: Steps, padding: Steps, dilation: Steps, n_channels: int) -> Value:
    windows = _windows(_volumes(x, n_channels), with_rank(kernel, 4), stride, padding, dilation)
    return reshaped(windows, -1, *sizes(windows)[2:])


def _geometry(stride: Steps, padding: Steps, dilation: Steps) -> dict[str, Any]:
    return {
        "strides": stride[::-1],
        "pads_begin": padding[::-1],
        "pads_end": padding[::-1],
        "dilations": dilation[::-1],
    }


def _volumes(x: Value, n_channels: int) -> Value:
    """ggml has no fifth axis, so its fourth holds the channels too."""
    return reshaped(x, -1, n_channels, *sizes(with_rank(x, 4))[1:])


def _windows(x: Value, kernel: Value, stride: Steps, padding: Steps, dilation: Steps) -> Value:
    """From `[batch, channels, *places]` to `[batch, *windows, channels * taps]`."""
    if min(padding) < 0:
        raise UnsupportedError("its padding is negative")
    if any(padding):
        margins = integers([0, 0, *padding[::-1]])
        x = opset.pad(x, margins, margins, "constant")
    starts, taps, counts, step = np.zeros(1, int), np.zeros(1, int), [], 1
    for axis, (hop, gap) in enumerate(zip(stride, dilation, strict=True)):
        extent, own_taps = fixed(x, -1 - axis), np.arange(fixed(kernel, -1 - axis)) * gap
        own_starts = np.arange(0, extent - own_taps[-1], hop)
        starts, taps = np.add.outer(own_starts * step, starts).ravel(), np.add.outer(own_taps * step, taps).ravel()
        counts.append(len(own_starts))
        step *= extent
    windows = opset.gather(reshaped(x, 0, 0, -1), indices(np.add.outer(starts, taps)), integers(2))
    return reshaped(permuted(windows, 0, 2, 1, 3), 0, *counts[::-1], fixed(x, 1) * len(taps))

"""The short convolution of recurrent layers."""

from functools import reduce

from .registry import translates
from .toolkit import Value, opset
from .values import cut, reshaped, size, transposed


@translates("SSM_CONV")
def ssm_conv(history: Value, kernel: Value) -> Value:
    n_channels, n_taps = size(kernel, -2), size(kernel, -1)
    if history.get_partial_shape().is_static:
        rows, filters = reshaped(history, -1, n_channels, size(history, -1)), reshaped(kernel, n_channels, 1, 1, n_taps)
        result = transposed(opset.group_convolution(rows, filters, [1], [0], [0], [1]))
        return reshaped(result, *list(history.shape)[:-2], -1, n_channels)
    # With dynamic shapes, reordering for a convolution takes twice as long as a sum of shifted rows.
    steps = transposed(history)
    taps = (reshaped(cut(kernel, tap, tap + 1), -1) for tap in range(n_taps))
    shifted = (cut(steps, tap, tap + 1 - n_taps or None, axis=-2) for tap in range(n_taps))
    return reduce(opset.add, map(opset.multiply, shifted, taps))

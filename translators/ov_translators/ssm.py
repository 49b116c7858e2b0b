"""The short convolution of recurrent layers."""

from .registry import translates
from .toolkit import Value, opset
from .values import rank, reshaped, size, transposed


@translates("SSM_CONV")
def ssm_conv(history: Value, kernel: Value) -> Value:
    """Each of the `[channels, steps]` rows of `history` has its own kernel."""
    n_channels = size(history, -2)
    rows = history if rank(history) == 3 else reshaped(history, -1, n_channels, size(history, -1))
    filters = reshaped(kernel, n_channels, 1, 1, -1)
    result = transposed(opset.group_convolution(rows, filters, [1], [0], [0], [1]))
    return result if rank(history) == 3 else reshaped(result, -1, size(history, 1), size(result, 1), n_channels)

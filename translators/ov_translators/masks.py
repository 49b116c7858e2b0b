"""Attention masks, which hide a cell with a finite value: -inf gives NaN on an NPU."""

import numpy as np

from .toolkit import Value, opset
from .values import floats, origin

MASKED = -32768.0
_LEAST_VISIBLE = -16000.0
_REARRANGING = ("Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze", "VariadicSplit")


def is_visible(mask: Value) -> Value:
    return opset.greater(mask, floats(_LEAST_VISIBLE))


def only_where(condition: Value, x: Value) -> Value:
    return opset.select(condition, x, floats(MASKED))


def kept_finite(mask: Value) -> Value:
    """The sum of two masks is beyond f16. Any other mask stays as it is, so that attention still fuses."""
    return opset.maximum(mask, floats(MASKED)) if origin(mask, past=_REARRANGING) == "Add" else mask


def with_alibi(mask: Value, n_heads: int, max_bias: float) -> Value:
    """Each head scales the mask's distances by its own slope. A small slope must not reveal hidden cells."""
    n_first = 1 << (n_heads.bit_length() - 1)
    heads = np.arange(n_heads)
    steps = np.where(heads < n_first, heads + 1, heads - n_first + 0.5)
    slopes = floats(np.exp2(-max_bias * steps / n_first)[:, None, None])
    return only_where(is_visible(mask), opset.multiply(mask, slopes))

"""Translators from ggml ops to OpenVINO subgraphs.

A translator takes OpenVINO values positionally and the op's attributes by keyword. A value has ggml's
axes in reverse. Unless it is a weight matrix or uses all four axes, it also has a spare leading axis of
1. Translators never fix that axis in a shape, so that a serving runtime can batch along it.
"""

from . import attention, elementwise, matrix, norm, rope  # noqa: F401 (they fill the registry)
from .context import Context
from .registry import UnsupportedError, is_translated, translate

__all__ = ["Context", "UnsupportedError", "is_translated", "translate"]

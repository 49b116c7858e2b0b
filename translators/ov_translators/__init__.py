"""Translators from ggml ops to OpenVINO subgraphs.

A translator takes OpenVINO values positionally and the op's attributes by keyword. A value has ggml's
axes in reverse. Unless it is a weight matrix or uses all four axes, it also has a spare leading axis of
1. Translators never fix that axis in a shape, so that a runtime can batch sequences along it.
"""

from . import (  # noqa: F401 (they fill the registry)
    activations,
    arrange,
    attention,
    convolution,
    delta_net,
    elementwise,
    experts,
    generate,
    hyper_connections,
    matrix,
    norm,
    pooling,
    reduce,
    resample,
    rope,
    rwkv,
    sparse,
    ssm,
    triangular,
    windows,
)
from .context import Context
from .errors import UnsupportedError
from .registry import is_translated, translate

__all__ = ["Context", "UnsupportedError", "is_translated", "translate"]

"""Each op's raw `op_params` as the named attributes that its translator takes."""

import struct
from typing import Any

# The leading 32-bit words of `op_params`, as `name:f` (a float), `name:i` (an integer) or `name:?` (a flag).
# `_` is a word that has no bearing on the result.
_LAYOUTS = {
    "CLAMP": "low:f high:f",
    "CONCAT": "dim:i",
    "FILL": "value:f",
    "GATED_DELTA_NET": "n_snapshots:i",
    "RMS_NORM": "eps:f",
    "SCALE": "factor:f bias:f",
}


def attributes(op: str, variant: str, params: bytes) -> dict[str, Any]:
    """`variant` is what `ggml_op_desc` says: the function of a UNARY or a GLU."""
    return _unpack(_LAYOUTS.get(op, ""), params)


def _unpack(layout: str, params: bytes) -> dict[str, Any]:
    attrs = {}
    for index, field in enumerate(layout.split()):
        name, _, code = field.partition(":")
        if code:
            (attrs[name],) = struct.unpack_from(code, params, 4 * index)
    return attrs

"""Each op's raw `op_params` as the named attributes that its translator takes."""

import struct
from collections.abc import Mapping
from typing import Any

_ROPE = (
    "_ n_dims:i mode:i has_exact_ramp:? n_ctx_orig:i freq_base:f freq_scale:f ext_factor:f attn_factor:f "
    "beta_fast:f beta_slow:f sections:4i offset:i"
)
_CONVOLUTION = "stride:{0}i padding:{0}i dilation:{0}i"

# The leading 32-bit words of `op_params`, as `name:f` (a float), `name:i` (an integer), `name:4i` (a tuple) or
# `name:?` (a flag). `_` is a word that has no bearing on the result, or that the result's shape repeats.
_LAYOUTS = {
    "ACC": "steps:3i start:i",
    "ARANGE": "start:f _ step:f",
    "ARGSORT": "order:i",
    "CLAMP": "low:f high:f",
    "COL2IM_1D": "stride:i n_channels:i padding:i",
    "CONCAT": "dim:i",
    "CONV_2D": _CONVOLUTION.format(2),
    "CONV_2D_DW": _CONVOLUTION.format(2),
    "CONV_3D": _CONVOLUTION.format(3) + " n_channels:i",
    "CONV_TRANSPOSE_1D": "stride:i",
    "CONV_TRANSPOSE_2D": "stride:i",
    "DSV4_HC_COMB": "eps:f n_iterations:i",
    "DSV4_HC_PRE": "scale:f is_gated:?",
    "FILL": "value:f",
    "FLASH_ATTN_EXT": "scale:f max_bias:f logit_softcap:f",
    "GATED_DELTA_NET": "n_snapshots:i",
    "GATED_LINEAR_ATTN": "scale:f",
    "GLU": "_ swapped:?",
    "GROUP_NORM": "n_groups:i eps:f",
    "IM2COL": _CONVOLUTION.format(2) + " is_2d:?",
    "IM2COL_3D": _CONVOLUTION.format(3) + " n_channels:i",
    "L2_NORM": "eps:f",
    "LEAKY_RELU": "slope:f",
    "MUL_MAT": "_ is_hadamard:?",
    "NORM": "eps:f",
    "PAD": "padding:8i is_circular:?",
    "PAD_REFLECT_1D": "padding:2i",
    "POOL_1D": "function:i window:i stride:i padding:i",
    "POOL_2D": "function:i window:2i stride:2i padding:2i",
    "RMS_NORM": "eps:f",
    "ROLL": "shifts:4i",
    "ROPE": _ROPE,
    "ROPE_BACK": _ROPE,
    "SCALE": "factor:f bias:f",
    "SET": "steps:3i start:i",
    "SOFT_MAX": "scale:f max_bias:f",
    "SSM_SCAN": "n_snapshots:i",
    "SWIGLU_CLAMP": "_ swapped:? _ limit:f",
    "SWIGLU_OAI": "_ swapped:? alpha:f limit:f",
    "TIMESTEP_EMBEDDING": "n_dims:i max_period:i",
    "TRI": "part:i",
    "UPSCALE": "mode:i",
    "WIN_PART": "_ _ window:i",
    "WIN_UNPART": "window:i",
    "XIELU": "_ alpha_n:f alpha_p:f beta:f eps:f",
}
_POOLS = {0: "MAX", 1: "AVG"}
_ROPE_MODES = {0: "NORMAL", 2: "NEOX", 8: "MROPE", 24: "VISION", 40: "IMROPE"}
_ENUMS = {
    "ARGSORT": ("order", {0: "ASC", 1: "DESC"}),
    "POOL_1D": ("function", _POOLS),
    "POOL_2D": ("function", _POOLS),
    "ROPE": ("mode", _ROPE_MODES),
    "ROPE_BACK": ("mode", _ROPE_MODES),
    "TRI": ("part", {0: "UPPER_DIAG", 1: "UPPER", 2: "LOWER_DIAG", 3: "LOWER"}),
    "UPSCALE": ("mode", {0: "NEAREST", 1: "BILINEAR", 2: "BICUBIC"}),
}
_RARE = ("has_exact_ramp", "is_hadamard", "max_bias", "offset", "sections")  # left out when zero, as builders do
_ALIGN_CORNERS, _ANTIALIAS = 1 << 8, 1 << 9
_ELEMENT_BYTES = 4  # ACC and SET take only F32 and I32


def attributes(op: str, variant: str, params: bytes) -> dict[str, Any]:
    """`variant` is what `ggml_op_desc` says: the function of a UNARY or a GLU."""
    attrs = _unpack(_LAYOUTS.get(variant) or _LAYOUTS.get(op, ""), params)
    match op:
        case "UNARY" | "GLU":
            attrs = {"function": variant, **attrs}
        case "ACC" | "SET":
            steps = tuple(step // _ELEMENT_BYTES for step in attrs["steps"])
            attrs = {"steps": steps, "start": attrs["start"] // _ELEMENT_BYTES}
        case "UPSCALE":
            word = attrs["mode"]
            flags = {"aligns_corners": bool(word & _ALIGN_CORNERS), "antialiases": bool(word & _ANTIALIAS)}
            attrs = {"mode": word & ~(_ALIGN_CORNERS | _ANTIALIAS), **flags}
    if op in _ENUMS:
        name, names = _ENUMS[op]
        attrs[name] = names.get(attrs[name], str(attrs[name]))  # the translator refuses one without a name
    return {name: value for name, value in attrs.items() if name not in _RARE or value not in (0, (0, 0, 0, 0))}


def op_params(op: str, attrs: Mapping[str, Any]) -> bytes:
    """The inverse of `attributes`, except for the number of a UNARY's or GLU's function."""
    values = {"beta_fast": 32.0, "beta_slow": 1.0, "freq_scale": 1.0, "attn_factor": 1.0, **attrs}
    if op in _ENUMS:
        name, names = _ENUMS[op]
        values[name] = next(number for number, known in names.items() if known == attrs[name])
    if op in ("ACC", "SET"):
        values |= {
            "steps": [step * _ELEMENT_BYTES for step in attrs["steps"]],
            "start": attrs["start"] * _ELEMENT_BYTES,
        }
    elif op == "UPSCALE":
        values["mode"] |= _ALIGN_CORNERS * attrs["aligns_corners"] | _ANTIALIAS * attrs["antialiases"]
    params, word = bytearray(64), 0
    for field in (_LAYOUTS.get(attrs.get("function", "")) or _LAYOUTS.get(op, "")).split():
        name, _, code = field.partition(":")
        if value := values.get(name):
            struct.pack_into(code, params, 4 * word, *(value if code[0].isdigit() else [value]))
        word += int(code[:-1] or 1)
    return bytes(params)


def _unpack(layout: str, params: bytes) -> dict[str, Any]:
    attrs, word = {}, 0
    for field in layout.split():
        name, _, code = field.partition(":")
        values = struct.unpack_from(code or "i", params, 4 * word)
        word += len(values)
        if code:
            attrs[name] = values if len(values) > 1 else values[0]
    return attrs

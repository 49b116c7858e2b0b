"""libggml, as llama-cpp-python ships it."""

import ctypes
from ctypes import POINTER, c_char, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from functools import cache
from importlib import metadata, util
from pathlib import Path

import numpy as np

from ov_frontend.errors import FrontendError

DISTRIBUTION, VERSION = "llama-cpp-python", "0.3.38"  # the layout of a tensor, and op_params, are this version's
IS_INPUT, IS_OUTPUT, IS_COMPUTED = 1, 2, 16
DTYPES = {"F32": np.float32, "F16": np.float16, "I32": np.int32, "I64": np.int64}


class GgmlTensor(ctypes.Structure):
    pass


GgmlTensor._fields_ = [
    ("type", c_int),
    ("buffer", c_void_p),
    ("ne", c_int64 * 4),
    ("nb", c_size_t * 4),
    ("op", c_int),
    ("op_params", c_int32 * 16),
    ("flags", c_int32),
    ("src", c_void_p * 10),
    ("view_src", c_void_p),
    ("view_offs", c_size_t),
    ("data", c_void_p),
    ("name", c_char * 64),
]
_SIGNATURES = {
    "ggml_op_name": (c_char_p, [c_int]),
    "ggml_unary_op_name": (c_char_p, [c_int]),
    "ggml_glu_op_name": (c_char_p, [c_int]),
    "ggml_op_desc": (c_char_p, [POINTER(GgmlTensor)]),
    "ggml_type_name": (c_char_p, [c_int]),
    "ggml_type_size": (c_size_t, [c_int]),
    "ggml_blck_size": (c_int64, [c_int]),
    "ggml_nbytes": (c_size_t, [POINTER(GgmlTensor)]),
    "ggml_graph_n_nodes": (c_int, [c_void_p]),
    "ggml_graph_node": (c_void_p, [c_void_p, c_int]),
    "ggml_backend_buffer_get_usage": (c_int, [c_void_p]),
}


def check_installed(purpose: str) -> None:
    remedy = f"install the extra `llama`, which is `pip install {DISTRIBUTION}=={VERSION}`"
    try:
        version = metadata.version(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        raise FrontendError(f"{purpose} needs llama.cpp; {remedy}") from None
    if version != VERSION:
        raise FrontendError(f"{purpose} needs {DISTRIBUTION} {VERSION}, not {version}; {remedy}")


@cache
def library(part: str = "base") -> ctypes.CDLL:
    check_installed("reading a ggml graph")
    package = util.find_spec("llama_cpp")
    assert package and package.origin
    ggml = ctypes.CDLL(str(next((Path(package.origin).parent / "lib").glob(f"*ggml-{part}.[sd][ol]*"))))
    for name, (result, arguments) in _SIGNATURES.items() if part == "base" else ():
        getattr(ggml, name).restype, getattr(ggml, name).argtypes = result, arguments
    return ggml

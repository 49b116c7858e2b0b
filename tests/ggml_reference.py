"""libggml as the reference for single ops and for quantised types."""

import ctypes
from ctypes import c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import gguf
import llama_cpp
import numpy as np

_LIBRARIES = [
    ctypes.CDLL(str(next((Path(llama_cpp.__file__).parent / "lib").glob(f"*ggml-{name}.[sd]*"))))
    for name in ("base", "cpu")
]
DTYPES = {"F32": np.float32, "F16": np.float16, "I32": np.int32, "I64": np.int64}


class _InitParams(ctypes.Structure):
    _fields_ = [("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool)]


class _TypeTraits(ctypes.Structure):
    _fields_ = [
        ("type_name", ctypes.c_char_p),
        ("blck_size", c_int64),
        ("blck_size_interleave", c_int64),
        ("type_size", c_size_t),
        ("is_quantized", c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int64)),
    ]


def _call(name, *arguments):
    function = next(getattr(library, f"ggml_{name}") for library in _LIBRARIES if hasattr(library, f"ggml_{name}"))
    function.restype = c_void_p
    kinds = {float: c_float, int: c_int64, bool: c_bool, np.ndarray: lambda array: c_void_p(array.ctypes.data)}
    return c_void_p(function(*(kinds.get(type(a), lambda same: same)(a) for a in arguments)))


def quantise(values, type):
    rows = np.empty(gguf.quant_shape_to_byte_shape(values.shape, type), np.uint8)
    length = values.shape[-1]
    _call("quantize_chunk", c_int(type), values, rows, 0, values.size // length, length, np.ones(length, np.float32))
    return rows


def dequantise(data, type):
    traits = _TypeTraits.from_address(_call("get_type_traits", c_int(type)).value)
    values = np.empty(gguf.quant_shape_from_byte_shape(data.shape, type), np.float32)
    traits.to_float(data.ctypes.data, values.ctypes.data, values.size)
    return values


def names(kind=""):
    """Of all ops, or with `unary_` or `glu_` of those functions. libggml has no count, so each list's end is known."""
    last = {"": "SIGMOID_BACK", "unary_": "TRUNC", "glu_": "SWIGLU_CLAMP"}[kind]
    found = []
    while last not in found:
        found.append(ctypes.string_at(_call(f"{kind}op_name", len(found))).decode())
    return found


class Workspace:
    """A `ggml_context`, whose attributes are libggml's constructors."""

    def __enter__(self):
        self._context = _call("init", _InitParams(1 << 26, None, False))
        return self

    def __exit__(self, *_):
        _call("free", self._context)

    def __getattr__(self, constructor):
        return lambda *arguments: _call(constructor, self._context, *arguments)

    def tensor(self, type, values, is_input=True):
        """`values` has ggml's axes in reverse."""
        values = np.ascontiguousarray(values, DTYPES[type])
        tensor = self.new_tensor(c_int(gguf.GGMLQuantizationType[type]), values.ndim, np.int64(values.shape[::-1]))
        ctypes.memmove(_call("get_data", tensor), values.ctypes.data, values.nbytes)
        if is_input:
            _call("set_input", tensor)
        return tensor

    def adjust(self, setter, tensor, *arguments):
        _call(setter, tensor, *arguments)
        return tensor

    def graph(self, output):
        cgraph = self.new_graph_custom(64, False)
        _call("build_forward_expand", cgraph, output)
        return cgraph

    def compute(self, output, type, ne):
        dense = self.cont(output)
        self.graph_compute_with_ctx(self.graph(dense), 1)
        return np.frombuffer(
            ctypes.string_at(_call("get_data", dense), _call("nbytes", dense).value), DTYPES[type]
        ).reshape(ne[::-1])

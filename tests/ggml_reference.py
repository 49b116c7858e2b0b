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
_ROPE_MODES = {"NORMAL": 0, "NEOX": 2, "MROPE": 8, "IMROPE": 40}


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

    def graph(self, *outputs):
        cgraph = self.new_graph()
        for output in outputs:
            _call("build_forward_expand", cgraph, output)
        return cgraph

    def compute(self, output, type, ne, after=()):
        dense = self.cont(output)
        self.graph_compute_with_ctx(self.graph(*after, dense), 1)
        return np.frombuffer(
            ctypes.string_at(_call("get_data", dense), _call("nbytes", dense).value), DTYPES[type]
        ).reshape(ne[::-1])


def _construct(ggml, node, src):
    def make(name, *arguments):
        return getattr(ggml, name)(*arguments)

    attrs, optional = node.attrs, [*src, None]
    item_size = np.dtype(DTYPES.get(node.type, np.uint8)).itemsize
    match node.op:
        case "NONE":
            return make("new_tensor_4d", c_int(gguf.GGMLQuantizationType[node.type]), *node.ne)
        case "VIEW":
            sizes = [size * item_size for size in (*node.nb[1:], node.offset - node.src[0].offset)]
            return make("view_4d", src[0], *node.ne, *sizes)
        case "RESHAPE" | "CONT" | "REPEAT":
            return make(f"{node.op.lower()}_4d", src[0], *node.ne)
        case "PERMUTE":
            axes, places = list(zip(node.ne, node.nb, strict=True)), []
            for axis in zip(node.src[0].ne, node.src[0].nb, strict=True):
                places.append(next(i for i in range(4) if axes[i] == axis and i not in places))
            return make("permute", src[0], *places)
        case "SET_ROWS":
            return make("set_rows", src[2], src[0], src[1])
        case "SCALE":
            return make("scale_bias" + "_inplace" * bool(node.view_src), src[0], attrs["factor"], attrs["bias"])
        case "UNARY":
            return make(attrs["function"].lower(), src[0])
        case "GLU":
            return make(attrs["function"].lower() + ("_split" if src[1:] else "_swapped" * attrs["swapped"]), *src)
        case "TOP_K":
            return make("top_k", src[0], node.ne[0])
        case "FILL" if node.view_src:
            return make("fill_inplace", src[0], attrs["value"])
        case "SOFT_MAX":
            return make("soft_max_ext", *optional[:2], attrs["scale"], 0.0)
        case "FLASH_ATTN_EXT":
            return make("flash_attn_ext", *optional[:4], attrs["scale"], 0.0, attrs["logit_softcap"])
        case "ROPE":
            sizes = attrs["n_dims"], _ROPE_MODES[attrs["mode"]], attrs.get("n_ctx_orig", 0)
            defaults = {
                "freq_base": 0,
                "freq_scale": 1,
                "ext_factor": 0,
                "attn_factor": 1,
                "beta_fast": 32,
                "beta_slow": 1,
            }
            scaling = [float(attrs.get(key, value)) for key, value in defaults.items()]
            if sections := attrs.get("sections"):
                return make("rope_multi", *optional[:3], sizes[0], np.int32(sections), *sizes[1:], *scaling)
            return make("rope_ext", *optional[:3], *sizes, *scaling)
    return make(node.op.lower(), *src, *attrs.values())


def evaluate(graph, values):
    """Run a cgraph of plain sizes. `values` has an array for each input, and may have one for a state."""
    built = {}
    with Workspace() as ggml:
        for node in graph.tensors:
            built[node] = _construct(ggml, node, [built[src] for src in node.src])
            if node.op == "NONE":
                data = node.data
                if data is None:
                    data = np.ascontiguousarray(values.get(node, np.zeros(node.n_elements)), DTYPES[node.type])
                ctypes.memmove(_call("get_data", built[node]), data.ctypes.data, data.nbytes)
        return ggml.compute(built[graph.output], graph.output.type, graph.output.ne, after=built.values())

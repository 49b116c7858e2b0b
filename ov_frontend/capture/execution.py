"""Compute one node of a cgraph with libggml's CPU backend."""

import ctypes
import os
from collections.abc import Callable, Mapping
from ctypes import c_bool, c_size_t, c_void_p
from itertools import count
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Op, Tensor
from ov_frontend.cgraph.sizes import magnitude

from .libggml import DTYPES, GgmlTensor, library
from .params import op_params

_WORK_BYTES = 1 << 30  # only what a kernel uses is ever touched


class _InitParams(ctypes.Structure):
    _fields_ = [("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool)]


def silence() -> None:
    """For a process whose aborts are expected."""
    os.environ["GGML_NO_BACKTRACE"] = "1"
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _number_of(name: str, naming_function: Callable[[int], bytes]) -> int:
    return next(number for number in count() if naming_function(number).decode() == name)


def execute(node: Tensor, values: Mapping[Tensor, NDArray[Any]], type_of: Callable[[Tensor], str]) -> NDArray[Any]:
    """`values` has the memory of each operand's root, as numbers or as quantised bytes."""
    ggml = library()
    memory = {
        root: np.array(data, DTYPES[type_of(root)] if data.dtype != np.uint8 else None) for root, data in values.items()
    }
    memory.setdefault(node.root, np.zeros(magnitude(node.n_elements), DTYPES[type_of(node)]))

    def described(tensor: Tensor) -> GgmlTensor:
        type = gguf.GGMLQuantizationType[type_of(tensor)]
        length, n_bytes = gguf.GGML_QUANT_SIZES[type]
        *nb, offset = (-(-magnitude(size) // length) * n_bytes for size in (*tensor.nb, tensor.offset))
        ne = tuple(map(magnitude, tensor.ne))
        return GgmlTensor(type=type, ne=ne, nb=tuple(nb), data=memory[tensor.root].ctypes.data + offset)

    result, operands = described(node), [x and described(x) for x in node.operands]
    result.op = _number_of(node.op, ggml.ggml_op_name)
    result.op_params[:] = np.frombuffer(op_params(node.op, node.attrs), np.int32).tolist()
    if naming_function := {Op.UNARY: ggml.ggml_unary_op_name, Op.GLU: ggml.ggml_glu_op_name}.get(Op(node.op)):
        result.op_params[0] = _number_of(node.attrs["function"], naming_function)
    for slot, operand in enumerate(operands):
        result.src[slot] = ctypes.addressof(operand) if operand else None

    ggml.ggml_init.restype = ggml.ggml_new_graph.restype = c_void_p
    context = c_void_p(ggml.ggml_init(_InitParams(_WORK_BYTES, None, False)))
    graph = c_void_p(ggml.ggml_new_graph(context))
    ggml.ggml_build_forward_expand(graph, ctypes.byref(result))
    library("cpu").ggml_graph_compute_with_ctx(context, graph, min(8, os.cpu_count() or 1))
    ggml.ggml_free(context)
    return memory[node.root]

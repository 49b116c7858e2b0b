"""An ONNX graph under construction, with its large tensors in a file beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

_INLINE_BYTES = 1024
_ALIGNMENT = 4096  # lets onnxruntime map a tensor instead of reading it


class OnnxGraph:
    """Values are known by their names, as in ONNX."""

    def __init__(self, data_file: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.scope = ""  # prefixes new names
        self._data_file = data_file

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.op_with_outputs(1, op_type, *inputs, **attributes)[0]

    def op_with_outputs(self, n_outputs: int, op_type: str, *inputs: str, **attributes: Any) -> list[str]:
        name = f"{self.scope}/{op_type}_{len(self.nodes)}"
        outputs = [f"{name}:{index}" for index in range(n_outputs)]
        self.nodes.append(helper.make_node(op_type, inputs, outputs, name, **attributes))
        return outputs

    def integers(self, values: Sequence[int]) -> str:
        return self.constant(np.array(values, np.int64))

    def constant(self, values: ArrayLike) -> str:
        array, name = np.asarray(values), f"{self.scope}/constant_{len(self.initializers)}"
        if array.nbytes <= _INLINE_BYTES:
            self.initializers.append(numpy_helper.from_array(array, name))
            return name
        file = self._data_file
        file.write(bytes(-file.tell() % _ALIGNMENT))
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": Path(file.name).name, "offset": file.tell(), "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        file.write(np.ascontiguousarray(array).view(np.uint8).data)
        self.initializers.append(tensor)
        return name

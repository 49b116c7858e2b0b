"""Map a stateless `ov.Model` to ONNX, op for op, so that no ggml op is translated twice."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from ov_frontend.errors import FrontendError
from ov_translators.toolkit import ov
from ov_translators.values import rank

from .onnx_graph import OnnxGraph
from .onnx_weights import CODE_TYPES, CONTRIB_DOMAIN, PackedMatrix, decompression_of

_OPSET, _IR_VERSION = 21, 10
_TYPES = {
    "f32": TensorProto.FLOAT,
    "f16": TensorProto.FLOAT16,
    "bf16": TensorProto.BFLOAT16,
    "i32": TensorProto.INT32,
    "i64": TensorProto.INT64,
}
_SAME_OPERANDS = {
    **{name: name for name in ("Add", "Cos", "Relu", "Reshape", "Sin", "Sqrt", "Tanh", "Tile")},
    "Multiply": "Mul",
    "Power": "Pow",
}


def write_onnx(model: ov.Model, path: Path) -> None:
    with path.with_name(f"{path.name}.data").open("wb") as data_file:
        mapper = _Mapper(OnnxGraph(data_file))
        for node in model.get_ordered_ops():
            mapper.add(node)
    inputs, outputs = ([_describe(port) for port in ports] for ports in (model.inputs, model.outputs))
    graph = helper.make_graph(mapper.graph.nodes, model.friendly_name, inputs, outputs, mapper.graph.initializers)
    opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="ov-frontend"), path)


def _describe(port: ov.Output) -> onnx.ValueInfoProto:
    shape = [size.get_length() if size.is_static else None for size in port.partial_shape]
    return helper.make_tensor_value_info(port.any_name, _TYPES[port.element_type.get_type_name()], shape)


def _integers(node: ov.Node, operand: int) -> list[int]:
    return [int(value) for value in node.input_value(operand).get_node().data.reshape(-1)]


class _Mapper:
    def __init__(self, graph: OnnxGraph) -> None:
        self.graph = graph
        self._names: dict[ov.Output, str] = {}
        self._matrices: dict[ov.Output, PackedMatrix] = {}

    def add(self, node: ov.Node) -> None:
        """Constants, and the nodes that decompress them, are left until something reads them."""
        kind = node.get_type_name()
        if kind == "Constant" or decompression_of(node.output(0)):
            return
        self.graph.scope = node.friendly_name.partition("/")[0]
        if kind == "Parameter":
            self._names[node.output(0)] = node.output(0).any_name
        elif kind == "Result":
            source = self._name(node.input_value(0))
            self.graph.nodes.append(helper.make_node("Identity", [source], [node.output(0).any_name]))
        else:
            names = self._map(node)
            self._names.update(zip(node.outputs(), [names] if isinstance(names, str) else names, strict=True))

    def _name(self, value: ov.Output) -> str:
        if value not in self._names:
            node = value.get_node()
            if node.get_type_name() != "Constant" or value.get_element_type() in CODE_TYPES:
                raise FrontendError(f"the quantised weight behind {node.friendly_name} has no ONNX form here")
            dtype = helper.tensor_dtype_to_np_dtype(_TYPES[value.get_element_type().get_type_name()])
            self._names[value] = self.graph.constant(node.data.view(dtype))
        return self._names[value]

    def _matrix(self, value: ov.Output) -> PackedMatrix | None:
        if value not in self._matrices and (steps := decompression_of(value)):
            self._matrices[value] = PackedMatrix.add(
                self.graph, steps["Constant"], steps["Multiply"], steps.get("Subtract")
            )
        return self._matrices.get(value)

    def _map(self, node: ov.Node) -> str | list[str]:
        graph, kind, attributes = self.graph, node.get_type_name(), node.get_attributes()

        def operand(index: int) -> str:
            return self._name(node.input_value(index))

        def operands() -> list[str]:
            return [operand(index) for index in range(node.get_input_size())]

        match kind:
            case _ if kind in _SAME_OPERANDS:
                return graph.op(_SAME_OPERANDS[kind], *operands())
            case "MatMul" if matrix := self._matrix(node.input_value(1)):
                return matrix.multiply(graph, operand(0))
            case "MatMul":
                b = self._transposed(node.input_value(1)) if attributes["transpose_b"] else operand(1)
                return graph.op("MatMul", operand(0), b)
            case "Gather" if matrix := self._matrix(node.input_value(0)):
                return matrix.look_up(graph, operand(1))
            case "Gather":
                return graph.op("Gather", operand(0), operand(1), axis=_integers(node, 2)[0])
            case "Convert":
                return graph.op("Cast", operand(0), to=_TYPES[node.get_element_type().get_type_name()])
            case "Concat" | "Softmax":
                return graph.op(kind, *operands(), axis=attributes["axis"])
            case "Squeeze" | "Unsqueeze":
                return graph.op(kind, operand(0), graph.integers(_integers(node, 1)))
            case "Transpose":
                return graph.op(kind, operand(0), perm=_integers(node, 1))
            case "Slice":
                data, starts, stops, steps, axes = operands()
                return graph.op(kind, data, starts, stops, axes, steps)
            case "Split":
                count = attributes["num_splits"]
                return graph.op_with_outputs(count, kind, operand(0), axis=_integers(node, 1)[0], num_outputs=count)
            case "ReduceMean" | "ReduceSum":
                return graph.op(kind, *operands(), keepdims=int(attributes["keep_dims"]))
            case "Swish":
                return graph.op("Mul", operand(0), graph.op("Sigmoid", operand(0)))
            case "Gelu":
                return graph.op(
                    kind, operand(0), approximate="tanh" if attributes["approximation_mode"] == "TANH" else "none"
                )
        raise FrontendError(f"the op {kind} of {node.friendly_name} has no ONNX form here; use --format ir")

    def _transposed(self, value: ov.Output) -> str:
        *outer, rows, columns = np.arange(rank(value)).tolist()
        return self.graph.op("Transpose", self._name(value), perm=[*outer, columns, rows])

"""Quantised matrices in the packed form of onnxruntime's MatMulNBits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from ov_translators.toolkit import ov

from .onnx_graph import OnnxGraph

CONTRIB_DOMAIN = "com.microsoft"
CODE_TYPES = (ov.Type.i4, ov.Type.u4, ov.Type.i8, ov.Type.u8)
_BLOCK_SIZES = (128, 64, 32, 16)


@dataclass(frozen=True)
class PackedMatrix:
    n_rows: int
    row_length: int
    bits: int
    block: int
    codes: str  # unsigned, [rows, blocks, bytes]
    scales: str  # [rows, blocks]
    zero_points: str | None  # likewise; without them, the middle code is zero

    @classmethod
    def add(cls, graph: OnnxGraph, codes: ov.Node, scales: ov.Node, zero_points: ov.Node | None) -> PackedMatrix:
        """From the constants of a matrix that is `[rows, length]` or `[rows, groups, group]`."""
        shape, bits = list(codes.shape), codes.get_element_type().bitwidth
        block = next(size for size in _BLOCK_SIZES if shape[-1] % size == 0)
        data = codes.get_tensor_view().data.view(np.uint8).reshape(shape[0], -1, block * bits // 8)
        if codes.get_element_type().is_signed():
            data = data ^ np.uint8(0x88 if bits == 4 else 0x80)

        def per_block(constant: ov.Node) -> str:
            values: NDArray[Any] = constant.data.astype(np.float32).reshape(shape[0], -1)
            return graph.constant(np.repeat(values, shape[-1] // block, axis=1))

        points = None if zero_points is None else per_block(zero_points)
        return cls(shape[0], data.shape[1] * block, bits, block, graph.constant(data), per_block(scales), points)

    def multiply(self, graph: OnnxGraph, x: str) -> str:
        sizes = {"N": self.n_rows, "K": self.row_length, "bits": self.bits, "block_size": self.block}
        product = graph.op("MatMulNBits", x, self.codes, self.scales, domain=CONTRIB_DOMAIN, **sizes)
        if self.zero_points is None:
            return product
        # The fast kernels take no fractional zero points, so those become a product with each block's sum.
        blocks = graph.op("Reshape", x, graph.integers([0, 0, -1, self.block]))
        sums = graph.op("ReduceSum", blocks, graph.integers([-1]), keepdims=0)
        offsets = graph.op("Mul", graph.op("Sub", self._middle(graph), self.zero_points), self.scales)
        return graph.op("Add", product, graph.op("MatMul", sums, graph.op("Transpose", offsets)))

    def look_up(self, graph: OnnxGraph, ids: str) -> str:
        """Unpack only the rows that `[batch, tokens]` ids name."""

        def rows(per_block: str) -> str:
            return graph.op("Unsqueeze", graph.op("Gather", per_block, ids), graph.integers([-1]))

        codes = graph.op("Cast", graph.op("Gather", self.codes, ids), to=TensorProto.FLOAT)
        if self.bits == 4:
            pairs, sixteen = graph.op("Unsqueeze", codes, graph.integers([-1])), graph.constant(np.float32(16))
            high = graph.op("Floor", graph.op("Div", pairs, sixteen))
            low = graph.op("Sub", pairs, graph.op("Mul", high, sixteen))
            codes = graph.op("Reshape", graph.op("Concat", low, high, axis=-1), graph.integers([0, 0, 0, self.block]))
        centred = graph.op("Sub", codes, rows(self.zero_points) if self.zero_points else self._middle(graph))
        return graph.op("Reshape", graph.op("Mul", centred, rows(self.scales)), graph.integers([0, 0, self.row_length]))

    def _middle(self, graph: OnnxGraph) -> str:
        return graph.constant(np.float32(2 ** (self.bits - 1)))


def decompression_of(value: ov.Output) -> dict[str, ov.Node]:
    """If a value comes from quantised codes: those, under "Constant", and each step's last operand."""
    node, operands = value.get_node(), {}
    while node.get_type_name() in ("Convert", "Reshape", "Multiply", "Subtract"):
        operands[node.get_type_name()] = node.input_value(node.get_input_size() - 1).get_node()
        node = node.input_value(0).get_node()
    is_packed = node.get_type_name() == "Constant" and node.get_element_type() in CODE_TYPES
    return operands | {"Constant": node} if is_packed else {}

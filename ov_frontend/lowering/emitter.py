"""Emit one node after another: read its operands from memory, translate it, and store its result."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from ov_frontend.cgraph import Op, Tensor, ops
from ov_frontend.cgraph.tensor import COPY_OPS
from ov_frontend.errors import FrontendError
from ov_translators import Context, UnsupportedError, is_translated, translate
from ov_translators.toolkit import Value, opset, ov
from ov_translators.values import as_value, converted, floats, with_rank

from .constants import WeightSource
from .integer_products import RotatedMatrix, rounded
from .memory import Memory
from .ports import element_type
from .shapes import Shapes, natural_shape
from .views import View

_MATRIX_READERS: dict[str, int] = {Op.MUL_MAT: 2, Op.GET_ROWS: 2, Op.MUL_MAT_ID: 3}  # and their first operand's axes


def check_translatable(nodes: Iterable[Tensor]) -> None:
    if missing := sorted(op for op in {node.op for node in nodes} - COPY_OPS if not is_translated(op)):
        raise FrontendError(f"the graph has ops with no translation: {', '.join(missing)}")


class Emitter:
    def __init__(self, shapes: Shapes, context: Context) -> None:
        self.memory = Memory(shapes)
        self.nodes: dict[Tensor, list[ov.Node]] = defaultdict(list)  # what each of the graph's became
        self._shapes, self._context = shapes, context
        self._named: set[int] = set()
        self._rotated: Mapping[Tensor, RotatedMatrix] = {}
        self._rounded = cache(rounded)  # once for all the products of an input

    def provide_weights(self, leaves: Iterable[Tensor], weights: WeightSource) -> None:
        self._rotated = {leaf: replace(matrix) for leaf, matrix in weights.rotated.items()}  # with nodes of their own
        for leaf in leaves:
            if leaf not in weights.rotated:
                self.memory.write(leaf, weights.value(leaf))

    def provide_scratch(self, leaves: Iterable[Tensor]) -> None:
        for leaf in leaves:
            zero = converted(floats(0), element_type(leaf))
            self.memory.write(leaf, opset.broadcast(zero, self._shapes.vector(natural_shape(leaf.ne))))

    def read_naturally(self, tensor: Tensor) -> Value:
        return as_value(with_rank(self.memory.read(tensor), len(natural_shape(tensor.ne))))

    def emit(self, node: Tensor) -> list[Value]:
        if node.op in COPY_OPS:
            values = [converted(self.memory.read(node.src[0]), element_type(node))]
            self.memory.write(node, values[0], shaped_like=node.src[0])
        elif node.op == Op.CONCAT and node.attrs["dim"] == 0 and node.src[1].op == Op.TRANSPOSE:
            values = [self._append_transposed(node)]
        else:
            values = self._translate(node)
            self.memory.hold_results(node, values)
        self.name_after(node, values)
        return values

    def name_after(self, source: Tensor, values: list[Value]) -> None:
        """Name the nodes that a source node added, so that profiles and errors point back to it."""
        pending = [as_value(value).get_node() for value in values]
        while pending:
            node = pending.pop()
            if node.get_instance_id() not in self._named and node.get_input_size():
                self._named.add(node.get_instance_id())
                node.set_friendly_name(f"{source.name or source.op}/{node.get_type_name()}_{len(self._named)}")
                self.nodes[source].insert(0, node)
                pending += [operand.get_node() for operand in node.input_values()]

    def _translate(self, node: Tensor) -> list[Value]:
        if node.src and (matrix := self._rotated.get(node.src[0])):
            value = self.memory.read(node.src[1])
            return [as_value(matrix.product(value, self._rounded) if node.op == Op.MUL_MAT else matrix.rows(value))]
        operands = [x and self._operand(node, slot, x) for slot, x in enumerate(node.operands)]
        attrs = {name: value for name, value in node.attrs.items() if name != "absent"}
        try:
            return translate(
                node.op, operands, attrs, self._context, lambda: self._shapes.sizes(natural_shape(node.ne))
            )
        except UnsupportedError as error:
            raise FrontendError(f"cannot translate {node!r}: {error}") from None

    def _operand(self, node: Tensor, slot: int, x: Tensor) -> Value:
        """Kernels take a weight without the spare axis."""
        n_axes = _MATRIX_READERS.get(node.op)
        if slot == 0 and n_axes and x.root.data is not None and all(size == 1 for size in x.ne[n_axes:]):
            return self.memory.read(x, View.of(x, n_axes))
        return self.memory.read(x)

    def _append_transposed(self, concat: Tensor) -> Value:
        """A convolution's history is kept by tokens, as it is both made and read."""
        by_tokens = ops.transpose(concat)
        n_axes = len(natural_shape(by_tokens.ne))
        value = opset.concat([with_rank(self.memory.read(ops.transpose(x)), n_axes) for x in concat.src], -2)
        self.memory.write(by_tokens, value)
        return as_value(value)

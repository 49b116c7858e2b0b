"""Walk a decoded graph and emit its `ov.Model`."""

from ov_frontend.cgraph import Op, Size, Tensor, ops
from ov_frontend.cgraph.tensor import COPY_OPS
from ov_frontend.decoder import Decoded, KvCache
from ov_frontend.errors import FrontendError
from ov_translators import Context, UnsupportedError, is_translated, translate
from ov_translators.toolkit import Value, opset
from ov_translators.values import as_value, converted, rank, with_rank

from .constants import Weights
from .memory import Memory
from .ports import LOGITS, Ports, element_type
from .shapes import natural_shape
from .state import StateOwner, cache_shape, keep_transposed
from .views import Axis, View

_MATRIX_READERS: dict[str, int] = {
    Op.MUL_MAT: 2,
    Op.GET_ROWS: 2,
    Op.MUL_MAT_ID: 3,
}  # and the axes of their first operand


def check_translatable(decoded: Decoded) -> None:
    ops = {node.op for node in decoded.graph.nodes} - COPY_OPS
    if missing := sorted(op for op in ops if not is_translated(op)):
        raise FrontendError(f"the graph has ops with no translation: {', '.join(missing)}")


class Assembler:
    def __init__(self, decoded: Decoded, ports: Ports, state: StateOwner, context: Context) -> None:
        self._decoded, self._ports, self._state, self._context = decoded, ports, state, context
        self._memory = Memory(ports.shapes)
        self._named: set[int] = set()

    def run(self, weights: Weights) -> dict[Tensor, list[Value]]:
        """Fill the ports, and return what each node computes."""
        decoded, memory = self._decoded, self._memory
        for leaf, role in decoded.inputs.items():
            memory.write(leaf, self._ports.feed(role, leaf))
        for leaf in decoded.weights:
            memory.write(leaf, weights.value(leaf))
        recalled = [self._state.recall(index, natural_shape(leaf.ne)) for index, leaf in enumerate(decoded.states)]
        for leaf, value in zip(decoded.states, recalled, strict=True):
            memory.write(leaf, value)

        values = {}
        for node in decoded.graph.nodes:
            values[node] = self._emit(node)
            self._name_after(node, values[node])

        self._ports.output(LOGITS, memory.read(decoded.graph.output))
        for index, leaf in enumerate(decoded.states):
            replacement = as_value(with_rank(memory.read(leaf), rank(recalled[index])))
            self._state.replace(index, replacement)
            keep_transposed(recalled[index], replacement)
        return values

    def _emit(self, node: Tensor) -> list[Value]:
        if node.op == Op.SET_ROWS and node.root in self._decoded.caches:
            return [self._append(node, self._decoded.caches[node.root])]
        if node.op in COPY_OPS:
            value = converted(self._memory.read(node.src[0]), element_type(node))
            self._memory.write(node, value, shaped_like=node.src[0])
            return [value]
        if node.op == Op.CONCAT and node.attrs["dim"] == 0 and node.src[1].op == Op.TRANSPOSE:
            return [self._append_transposed(node)]
        operands = [x and self._operand(node, slot, x) for slot, x in enumerate(node.operands)]
        attrs = {name: value for name, value in node.attrs.items() if name != "absent"}
        try:
            values = translate(
                node.op, operands, attrs, self._context, lambda: self._ports.shapes.sizes(natural_shape(node.ne))
            )
        except UnsupportedError as error:
            raise FrontendError(f"cannot translate {node!r}: {error}") from None
        self._memory.hold_results(node, values)
        return values

    def _operand(self, node: Tensor, slot: int, x: Tensor) -> Value:
        """Kernels take a weight without the spare axis."""
        n_axes = _MATRIX_READERS.get(node.op)
        if slot == 0 and n_axes and x.root.data is not None and all(size == 1 for size in x.ne[n_axes:]):
            return self._memory.read(x, View.of(x, n_axes))
        return self._memory.read(x)

    def _append(self, write: Tensor, cache: KvCache) -> Value:
        """Keep the cache by heads, as attention reads it, so that reading it emits nothing."""

        def by_heads(n_rows: Size, row_stride: Size, step: Size, offset: Size) -> View:
            strides = 0, cache.head_size * step, row_stride, step
            return View(tuple(map(Axis, cache_shape(cache, n_rows), strides)), offset)

        rows, n_kv = write.src[0], self._decoded.n_kv
        new = self._memory.read(rows, by_heads(rows.ne[1], rows.nb[1], rows.nb[0], rows.offset))
        present = self._state.append(cache, with_rank(new, 4), n_kv - rows.ne[1])
        self._memory.hold(write.root, present, by_heads(n_kv, write.nb[1], 1, 0))
        self._ports.shapes.observe(present, cache_shape(cache, n_kv))
        return present

    def _append_transposed(self, concat: Tensor) -> Value:
        """A convolution's history is kept by tokens, as it is both made and read."""
        by_tokens = ops.transpose(concat)
        n_axes = len(natural_shape(by_tokens.ne))
        value = opset.concat([with_rank(self._memory.read(ops.transpose(x)), n_axes) for x in concat.src], -2)
        self._memory.write(by_tokens, value)
        return as_value(value)

    def _name_after(self, source: Tensor, values: list[Value]) -> None:
        """Name the nodes that a source node added, so that profiles and errors point back to it."""
        pending = [as_value(value).get_node() for value in values]
        while pending:
            node = pending.pop()
            if node.get_instance_id() not in self._named and node.get_input_size():
                self._named.add(node.get_instance_id())
                node.set_friendly_name(f"{source.name or source.op}/{node.get_type_name()}_{len(self._named)}")
                pending += [operand.get_node() for operand in node.input_values()]

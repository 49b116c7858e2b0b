"""Walk a decoded graph and emit its `ov.Model`."""

from ov_frontend.cgraph import Op, Size, Tensor
from ov_frontend.cgraph.tensor import COPY_OPS
from ov_frontend.decoder import Decoded, KvCache
from ov_frontend.errors import FrontendError
from ov_translators import Context, UnsupportedError, is_translated, translate
from ov_translators.toolkit import Value
from ov_translators.values import as_value, converted, with_rank

from .constants import Weights
from .memory import Memory
from .ports import LOGITS, Ports, element_type
from .shapes import natural_shape
from .state import StateOwner, cache_shape
from .views import Axis, View


def check_translatable(decoded: Decoded) -> None:
    ops = {node.op for node in decoded.graph.nodes} - COPY_OPS
    if missing := sorted(op for op in ops if not is_translated(op)):
        raise FrontendError(f"the graph has ops with no translation: {', '.join(missing)}")


class Assembler:
    def __init__(self, decoded: Decoded, ports: Ports, state: StateOwner, context: Context) -> None:
        self._decoded, self._ports, self._state, self._context = decoded, ports, state, context
        self._memory = Memory(ports.shapes)
        self._named: set[int] = set()

    def run(self, weights: Weights) -> dict[Tensor, Value]:
        """Fill the ports, and return what each node computes."""
        decoded, memory = self._decoded, self._memory
        for leaf, role in decoded.inputs.items():
            memory.write(leaf, self._ports.feed(role, leaf))
        for leaf in decoded.weights:
            memory.write(leaf, weights.value(leaf))
        for index, leaf in enumerate(decoded.states):
            memory.write(leaf, self._state.recall(index, natural_shape(leaf.ne)))

        values = {}
        for node in decoded.graph.nodes:
            values[node] = self._emit(node)
            self._name_after(node, values[node])

        for index, leaf in enumerate(decoded.states):
            self._state.replace(index, with_rank(memory.read(leaf), len(natural_shape(leaf.ne))))
        self._ports.output(LOGITS, memory.read(decoded.graph.output))
        return values

    def _emit(self, node: Tensor) -> Value:
        if node.op == Op.SET_ROWS and node.root in self._decoded.caches:
            return self._append(node, self._decoded.caches[node.root])
        if node.op in COPY_OPS:
            value = converted(self._memory.read(node.src[0]), element_type(node))
            self._memory.write(node, value, shaped_like=node.src[0])
            return value
        try:
            value = translate(node.op, [self._memory.read(src) for src in node.src], node.attrs, self._context)
        except UnsupportedError as error:
            raise FrontendError(f"cannot translate {node!r}: {error}") from None
        self._memory.write(node, value)
        return value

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

    def _name_after(self, source: Tensor, value: Value) -> None:
        """Name the nodes that a source node added, so that profiles and errors point back to it."""
        pending = [as_value(value).get_node()]
        while pending:
            node = pending.pop()
            if node.get_instance_id() not in self._named and node.get_input_size():
                self._named.add(node.get_instance_id())
                node.set_friendly_name(f"{source.name or source.op}/{node.get_type_name()}_{len(self._named)}")
                pending += [operand.get_node() for operand in node.input_values()]

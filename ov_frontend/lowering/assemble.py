"""Connect a decoded graph to its inputs, its state and its logits."""

from ov_frontend.cgraph import Op, Size, Tensor
from ov_frontend.decoder import Decoded, KvCache
from ov_translators.toolkit import Value
from ov_translators.values import with_rank

from .constants import WeightSource
from .emitter import Emitter
from .ports import LOGITS, Ports
from .shapes import natural_shape
from .state import StateOwner, cache_shape
from .state_layout import keep_transposed
from .views import Axis, View


class Assembler:
    def __init__(self, decoded: Decoded, ports: Ports, state: StateOwner, emitter: Emitter) -> None:
        self._decoded, self._ports, self._state, self._emitter = decoded, ports, state, emitter

    def run(self, weights: WeightSource, has_taps: bool) -> dict[Tensor, list[Value]]:
        """Fill the ports, and return what each node computes."""
        decoded, emitter, memory = self._decoded, self._emitter, self._emitter.memory
        for leaf, role in decoded.inputs.items():
            memory.write(leaf, self._ports.feed(role, leaf))
        emitter.provide_weights(decoded.weights, weights)
        emitter.provide_scratch(decoded.scratch)
        recalled = [self._state.recall(index, natural_shape(leaf.ne)) for index, leaf in enumerate(decoded.states)]
        for leaf, value in zip(decoded.states, recalled, strict=True):
            memory.write(leaf, value)

        values = {}
        for index, node in enumerate(decoded.graph.nodes):
            cache = decoded.caches.get(node.root) if node.op == Op.SET_ROWS else None
            values[node] = self._append(node, cache) if cache else emitter.emit(node)
            if has_taps and not cache:
                self._ports.tap(index, emitter.read_naturally(node))

        self._ports.output(LOGITS, emitter.read_naturally(decoded.graph.output))
        for index, leaf in enumerate(decoded.states):
            replacement = emitter.read_naturally(leaf)
            self._state.replace(index, replacement)
            keep_transposed(recalled[index], replacement, only_squares=self._ports.shapes.is_static)
        return values

    def _append(self, write: Tensor, cache: KvCache) -> list[Value]:
        """Keep the cache by heads, as attention reads it, so that reading it emits nothing."""

        def by_heads(n_rows: Size, row_stride: Size, step: Size, offset: Size) -> View:
            strides = 0, cache.head_size * step, row_stride, step
            return View(tuple(map(Axis, cache_shape(cache, n_rows), strides, strict=False)), offset)

        rows, n_kv, memory = write.src[0], self._decoded.n_kv, self._emitter.memory
        new = memory.read(rows, by_heads(rows.ne[1], rows.nb[1], rows.nb[0], rows.offset))
        present = self._state.append(cache, with_rank(new, 4), n_kv - rows.ne[1])
        memory.hold(write.root, present, by_heads(n_kv, write.nb[1], 1, 0))
        self._ports.shapes.observe(present, cache_shape(cache, n_kv))
        self._emitter.name_after(write, [present])
        return [present]

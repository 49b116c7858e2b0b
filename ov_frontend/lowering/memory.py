"""ggml's mutable memory as immutable values.

Each root has one current value. A write replaces it, and a view is resolved against it only when a
computing node reads that view, so a view that was built before a write still sees the write.
"""

from ov_frontend.cgraph import Tensor, ops
from ov_frontend.cgraph.sizes import at_most, product
from ov_translators.toolkit import Value, opset
from ov_translators.values import as_value, integers, rank, reshaped

from .shapes import Shapes
from .views import Held, View, element_indices, resolve


class Memory:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._current: dict[Tensor, Held] = {}
        self._resolved: dict[Tensor, dict[View, Value]] = {}
        self._parts: dict[Tensor, list[Tensor]] = {}

    def hold(self, root: Tensor, value: Value, view: View) -> None:
        self._current[root] = Held(as_value(value), view)
        self._resolved[root] = {}
        self._parts.pop(root, None)

    def hold_results(self, node: Tensor, values: list[Value]) -> None:
        """Results that share a buffer stay apart, unless a view spans several."""
        if len(values) == 1:
            self.write(node, values[0])
            return
        self._parts[node] = ops.parts(node)
        for part, value in zip(self._parts[node], values, strict=True):
            self.hold(part, value, View.of(part, rank(value)).at(0))

    def read(self, tensor: Tensor, view: View | None = None) -> Value:
        """The tensor's elements, or those of another view of its root."""
        root, view = self._locate(tensor.root, view or View.of(tensor))
        resolved = self._resolved[root]
        if view not in resolved:
            resolved[view] = as_value(resolve(self._current[root], view, self._shapes))
        return resolved[view]

    def write(self, tensor: Tensor, value: Value, shaped_like: Tensor | None = None) -> None:
        """Store a value that has the tensor's shape, or as many elements in another tensor's shape."""
        root = tensor.root
        shape = View.of(shaped_like or tensor, rank(value)).shape
        view = View.of(tensor, None if shaped_like else rank(value))
        if not view.covers(root.n_elements):
            self._scatter(root, view, self._shapes.reshape(value, shape, (1, product(shape))))
        elif tensor.is_contiguous:
            self.hold(root, value, View.dense(shape))
        else:
            self.hold(root, self._shapes.reshape(value, shape, view.shape), view)

    def _locate(self, root: Tensor, view: View) -> tuple[Tensor, View]:
        for part in self._parts.get(root, ()):
            within = view.at(view.offset - part.offset)
            if at_most(0, within.offset) and at_most(within.end, part.n_elements):
                return part, within
        self._join_parts(root)
        return root, view

    def _join_parts(self, root: Tensor) -> None:
        if parts := self._parts.get(root):
            rows = [resolve(self._current[part], View.dense((1, part.n_elements)), self._shapes) for part in parts]
            self.hold(root, opset.concat(rows, 1), View.dense((1, root.n_elements)))

    def _scatter(self, root: Tensor, view: View, row: Value) -> None:
        self._join_parts(root)
        flat = View.dense((1, product(self._current[root].view.shape)))
        indices = reshaped(element_indices(view, self._shapes), -1)
        self.hold(root, opset.scatter_update(self.read(root, flat), indices, row, integers(1)), flat)

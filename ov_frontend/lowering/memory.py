"""ggml's mutable memory as immutable values.

Each root has one current value. A write replaces it, and a view is resolved against it only when a
computing node reads that view, so a view that was built before a write still sees the write.
"""

from ov_frontend.cgraph import Tensor
from ov_frontend.cgraph.sizes import product
from ov_translators.toolkit import Value, opset
from ov_translators.values import as_value, integers, rank

from .shapes import Shapes
from .views import Held, View, element_indices, resolve


class Memory:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._current: dict[Tensor, Held] = {}
        self._resolved: dict[Tensor, dict[View, Value]] = {}

    def hold(self, root: Tensor, value: Value, view: View) -> None:
        self._current[root] = Held(as_value(value), view)
        self._resolved[root] = {}

    def read(self, tensor: Tensor, view: View | None = None) -> Value:
        """The tensor's elements, or those of another view of its root."""
        view = view or View.of(tensor)
        resolved = self._resolved[tensor.root]
        if view not in resolved:
            resolved[view] = as_value(resolve(self._current[tensor.root], view, self._shapes))
        return resolved[view]

    def write(self, tensor: Tensor, value: Value, shaped_like: Tensor | None = None) -> None:
        """Store a value that has the tensor's shape, or as many elements in another tensor's shape."""
        root = tensor.root
        shape = View.of(shaped_like or tensor, rank(value)).shape
        view = View.of(tensor, None if shaped_like else rank(value))
        if not view.covers(root.n_elements):
            self._scatter(root, view, value)
        elif tensor.is_contiguous:
            self.hold(root, value, View.dense(shape))
        else:
            self.hold(root, self._shapes.reshape(value, shape, view.shape), view)

    def _scatter(self, root: Tensor, view: View, value: Value) -> None:
        flat = View.dense((product(self._current[root].view.shape),))
        old, indices, new = (
            opset.reshape(part, integers([-1]), special_zero=False)
            for part in (self.read(root, flat), element_indices(view, self._shapes), value)
        )
        self.hold(root, opset.scatter_update(old, indices, new, integers(0)), flat)

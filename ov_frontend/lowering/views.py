"""Turn a strided view of a value into reshapes, slices and a transpose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ov_frontend.cgraph import Size, Tensor
from ov_frontend.cgraph.sizes import at_most, divide, magnitude, product
from ov_frontend.cgraph.tensor import MAX_DIMS, dense_strides
from ov_translators.toolkit import Value, opset, ov
from ov_translators.values import as_value, cut, integers, rank, scalar, section

from .shapes import Shape, Shapes, natural_shape


class Axis(NamedTuple):
    size: Size
    stride: Size


@dataclass(frozen=True)
class View:
    """Where the elements of an array lie in a root's memory. The outermost axis comes first."""

    axes: tuple[Axis, ...]
    offset: Size = 0

    @classmethod
    def of(cls, tensor: Tensor, n_axes: int | None = None) -> View:
        n_axes = n_axes or len(natural_shape(tensor.ne))
        return cls(tuple(map(Axis, tensor.ne, tensor.nb, strict=False))[:n_axes][::-1], tensor.offset)

    @classmethod
    def dense(cls, shape: Shape) -> View:
        return cls(tuple(map(Axis, shape, dense_strides(shape[::-1])[::-1], strict=False)))

    @property
    def shape(self) -> Shape:
        return tuple(axis.size for axis in self.axes)

    @property
    def long_axes(self) -> list[Axis]:
        """An axis of 1 has no bearing on where elements lie."""
        return [axis for axis in self.axes if axis.size != 1]

    @property
    def end(self) -> Size:
        return self.offset + 1 + sum((size - 1) * stride for size, stride in self.axes)

    def at(self, offset: Size) -> View:
        return View(self.axes, offset)

    def in_memory_order(self) -> list[Axis]:
        return sorted(self.long_axes, key=lambda axis: -magnitude(axis.stride))

    def covers(self, n_elements: Size) -> bool:
        """Whether the view holds each element of a root exactly once."""
        axes = self.in_memory_order()
        dense = View.dense(tuple(axis.size for axis in axes))
        return self.offset == 0 and tuple(axes) == dense.axes and product(self.shape) == n_elements


@dataclass(frozen=True)
class Held:
    """All of a root's contents, as a value whose axes may be in any order."""

    value: Value
    view: View


def resolve(held: Held, view: View, shapes: Shapes) -> Value:
    """The elements of `view`. A step that would change nothing is not emitted."""
    padded = [(1,) * (MAX_DIMS - len(v.axes)) + v.shape for v in (held.view, view)]
    is_same = view.offset == 0 and held.view.long_axes == view.long_axes and padded[0] == padded[1]
    n_extra_axes = len(held.view.axes) - len(view.axes)
    if is_same and (n_extra_axes == 0 or (n_extra_axes > 0 and view.shape[0] == 1)):
        return held.value
    array = _Array(held.value, held.view.shape, shapes)
    if view.offset == 0 and held.view.in_memory_order() == view.in_memory_order():
        return array.arrange(held.view.long_axes, view)
    if (starts := _starts_along(held.view, view)) is not None:
        return array.crop(held.view, view, starts)

    memory_order = View((Axis(1, 0), *held.view.in_memory_order()))
    if held.view.long_axes != memory_order.long_axes:
        array = _Array(array.arrange(held.view.long_axes, memory_order), memory_order.shape, shapes)
    slices = _plan_slices(product(array.shape), view)
    if slices is None:
        row = shapes.reshape(array.value, array.shape, (1, product(array.shape)))
        if view.shape[0] == 1:
            return opset.gather(row, element_indices(View(view.axes[1:], view.offset), shapes), integers(1))
        return opset.squeeze(opset.gather(row, element_indices(view, shapes), integers(1)), integers([0]))
    for step in slices:
        array.slice(step)
    return array.arrange(view.in_memory_order(), view)


def element_indices(view: View, shapes: Shapes) -> Value:
    """The place in memory of each of the view's elements."""
    indices = scalar(*shapes.sizes([view.offset]))
    for axis in view.axes:
        size, stride = map(scalar, shapes.sizes(axis))
        steps = opset.multiply(opset.range(integers(0), size, integers(1), ov.Type.i64), stride)
        indices = opset.add(opset.unsqueeze(indices, integers([rank(indices)])), steps)
    return indices


def _starts_along(held: View, view: View) -> dict[Axis, Size] | None:
    """Where a view begins along each axis of a permuted value, if it is a block of that value."""
    sizes = {axis.stride: axis.size for axis in view.long_axes}
    is_permuted = held.long_axes != held.in_memory_order()
    if not is_permuted or len(sizes) < len(view.long_axes) or sizes.keys() - {axis.stride for axis in held.long_axes}:
        return None
    starts, offset = {}, view.offset
    for axis in held.in_memory_order():
        start, rest = divide(offset, axis.stride)
        starts[axis], offset = (start, rest) if at_most(0, rest) else (start - 1, rest + axis.stride)
        if not (at_most(0, starts[axis]) and at_most(starts[axis] + sizes.get(axis.stride, 1), axis.size)):
            return None
    return starts if offset == 0 else None


class _Slice(NamedTuple):
    """See the array as `[*outer, whole, inner]`, and keep `size` of `whole` from `start` on."""

    outer: Shape
    whole: Size
    inner: Size
    start: Size
    size: Size


def _plan_slices(length: Size, view: View) -> list[_Slice] | None:
    """Split the memory axis by axis, outermost first. None if the view's rows overlap, or may."""
    axes = _merge_contiguous(view.in_memory_order()) or [Axis(1, 1)]
    if axes[-1].stride != 1:
        axes.append(Axis(1, 1))
    slices: list[_Slice] = []
    outer: Shape = ()
    offset = view.offset
    for index, (size, stride) in enumerate(axes):
        if stride == 0:
            return None
        extent = 1 + sum((inner.size - 1) * inner.stride for inner in axes[index + 1 :])
        n_rows, spare = divide(length, stride)
        first_row, within_row = divide(offset, stride)
        if spare == 0 and at_most(0, within_row) and at_most(within_row + extent, stride):
            slices.append(_Slice(outer, n_rows, stride, first_row, size))
            offset = within_row
        else:
            # The rows do not line up with the array's, so cut out a run that they do line up with.
            run = size * stride
            start = offset if at_most(offset + run, length) else length - run
            offset -= start
            if not (at_most(0, start) and at_most(0, offset) and at_most(offset + extent, stride)):
                return None
            slices.append(_Slice(outer, length, 1, start, run))
        outer, length = (*outer, size), stride
    return [step for step in slices if step.size != step.whole]


def _merge_contiguous(axes: Sequence[Axis]) -> list[Axis]:
    merged: list[Axis] = []
    for axis in axes:
        if merged and merged[-1].stride == axis.size * axis.stride:
            axis = Axis(merged.pop().size * axis.size, axis.stride)
        merged.append(axis)
    return merged


@dataclass
class _Array:
    value: Value
    shape: Shape
    shapes: Shapes

    def slice(self, step: _Slice) -> None:
        outer = (1, *(size for size in step.outer if size != 1))
        inner = () if step.inner == 1 else (step.inner,)
        value = self.shapes.reshape(self.value, self.shape, (*outer, step.whole, *inner))
        self.value, self.shape = value, (*outer, step.whole, *inner)
        self._cut(len(outer), step.start, step.size)

    def crop(self, held: View, view: View, starts: dict[Axis, Size]) -> Value:
        wanted = {axis.stride: axis for axis in view.long_axes}
        for place, axis in enumerate(held.axes):
            size = wanted[axis.stride].size if axis.stride in wanted else 1
            if axis in starts and size != axis.size:
                self._cut(place, starts[axis], size)
        return self.arrange([wanted[axis.stride] for axis in held.long_axes if axis.stride in wanted], view)

    def _cut(self, axis: int, start: Size, size: Size) -> None:
        first, count = self.shapes.bind(start), self.shapes.bind(size)
        if isinstance(first, int) and isinstance(count, int) and as_value(self.value).partial_shape.is_static:
            self.value = section(self.value, axis, first, count)
        elif isinstance(count, int) and not isinstance(first, int) and start + size == self.shape[axis]:
            self.value = cut(self.value, -count, axis=axis)  # needs no measuring
        else:
            bounds = self.shapes.vector([start]), self.shapes.vector([start + size])
            self.value = opset.slice(self.value, *bounds, integers([1]), integers([axis]))
        self.shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])

    def arrange(self, present: list[Axis], view: View) -> Value:
        """Give the array, whose long axes are `present`, the view's shape and order."""
        places = [place for place, axis in enumerate(view.axes) if axis.size != 1]
        shape, order = list(view.shape), list(range(len(view.axes)))
        for place, axis, wanted in zip(places, present, view.long_axes, strict=True):
            shape[place], order[place] = axis.size, places[present.index(wanted)]
        value = self.shapes.reshape(self.value, self.shape, tuple(shape))
        return value if order == sorted(order) else opset.transpose(value, integers(order))

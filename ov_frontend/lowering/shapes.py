"""Symbolic sizes as OpenVINO shapes."""

from collections.abc import Mapping, Sequence
from functools import reduce

from ov_frontend.cgraph import Size
from ov_frontend.cgraph.sizes import Polynomial, split_name, substitute, symbol, terms
from ov_frontend.cgraph.tensor import MAX_DIMS
from ov_frontend.errors import FrontendError
from ov_translators.toolkit import Value, opset, ov
from ov_translators.values import Sizes, as_value, integers, vector

Shape = tuple[Size, ...]  # in OpenVINO's order: the outermost axis first


def natural_shape(ne: Sequence[Size]) -> Shape:
    """The axes in use, behind a spare leading 1 where there is room for it."""
    n_used = max((axis + 1 for axis, size in enumerate(ne) if size != 1), default=1)
    return (1, *reversed(ne[:n_used]))[-MAX_DIMS:]


class Shapes:
    """A symbol is bound to a number, or else measured at run time on a value that has it as an axis."""

    def __init__(self, bound: Mapping[Polynomial, int]) -> None:
        self._bound, self.is_static = bound, bool(bound)
        self._axes: dict[Size, tuple[Value, int]] = {}
        self._measured: dict[Size, Value] = {}

    def bind(self, size: Size) -> Size:
        return substitute(size, self._bound)

    def partial(self, shape: Shape) -> ov.PartialShape:
        return ov.PartialShape([size if isinstance(size, int) else -1 for size in map(self.bind, shape)])

    def observe(self, value: Value, shape: Shape) -> None:
        for axis, size in enumerate(shape):
            self._axes.setdefault(size, (value, axis))

    def sizes(self, shape: Sequence[Size]) -> Sizes:
        return [size if isinstance(size, int) else self._evaluate(size) for size in map(self.bind, shape)]

    def vector(self, shape: Sequence[Size]) -> Value:
        return vector(self.sizes(shape))

    def reshape(self, value: Value, old: Shape, new: Shape) -> Value:
        if old == new:
            return value
        pattern = [self.bind(size) for size in new]
        unknown = [axis for axis, size in enumerate(pattern) if not isinstance(size, int)]
        if unknown:
            pattern[unknown[0]] = -1  # saves measuring it
        keeps_spare_axis = old[0] == new[0] == 1 and as_value(value).get_partial_shape()[0].is_dynamic
        if keeps_spare_axis:
            pattern[0] = 0
        return opset.reshape(value, self.vector(pattern), special_zero=keeps_spare_axis)

    def _evaluate(self, size: Size) -> Value:
        products = [reduce(opset.multiply, map(self._measure, names), integers([n])) for names, n in terms(size)]
        return reduce(opset.add, products)

    def _measure(self, name: str) -> Value:
        size = symbol(name)
        count, block = split_name(name)
        if size not in self._axes and block > 1:
            # Rounded first, since plugins divide in floats.
            padded = opset.add(self._evaluate(count), integers([block - 1]))
            return opset.divide(opset.subtract(padded, opset.mod(padded, integers([block]))), integers([block]))
        if size not in self._axes:
            raise FrontendError(f"the size {name} is not an axis of any input, so nothing gives its value")
        if size not in self._measured:
            value, axis = self._axes[size]
            self._measured[size] = opset.gather(opset.shape_of(value), integers([axis]), integers(0))
        return self._measured[size]

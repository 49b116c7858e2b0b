"""Products with a rotated matrix, in the CPU plugin's 8-bit kernels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ov_frontend.weights.blocks import Floats
from ov_frontend.weights.rotation import BLOCK, HADAMARD, Kernel
from ov_translators.toolkit import Value, opset, ov
from ov_translators.values import converted, fixed, floats, integers, length, permuted, rank, reshaped, sizes

from .plugin_ops import plugin_op
from .stores import Kept, Store, in_memory

_ATTRIBUTES = {
    "Add": "",
    Kernel.MATMUL: 'transpose_a="false" transpose_b="true"',
    Kernel.CONVOLUTION: 'strides="1,1" dilations="1,1" pads_begin="0,0" pads_end="0,0"',
}


Rounding = Callable[[Value, int, Kernel], tuple[Value, Value]]


def rounded(x: Value, width: int, kernel: Kernel) -> tuple[Value, Value]:
    """A product's input, rotated and in 8 bits, and each token's own peak, so that tokens do not affect each other."""
    tokens, peak = reshaped(_rotated(x), 1, -1, width), kernel.input_peak
    # A NaN, which a peak would drop, becomes infinite.
    peaks = opset.reduce_max(opset.minimum(opset.absolute(tokens), floats(np.inf)), integers([2]), keep_dims=True)
    steps = opset.multiply(tokens, opset.divide(floats(peak), peaks))  # whatever 0/0 gives, a peak of 0 undoes
    return _mixed("Add", steps, floats([[[peak]]]), "u8"), peaks


@dataclass(frozen=True)
class RotatedMatrix:
    kernel: Kernel
    codes: Kept
    scales: Floats
    row_sums: Floats  # of the codes

    @classmethod
    def of(cls, kernel: Kernel, parts: Iterable[Sequence[NDArray[Any]]], store: Store = in_memory) -> Self:
        """Each part is the codes, scales and row sums of some rows."""
        codes, scales, row_sums = zip(*parts, strict=True)
        shape = [sum(map(len, codes)), codes[0].shape[1], *([1, 1] if kernel is Kernel.CONVOLUTION else [])]
        return cls(kernel, store(codes, "i8", shape), np.concatenate(scales), np.concatenate(row_sums))

    def product(self, x: Value, rounding: Rounding = rounded) -> Value:
        """As MUL_MAT."""
        codes, peaks = rounding(x, fixed(self._weights, 1), self.kernel)
        peak = self.kernel.input_peak
        sums = (self._multiplied if self.kernel is Kernel.MATMUL else self._convolved)(codes, -peak * self.row_sums)
        return _shaped_like(
            opset.multiply(opset.multiply(sums, peaks), floats(self.scales.reshape(1, 1, -1) / peak)), x
        )

    def rows(self, indices: Value) -> Value:
        """As GET_ROWS."""
        width = fixed(self._weights, 1)
        codes, scales = (opset.gather(x, indices, integers(0)) for x in (self._weights, floats(self.scales)))
        rows = opset.multiply(reshaped(converted(codes, ov.Type.f32), *[0] * rank(indices), width), scales)
        return _shaped_like(reshaped(_rotated(rows), 1, -1, width), rows)

    @cached_property
    def _weights(self) -> Value:
        """One node for a table that is also the head, or a compiled model would be saved with two copies."""
        return self.codes()

    def _multiplied(self, tokens: Value, offsets: Floats) -> Value:
        sums = _mixed(self.kernel, tokens, self._weights, "f32")
        return opset.add(sums, floats(offsets.reshape(1, 1, -1)))

    def _convolved(self, tokens: Value, offsets: Floats) -> Value:
        n_rows, width, *_ = self._weights.shape
        image = permuted(reshaped(tokens, 1, -1, 1, width), 0, 3, 1, 2)
        sums = _mixed(self.kernel, image, self._weights, "f32")
        sums = opset.add(sums, floats(offsets.reshape(1, -1, 1, 1)))
        return reshaped(permuted(sums, 2, 1, 0, 3), 1, -1, n_rows)  # of all orders, this one is a plain copy


def _rotated(x: Value) -> Value:
    return opset.matmul(reshaped(x, -1, BLOCK), floats(HADAMARD), False, True)


def _shaped_like(rows: Value, x: Value) -> Value:
    """`[1, rows, width]` with the outer axes of `x`."""
    outer = [length(x, axis) for axis in range(rank(x) - 1)]
    if len(outer) == 2 and outer[0] == 1:
        return rows
    return reshaped(rows, *(sizes(x)[:-1] if outer.count(None) > 1 else (n or -1 for n in outer)), fixed(rows, -1))


def _mixed(op: str, a: Value, b: Value, result_type: str) -> Value:
    """An op whose operands and result differ in type.

    The plugin would make these from FakeQuantize, but that takes it 30 ms for each product.
    """
    types = f'type_relax="true" input_data_types="f32,f32" output_data_types="{result_type}"'
    return plugin_op(op, "type_relaxed_opset1", f"{types} {_ATTRIBUTES[op]}", a, b)

"""This processor's kernel for rotated matrices, found by trying them."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ov_frontend.lowering.integer_products import RotatedMatrix
from ov_frontend.weights.rotation import BLOCK, Kernel, rotated
from ov_translators.toolkit import core, opset, ov

from .properties import compile_properties


@cache
def integer_kernel() -> Kernel | None:
    """It must be exact on the worst rows that packing allows it. Only with VNNI does nothing saturate."""
    most = Kernel.CONVOLUTION.max_pair
    assert most
    bounded = [(most // 2, most // 2), (-(most // 2), -(most // 2)), (127, most - 127), (127, -127), (most - 127, 127)]
    pairs = [(127, 127), *bounded]
    is_right, _ = _trial(Kernel.CONVOLUTION, pairs)
    if not is_right[0]:
        return Kernel.CONVOLUTION if is_right[1:].all() else None
    is_right, primitives = _trial(Kernel.MATMUL, pairs)
    is_fast = any(name.startswith("brgemm") and name.endswith("I8") for name in primitives)
    return Kernel.MATMUL if is_right.all() and is_fast else None


def _trial(kernel: Kernel, pairs: list[tuple[int, int]]) -> tuple[NDArray[np.bool], list[str]]:
    """Whether a row of each pair is right on the largest input, and the plugin's names for what it ran."""
    codes = np.tile(np.array(pairs, np.int8), (1, BLOCK // 2))
    sums = codes.sum(axis=1, dtype=np.float32)
    x = opset.parameter([1, 1, BLOCK], ov.Type.f32)
    product = RotatedMatrix.of(kernel, [(codes, np.ones_like(sums), sums)]).product(x)
    compiled = core().compile_model(ov.Model([product], [x]), "CPU", compile_properties("CPU", exact=False))
    actual = compiled(rotated(np.ones((1, BLOCK), np.float32))[None])[0].reshape(-1)
    primitives = [node.rt_info["primitiveType"].astype(str) for node in compiled.get_runtime_model().get_ops()]
    return np.isclose(actual, sums, atol=0.1), primitives

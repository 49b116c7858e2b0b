"""Whether this processor gains from rotated matrices, found by trying its kernel."""

from functools import cache

import numpy as np

from ov_frontend.lowering.integer_products import RotatedMatrix
from ov_frontend.weights.rotation import BLOCK, MAX_PAIR, rotated
from ov_translators.toolkit import core, opset, ov

from .properties import compile_properties


@cache
def wants_rotated_matrices() -> bool:
    """With VNNI nothing saturates, and the plugin's own products are already in integers.

    Without it, the kernel must be exact on the worst rows that packing allows.
    """
    half = MAX_PAIR // 2
    pairs = [(127, 127), (half, half), (-half, -half), (127, MAX_PAIR - 127), (127, -127), (MAX_PAIR - 127, 127)]
    codes = np.tile(np.array(pairs, np.int8), (1, BLOCK // 2))
    sums = codes.sum(axis=1, dtype=np.float32)
    x = opset.parameter([1, 1, BLOCK], ov.Type.f32)
    product = RotatedMatrix(codes, np.ones_like(sums), sums).product(x)
    compiled = core().compile_model(ov.Model([product], [x]), "CPU", compile_properties("CPU", exact=False))
    is_right = np.isclose(compiled(rotated(np.ones((1, BLOCK), np.float32))[None])[0].reshape(-1), sums, atol=0.1)
    return bool(is_right[1:].all() and not is_right[0])

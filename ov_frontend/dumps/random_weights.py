"""Seeded stand-ins for a model's weights, in the model's own types."""

from functools import cache

import gguf
import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Tensor
from ov_frontend.cgraph.sizes import magnitude
from ov_frontend.errors import FrontendError
from ov_frontend.weights.blocks import is_readable, to_floats

_POOL_WEIGHTS = 1 << 22
_MIN_POOL = 64  # blocks


def random_bytes(leaf: Tensor, seed: int) -> NDArray[np.uint8]:
    """About as large as keeps a product as large as its input."""
    import psutil  # slow to import

    if leaf.is_integer or not is_readable(leaf.type):
        raise FrontendError(f"there are no random weights of the type {leaf.type}")
    length, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[leaf.type]]
    n_blocks = magnitude(leaf.n_elements) // length
    if n_blocks * block_bytes > psutil.virtual_memory().available:
        raise FrontendError(f"there is not enough memory for random weights of {leaf!r}")
    pool = _pool(leaf.type, magnitude(leaf.ne[0]))
    return pool[np.random.default_rng(seed).integers(len(pool), size=n_blocks, dtype=np.int32)].reshape(-1)


@cache
def _pool(type_name: str, row_length: int) -> NDArray[np.uint8]:
    """Few types have a quantiser in Python, so this keeps those random blocks whose values are suitable."""
    length, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[type_name]]
    blocks = np.random.default_rng(0).integers(256, size=(_POOL_WEIGHTS // length, block_bytes), dtype=np.uint8)
    with np.errstate(all="ignore"):
        values = to_floats(type_name, blocks).reshape(len(blocks), -1).astype(np.float64)
        spread = np.sqrt(np.square(values).mean(1))
        misfit = np.abs(np.log2(spread * row_length**0.5)) + (length > 1) * 4 * np.abs(values.mean(1)) / spread
    order = np.argsort(misfit)
    return blocks[order[: max(_MIN_POOL, np.count_nonzero(misfit < 1))]]

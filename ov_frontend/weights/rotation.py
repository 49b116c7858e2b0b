"""Rotated 8-bit matrices, for products in integers.

A Hadamard rotation of a matrix and of its input leaves their product as it is, and spreads out the outliers that
8 bits could not hold.
"""

import math
from enum import StrEnum

import numpy as np

from .blocks import Floats

BLOCK = 64  # elements that are rotated together
MAX_ROW_LENGTH = 1 << 16  # the sum of a row must fit 32 bits

_places = np.arange(BLOCK)
HADAMARD = ((-1.0) ** np.bitwise_count(_places[:, None] & _places) / BLOCK**0.5).astype(np.float32)  # its own inverse


class Kernel(StrEnum):
    """The op that multiplies in integers."""

    MATMUL = "MatMul"  # needs VNNI
    CONVOLUTION = "Convolution"

    @property
    def input_peak(self) -> int:
        """Inputs are rounded to integers from minus this to this, and then shifted to start at 0."""
        return 127 if self is Kernel.MATMUL else 90

    @property
    def max_pair(self) -> int | None:
        """Without VNNI, the products of two neighbours are summed in 16 bits, which saturate without a sign."""
        return None if self is Kernel.MATMUL else np.iinfo(np.int16).max // (2 * self.input_peak)


def rotated(rows: Floats) -> Floats:
    # In small products, which the BLAS library does not spread over threads of its own.
    result: Floats = (rows.reshape(-1, math.gcd(rows.size // BLOCK, BLOCK), BLOCK) @ HADAMARD).reshape(rows.shape)
    return result


def pair_sums(rows: Floats) -> Floats:
    return rows[:, ::2] + rows[:, 1::2]

"""Triangular matrices, by matrix products alone."""

import numpy as np

from .toolkit import Value, opset
from .values import floats


def unit_lower_inverse(below: Value, n: int) -> Value:
    """The inverse of `I + below`, where only what lies under the diagonal of `below` counts.

    Each round joins the inverses of pairs of diagonal blocks. A power series would take as many products,
    but its terms overflow when rows are alike.
    """
    rows, columns = np.indices((n, n))
    inverse = floats(np.eye(n))
    for level in range((n - 1).bit_length()):
        is_joining = ((rows >> level) % 2 == 1) & (columns >> level == (rows >> level) - 1)
        corner = opset.multiply(below, floats(is_joining))
        if level:
            corner = opset.matmul(opset.matmul(inverse, corner, False, False), inverse, False, False)
        inverse = opset.subtract(inverse, corner)
    return inverse

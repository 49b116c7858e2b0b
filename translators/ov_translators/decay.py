"""Decays within a chunk of tokens, as matrix products. Values are `[..., ..., chunk, size]`.

A decay is summed over the tokens in between: in f16, a difference of running sums would cancel.
"""

import numpy as np

from .toolkit import Value, opset
from .values import fixed, floats, integers, length, product, reshaped, size

_LEAST_LOG_DECAY = -100.0  # forgets everything, and keeps a chunk's sums finite in f16


def bounded(log_decay: Value) -> Value:
    return opset.maximum(log_decay, floats(_LEAST_LOG_DECAY))


def from_start_and_to_end(log_decay: Value) -> tuple[Value, Value]:
    """The decay up to and including each token, and the decay after it."""
    up_to = np.tri(fixed(log_decay, 2))
    return opset.exp(product(floats(up_to), log_decay)), opset.exp(product(floats(1 - up_to), log_decay))


def decayed_products(lefts: list[Value], k: Value, log_decay: Value) -> list[Value]:
    """For each token of a chunk, its product with each earlier key, which has decayed since."""
    chunk = size(k, 2)
    later, earlier, between = np.indices((chunk,) * 3)
    spans = floats(((earlier < between) & (between <= later)).reshape(-1, chunk))
    if length(log_decay, 3) == 1:
        sums = opset.matmul(opset.squeeze(log_decay, integers(3)), spans, False, True)
        decays = opset.exp(reshaped(sums, 0, 0, chunk, chunk))
        return [opset.multiply(opset.matmul(left, k, False, True), decays) for left in lefts]
    decays = opset.exp(reshaped(product(spans, log_decay), -1, chunk, chunk, size(k, 3)))
    keys = opset.multiply(decays, reshaped(k, -1, 1, chunk, size(k, 3)))
    products = (product(keys, reshaped(left, -1, chunk, size(k, 3), 1)) for left in lefts)
    return [reshaped(product, size(k, 0), size(k, 1), chunk, chunk) for product in products]

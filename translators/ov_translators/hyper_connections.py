"""DeepSeek 4's hyper-connections, which keep several residual streams for each token."""

import math

from . import elementwise
from .registry import translates
from .toolkit import Value, opset
from .values import fixed, floats, integers, piece, reshaped, with_rank

_SOURCES, _DESTINATIONS = -2, -1  # the axes of a mixing matrix


@translates("DSV4_HC_COMB")
def dsv4_hc_comb(mixes: Value, scales: Value, base: Value, *, eps: float, n_iterations: int) -> Value:
    """Sinkhorn's iteration. Of `n` streams, a row holds `n` weights in, `n` weights out and then the matrix."""
    n = math.isqrt(fixed(mixes, -1) + 1) - 1
    logits = opset.add(opset.multiply(piece(with_rank(mixes, 3), 2 * n), piece(scales, 2, 3)), piece(base, 2 * n))
    mixing = opset.add(opset.softmax(reshaped(logits, 0, -1, n, n), _DESTINATIONS), floats(eps))
    for axis in [_SOURCES, *[_DESTINATIONS, _SOURCES] * (n_iterations - 1)]:
        mixing = opset.divide(mixing, opset.add(opset.reduce_sum(mixing, integers([axis]), True), floats(eps)))
    return mixing


@translates("DSV4_HC_PRE")
def dsv4_hc_pre(streams: Value, weights: Value, *, scale: float, is_gated: bool) -> Value:
    weights = opset.sigmoid(with_rank(weights, 4)) if is_gated else _for_each_stream(weights)
    merged = opset.reduce_sum(opset.multiply(with_rank(streams, 4), weights), integers(2))
    return elementwise.scale(merged, factor=scale)


@translates("DSV4_HC_POST")
def dsv4_hc_post(x: Value, streams: Value, weights: Value, mixing: Value | None = None) -> Value:
    streams = with_rank(streams, 4)
    if mixing is not None:
        streams = opset.matmul(with_rank(mixing, 4), streams, True, False)
    return opset.add(opset.multiply(opset.unsqueeze(with_rank(x, 3), integers(2)), _for_each_stream(weights)), streams)


def _for_each_stream(weights: Value) -> Value:
    return opset.unsqueeze(with_rank(weights, 3), integers(3))

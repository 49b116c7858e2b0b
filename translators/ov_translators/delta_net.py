"""The gated delta net: as a loop that CPU and GPU plugins fuse, or with fixed sizes as matrix products.

For each token, `S = exp(g) S`, then `S += k (beta (v - k S))`, and the output is `q S / sqrt(size)`.
"""

import math
from collections.abc import Callable

import numpy as np

from .context import Context
from .decay import bounded, decayed_products, from_start_and_to_end
from .loops import fusable_scan, scan, with_snapshots
from .registry import translates
from .toolkit import Value, opset, ov
from .triangular import unit_lower_inverse
from .values import (
    cut,
    fixed,
    floats,
    heads_first,
    integers,
    length,
    product,
    rank,
    reshaped,
    size,
    transposed,
    with_rank,
)

_ALIGNMENT = 16  # the NPU's compiler fails on some shorter chunks
_STRIP = 8  # elements of a value; fewer gain nothing more
_CHUNK = 32
_CHUNK_WITH_CHANNEL_DECAY = 16  # each pair of its tokens then has a decay for each channel


@translates("GATED_DELTA_NET")
def gated_delta_net(
    q: Value, k: Value, v: Value, log_decay: Value, beta: Value, state: Value, *, n_snapshots: int, context: Context
) -> list[Value]:
    v, state = with_rank(v, 4), with_rank(state, 4)
    sequences = [_tiled(with_rank(x, 4), v) for x in (q, k, v, log_decay, beta)]
    is_dynamic = length(v, 1) is None
    if context.delta_net_op and is_dynamic and n_snapshots == length(log_decay, -1) == 1:
        return _in_strips(context.delta_net_op, state, *sequences)
    run = _in_a_loop if is_dynamic else _by_products
    # ggml's state has a row for each element of a value.
    outputs, states = with_snapshots(run, transposed(state), list(map(heads_first, sequences)), n_snapshots)
    return [heads_first(outputs), *map(transposed, states)]


def _tiled(x: Value, v: Value) -> Value:
    """Value head `i` uses key head `i % heads`."""
    repeats = size(v, 2) // size(x, 2)
    return opset.concat([x] * repeats, 2) if repeats > 1 else x


def _in_strips(
    op: Callable[..., list[Value]], state: Value, q: Value, k: Value, v: Value, log_decay: Value, beta: Value
) -> list[Value]:
    """The CPU's kernel copies a state by columns, nearly twice as fast if its rows are short. So heads are cut up."""
    n_heads, head_size = fixed(v, 2), fixed(v, 3)
    width = math.gcd(head_size, _STRIP)
    n_strips = n_heads * head_size // width
    strips = reshaped(v, 0, 0, n_strips, width), transposed(reshaped(state, 0, n_strips, width, head_size))
    for_each_strip = floats(np.ones((1, 1, 1, head_size // width)))
    gates = (reshaped(opset.multiply(x, for_each_strip), 0, 0, n_strips) for x in (log_decay, beta))
    outputs, state = op(q, k, *strips, *gates)
    return [reshaped(outputs, 0, 0, n_heads, head_size), reshaped(transposed(state), 0, n_heads, head_size, head_size)]


def _in_a_loop(state: Value, q: Value, k: Value, v: Value, log_decay: Value, beta: Value) -> tuple[Value, Value]:
    """The fusion needs this very spelling, down to a scale that comes from the shape."""

    def column(x: Value) -> Value:
        return opset.unsqueeze(opset.squeeze(x, integers(2)) if rank(x) == 4 else x, integers(-1))

    def step(state: Value, q: Value, k: Value, v: Value, log_decay: Value, beta: Value) -> tuple[Value, Value]:
        key = column(k)
        state = opset.multiply(state, column(opset.exp(log_decay)))
        recalled = opset.reduce_sum(opset.multiply(state, key), integers(-2))
        correction = opset.multiply(opset.subtract(opset.squeeze(v, integers(2)), recalled), beta)
        state = opset.add(state, opset.multiply(key, opset.unsqueeze(correction, integers(-2))))
        return opset.reduce_sum(opset.multiply(state, column(q)), integers(-2), keep_dims=True), state

    head_size = opset.convert(opset.gather(opset.shape_of(q), integers(3), integers(0)), ov.Type.f32)
    q = opset.divide(q, opset.power(head_size, floats(0.5)))
    if length(log_decay, 3) != 1:  # no kernel has a decay for each channel
        return scan(step, state, [q, k, v, log_decay, opset.squeeze(beta, integers(3))], axis=2)
    return fusable_scan(step, state, [q, k, v, *(opset.squeeze(x, integers(3)) for x in (log_decay, beta))], like=v)


def _by_products(state: Value, q: Value, *others: Value) -> tuple[Value, Value]:
    run = _one_token if length(q, 2) == 1 else _in_chunks
    return run(state, opset.multiply(q, floats(size(q, 3) ** -0.5)), *others)


def _one_token(state: Value, q: Value, k: Value, v: Value, log_decay: Value, beta: Value) -> tuple[Value, Value]:
    decay = opset.exp(log_decay)
    recalled = product(opset.multiply(opset.concat([k, q], 2), decay), state)
    for_key, for_query = opset.split(recalled, integers(2), 2).outputs()
    correction = opset.multiply(opset.subtract(v, for_key), beta)
    overlap = opset.reduce_sum(opset.multiply(q, k), integers(3), keep_dims=True)
    state = opset.add(opset.multiply(state, transposed(decay)), opset.multiply(transposed(k), correction))
    return opset.add(for_query, opset.multiply(overlap, correction)), state


def _in_chunks(state: Value, q: Value, k: Value, v: Value, log_decay: Value, beta: Value) -> tuple[Value, Value]:
    """Within a chunk, each token's correction follows from the earlier ones by a triangular system."""
    _, n_heads, n_tokens, head_size = (size(v, axis) for axis in range(4))
    chunk = min(n_tokens + -n_tokens % _ALIGNMENT, _CHUNK if length(log_decay, 3) == 1 else _CHUNK_WITH_CHANNEL_DECAY)
    n_chunks, padding = -(-n_tokens // chunk), -n_tokens % chunk

    def chunked(x: Value) -> Value:
        if padding:  # without decay or beta, a token leaves the state alone
            x = opset.pad(x, integers([0] * 4), integers([0, 0, padding, 0]), "constant")
        return reshaped(x, -1, n_chunks, chunk, size(x, 3))

    q, k, v, log_decay, beta = map(chunked, (q, k, v, bounded(log_decay), beta))
    from_start, to_end = from_start_and_to_end(log_decay)
    query_keys, key_keys = decayed_products([q, k], k, log_decay)
    solved = opset.multiply(unit_lower_inverse(opset.multiply(key_keys, beta), chunk), transposed(beta))
    per_chunk = [
        product(solved, v),
        product(solved, opset.multiply(k, from_start)),
        opset.multiply(q, from_start),
        opset.multiply(query_keys, floats(np.tri(chunk))),
        opset.multiply(k, to_end),
        transposed(cut(from_start, chunk - 1, axis=2)),
    ]
    outputs, state = scan(_one_chunk, reshaped(state, -1, 1, head_size, head_size), per_chunk, axis=1)
    outputs = cut(reshaped(outputs, -1, n_heads, n_chunks * chunk, head_size), 0, n_tokens, axis=2)
    return outputs, reshaped(state, -1, n_heads, head_size, head_size)


def _one_chunk(
    state: Value, values: Value, recall: Value, queries: Value, scores: Value, keys: Value, decay: Value
) -> tuple[Value, Value]:
    corrections = opset.subtract(values, product(recall, state))
    output = opset.add(product(queries, state), product(scores, corrections))
    return output, opset.add(opset.multiply(state, decay), opset.matmul(keys, corrections, True, False))

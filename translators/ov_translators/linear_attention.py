"""The recurrence `S = decay S + k v`, with the output `q S`, that Mamba, RWKV 6 and gated linear attention share.

A state is `[batch, heads, key size, value size]`. The others are `[batch, heads, tokens, size]`, and `q` and `k`
may have one head for all. With fixed sizes, the chunks of tokens all start from zeros at once, and only then is the
state passed from chunk to chunk: unrolling every token would take too long to compile.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .decay import bounded, decayed_products, from_start_and_to_end
from .loops import scan
from .toolkit import Value, opset
from .values import (
    expanded,
    fixed,
    floats,
    heads_first,
    integers,
    length,
    piece,
    product,
    reshaped,
    sizes,
    transposed,
)

_MOST_STEPS = 4  # up to here, chunks save nothing
_CHUNK_OF_PRODUCTS = 32


class _Chunks(NamedTuple):
    """What each chunk does by itself."""

    outputs: Value
    states: Value
    decays_when_read: Value  # of an earlier state, for each token
    decays: Value  # of an earlier state, by the end


def with_channel_decay(
    state: Value, q: Value, k: Value, v: Value, decay: Value, reads_first: bool = False
) -> tuple[Value, Value]:
    """The outputs and the last state. If it `reads_first`, a token sees the state from before its own update."""
    n_tokens = length(v, 2)
    if n_tokens is None or n_tokens <= _MOST_STEPS:
        return scan(partial(_step, reads_first), state, [q, k, v, decay], axis=2)
    return _in_chunks(partial(_by_steps, reads_first), math.isqrt(n_tokens), state, q, k, v, decay, no_decay=1)


def with_head_decay(state: Value, q: Value, k: Value, v: Value, log_decay: Value) -> tuple[Value, Value]:
    n_tokens = length(v, 2)
    if n_tokens is None or n_tokens <= _MOST_STEPS:
        return with_channel_decay(state, q, k, v, opset.exp(log_decay))
    return _in_chunks(_by_products, min(n_tokens, _CHUNK_OF_PRODUCTS), state, q, k, v, bounded(log_decay), no_decay=0)


def all_states(state: Value, added: Value, decay: Value) -> tuple[Value, Value]:
    """`S = decay S + added` for each element of `[batch, 1, tokens, size]`: every token's state, and the last."""

    def step(*operands: Value) -> tuple[Value, Value]:
        _, after = _pass_on(*operands)
        return after, after

    n_tokens, width = length(added, 2), fixed(added, 3)
    if n_tokens is None or n_tokens <= _MOST_STEPS:
        return scan(step, state, [added, decay], axis=2)
    chunk = math.isqrt(n_tokens)
    added, decay = (reshaped(_padded(x, chunk, filler), 0, -1, chunk, width) for x, filler in ((added, 0), (decay, 1)))
    (own, ends), (from_start, totals) = scan(step, floats(0), [added, decay], axis=2), _running_decays(decay)
    earlier, state = scan(_pass_on, state, [ends, totals], axis=1)
    states = reshaped(opset.add(own, opset.multiply(earlier, from_start)), 0, 1, -1, width)
    return piece(states, 0, n_tokens, axis=2), state


def _step(reads_first: bool, state: Value, q: Value, k: Value, v: Value, decay: Value) -> tuple[Value, Value]:
    updated = opset.add(opset.multiply(state, transposed(decay)), opset.multiply(transposed(k), v))
    return product(q, state if reads_first else updated), updated


def _by_steps(reads_first: bool, q: Value, k: Value, v: Value, decay: Value) -> _Chunks:
    zeros = expanded(floats(0), [*sizes(v)[:2], fixed(k, 3), fixed(v, 3)])
    outputs, states = scan(partial(_step, reads_first), zeros, [q, k, v, decay], axis=2)
    return _Chunks(outputs, states, *_running_decays(decay, reads_first))


def _running_decays(decay: Value, is_exclusive: bool = False) -> tuple[Value, Value]:
    def accumulate(before: Value, own: Value) -> tuple[Value, Value]:
        after = opset.multiply(before, own)
        return before if is_exclusive else after, after

    return scan(accumulate, expanded(floats(1), [*sizes(decay)[:2], 1, fixed(decay, 3)]), [decay], axis=2)


def _by_products(q: Value, k: Value, v: Value, log_decay: Value) -> _Chunks:
    chunk = fixed(v, 2)
    from_start, to_end = from_start_and_to_end(log_decay)
    scores = opset.multiply(decayed_products([q], k, log_decay)[0], floats(np.tri(chunk)))
    states = opset.matmul(k, opset.multiply(v, to_end), True, False)
    return _Chunks(product(scores, v), states, from_start, piece(from_start, chunk - 1, axis=2))


def _in_chunks(
    run: Callable[..., _Chunks], chunk: int, state: Value, q: Value, k: Value, v: Value, decay: Value, no_decay: float
) -> tuple[Value, Value]:
    n_heads, n_tokens, value_size = (fixed(v, axis) for axis in (1, 2, 3))
    n_chunks = -(-n_tokens // chunk)

    def chunked(x: Value, filler: float = 0) -> Value:
        return heads_first(reshaped(heads_first(_padded(x, chunk, filler)), -1, chunk, fixed(x, 1), fixed(x, 3)))

    q, shape = chunked(q), sizes(state)[1:]
    own = run(q, chunked(k), chunked(v), chunked(decay, no_decay))
    n_decays = n_heads * fixed(decay, 3)
    by_decay = n_decays, n_heads * fixed(k, 3) * value_size // n_decays
    per_chunk = [reshaped(own.states, -1, n_chunks, *by_decay), reshaped(own.decays, -1, n_chunks, n_decays, 1)]
    earlier, state = scan(_pass_on, reshaped(state, -1, 1, *by_decay), per_chunk, axis=1)
    recalled = product(opset.multiply(q, own.decays_when_read), reshaped(earlier, -1, *shape))
    outputs = reshaped(heads_first(opset.add(own.outputs, recalled)), -1, n_chunks * chunk, n_heads, value_size)
    return heads_first(piece(outputs, 0, n_tokens, axis=1)), reshaped(state, -1, *shape)


def _padded(x: Value, chunk: int, filler: float) -> Value:
    padding = -fixed(x, 2) % chunk
    return opset.pad(x, integers([0] * 4), integers([0, 0, padding, 0]), "constant", floats(filler)) if padding else x


def _pass_on(before: Value, added: Value, decay: Value) -> tuple[Value, Value]:
    return before, opset.add(opset.multiply(before, decay), added)

"""RWKV's recurrences and gated linear attention. Their sequences follow each other along the token axis."""

from collections.abc import Callable

from . import elementwise
from .linear_attention import with_channel_decay
from .loops import scan
from .registry import translates
from .toolkit import Value, opset
from .values import fixed, heads_first, integers, product, reshaped, sizes, transposed, with_rank


@translates("GATED_LINEAR_ATTN")
def gated_linear_attn(k: Value, v: Value, q: Value, decay: Value, state: Value, *, scale: float) -> list[Value]:
    return _by_sequence(with_channel_decay, state, elementwise.scale(q, factor=scale), k, v, decay)


@translates("RWKV_WKV6")
def rwkv_wkv6(k: Value, v: Value, r: Value, bonus: Value, decay: Value, state: Value) -> list[Value]:
    """A token sees its own key through `bonus`, and not through the state."""

    def run(state: Value, r: Value, k: Value, v: Value, decay: Value) -> tuple[Value, Value]:
        recalled, state = with_channel_decay(state, r, k, v, decay, reads_first=True)
        favoured = opset.multiply(k, reshaped(bonus, fixed(k, 1), 1, fixed(k, 3)))
        own = opset.reduce_sum(opset.multiply(r, favoured), integers(3), keep_dims=True)
        return opset.add(recalled, opset.multiply(own, v)), state

    return _by_sequence(run, state, r, k, v, decay)


@translates("RWKV_WKV7")
def rwkv_wkv7(r: Value, decay: Value, k: Value, v: Value, a: Value, b: Value, state: Value) -> list[Value]:
    def step(state: Value, r: Value, decay: Value, k: Value, v: Value, a: Value, b: Value) -> tuple[Value, Value]:
        added = opset.add(opset.multiply(transposed(v), k), opset.multiply(product(state, transposed(a)), b))
        state = opset.add(opset.multiply(state, decay), added)
        return opset.matmul(r, state, False, True), state

    return _by_sequence(lambda first, *rest: scan(step, first, rest, axis=2), state, r, decay, k, v, a, b)


def _by_sequence(run: Callable[..., tuple[Value, Value]], state: Value, *operands: Value) -> list[Value]:
    n_heads, head_size = (fixed(with_rank(operands[0], 4), axis) for axis in (2, 3))
    n_sequences = fixed(with_rank(state, 4), 2)
    split, joined = (0, 0) if n_sequences == 1 else (n_sequences, 1)  # one sequence keeps the spare axis
    sequences = (heads_first(reshaped(x, split, -1, n_heads, head_size)) for x in operands)
    outputs, last = run(reshaped(state, split, n_heads, head_size, head_size), *sequences)
    return [reshaped(heads_first(outputs), joined, -1, n_heads, head_size), reshaped(last, joined, *sizes(state)[1:])]

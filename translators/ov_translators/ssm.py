"""The short convolution of recurrent layers, and the scan of Mamba 1 and 2."""

from functools import reduce

from .linear_attention import all_states, with_channel_decay, with_head_decay
from .loops import with_snapshots
from .registry import translates
from .toolkit import Value, opset
from .values import (
    cut,
    fixed,
    heads_first,
    integers,
    length,
    repeat_heads,
    reshaped,
    size,
    three_axes,
    transposed,
    with_rank,
)


@translates("SSM_CONV")
def ssm_conv(history: Value, kernel: Value) -> Value:
    n_channels, n_taps = size(kernel, -2), size(kernel, -1)
    if history.get_partial_shape().is_static:
        rows, filters = reshaped(history, -1, n_channels, size(history, -1)), reshaped(kernel, n_channels, 1, 1, n_taps)
        result = transposed(opset.group_convolution(rows, filters, [1], [0], [0], [1]))
        return reshaped(result, *list(history.shape)[:-2], -1, n_channels)
    # With dynamic shapes, reordering for a convolution takes twice as long as a sum of shifted rows.
    steps = transposed(history)
    taps = (reshaped(cut(kernel, tap, tap + 1), -1) for tap in range(n_taps))
    shifted = (cut(steps, tap, tap + 1 - n_taps or None, axis=-2) for tap in range(n_taps))
    return reduce(opset.add, map(opset.multiply, shifted, taps, strict=False))


@translates("SSM_SCAN")
def ssm_scan(
    state: Value, x: Value, dt: Value, a: Value, b: Value, c: Value, slots: Value | None = None, *, n_snapshots: int
) -> list[Value]:
    """Linear attention with `c` as queries, `b` as keys and `exp(softplus(dt) a)` as decay."""
    state, x = with_rank(state, 4), with_rank(x, 4)
    if slots is not None and (length(state, 0) not in (1, None) or length(slots, -1) != 1):
        state = opset.gather(state, reshaped(slots, -1), integers(0))
    dt = opset.unsqueeze(opset.softplus(three_axes(dt)), integers(3))
    x, log_decay = opset.multiply(x, dt), opset.multiply(dt, reshaped(a, -1, size(a, -1)))
    b, c = with_rank(b, 4), with_rank(c, 4)
    if length(x, 3) == length(b, 2) == n_snapshots == 1 and length(a, -1) != 1:
        return _of_single_channels(state, x, opset.exp(log_decay), b, c)
    x, log_decay = heads_first(x), heads_first(log_decay)
    q, k = (_for_each_head(heads_first(groups), x) for groups in (c, b))
    run, decay = (with_head_decay, log_decay) if length(a, -1) == 1 else (with_channel_decay, opset.exp(log_decay))
    outputs, states = with_snapshots(run, transposed(state), [q, k, x, decay], n_snapshots)
    return [heads_first(outputs), *map(transposed, states)]


def _of_single_channels(state: Value, x: Value, decay: Value, b: Value, c: Value) -> list[Value]:
    """Mamba 1 has thousands of heads of one element. As long rows, they compile far faster for an NPU."""
    n_heads, state_size = fixed(decay, 2), fixed(decay, 3)
    rows = (reshaped(value, 0, 1, -1, n_heads * state_size) for value in (state, opset.multiply(x, b), decay))
    states, last = all_states(*rows)
    outputs = opset.matmul(reshaped(states, 0, -1, n_heads, state_size), c, False, True)
    return [outputs, reshaped(last, 0, n_heads, 1, state_size)]


def _for_each_head(groups: Value, x: Value) -> Value:
    return groups if length(groups, 1) == 1 else repeat_heads(groups, length(x, 1))

"""Recurrent state in graphs that no builder makes: llama.cpp's slots, and states that padding would spoil."""

import numpy as np
import pytest

import tiny
from harness import session_for, stepwise
from ov_frontend.cgraph import N_OUTPUTS, N_TOKENS, Graph, ops
from ov_frontend.decoder import decode
from ov_frontend.decoder.roles import StateCopy
from ov_frontend.lowering.padding import tolerates_padding
from ov_frontend.options import MODES

TOKENS = tiny.tokens(45)
TABLE = np.random.default_rng(0).standard_normal((96, 8), np.float32)


def embed():
    return ops.get_rows(ops.weight("", "F32", [8, 96], TABLE), ops.input_("", "I32", [N_TOKENS]))


def finish(x, writes):
    return Graph.build(ops.get_rows(x, ops.input_("", "I32", [N_OUTPUTS])), after=writes)


def shifting_graph(n_slots, slot, n_zeroed):
    """Each token's embedding plus twice that of the token before it, with slots kept as llama.cpp keeps them."""
    x, states, s_copy = embed(), ops.state("", "F32", [8, n_slots]), ops.input_("", "I32", [1])
    reset = ops.in_place(ops.fill(ops.view(states, [8 * n_zeroed], [1]), 0.0))
    recalled = ops.get_rows(states, ops.view(s_copy, [1], [1]))
    idle = ops.get_rows(states, ops.view(s_copy, [0], [1], 1))
    moved = ops.cpy(idle, ops.view(states, [8, 0], [1, 8], 8 * slot + 8))
    history = ops.concat(recalled, x, 1)
    kept = ops.cpy(ops.view(history, [8], [1], 8 * N_TOKENS), ops.view(states, [8], [1], 8 * slot))
    previous = ops.view(history, [8, N_TOKENS], [1, 8])
    return finish(ops.add(x, ops.scale(previous, 2.0)), [reset, recalled, moved, kept])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("n_slots", "slot", "n_zeroed"), [(1, 0, 0), (1, 0, 1), (4, 2, 1)])
def test_state_is_read_from_its_slot_written_back_and_reset(mode, n_slots, slot, n_zeroed):
    graph = shifting_graph(n_slots, slot, n_zeroed)
    assert (StateCopy(slot, 1) in decode(graph).inputs.values()) == (n_slots > 1)
    assert tolerates_padding(decode(graph))
    expected = TABLE[TOKENS] + 2 * np.vstack([np.zeros(8), TABLE[TOKENS[:-1]]])
    session = session_for(graph, mode)
    for n_prompt in (45, 1, 7):
        np.testing.assert_allclose(stepwise(session, TOKENS, n_prompt), expected, atol=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_a_state_that_padding_would_spoil_is_never_padded(mode):
    x, total = embed(), ops.state("", "F32", [8])
    total_now = ops.add(total, ops.reshape(ops.sum_rows(ops.cont(ops.transpose(x))), 8))
    graph = finish(ops.add(ops.scale(x, 0.0), total_now), [ops.cpy(total_now, total)])
    assert not tolerates_padding(decode(graph))
    session = session_for(graph, mode, chunk=20)
    for n_tokens in (45, 3, 19):
        session.reset()
        np.testing.assert_allclose(session.eval(TOKENS[:n_tokens])[0], TABLE[TOKENS[:n_tokens]].sum(0), atol=1e-5)

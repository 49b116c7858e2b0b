"""Slots and rewinding, against libllama."""

import numpy as np
import pytest

import ov_frontend
import tiny
from llama_reference import Context, Llama
from ov_frontend import FrontendError
from ov_frontend.options import MODES
from ov_frontend.runtime.snapshots import Snapshots

TOLERANCE = 1e-6
KINDS = ["gemma3", "qwen3next"]


@pytest.mark.parametrize("mode", ["stateless", "static"])
@pytest.mark.parametrize("architecture", [*KINDS, "qwen3vlmoe", "qwen35"])
def test_sequences_in_scattered_slots(write, architecture, mode):
    path, random = write(tiny.Model(architecture)), np.random.default_rng(0)
    session = ov_frontend.load(path, mode=mode, n_ctx=128, prefill_chunk=16, exact=True)
    reference = Context(Llama(path), 512, n_sequences=6)
    for lengths in [{5: 9, 1: 4}, {1: 1, 5: 1}, {3: 2}, {5: 60, 3: 7, 1: 1}, *[{1: 1, 3: 1, 5: 1}] * 3, {1: 3}]:
        tokens = {slot: random.integers(96, size=length).tolist() for slot, length in lengths.items()}
        slots = [slot for slot, length in lengths.items() for _ in range(length)]
        expected = reference.eval([token for row in tokens.values() for token in row], slots=slots)
        actual = session.eval_batch(tokens, all_logits=True)
        assert tiny.error(np.concatenate([actual[slot] for slot in tokens]), expected) < TOLERANCE
    session.reset(slot=5)
    session.rewind(2, slot=3)
    assert [session.n_tokens(slot) for slot in (1, 3, 5)] == [12, 2, 0]
    again = session.eval_batch({5: [7, 8], 1: [9, 9]})
    assert tiny.error(again[5], Llama(path).logits([7, 8])[-1:]) < TOLERANCE
    assert tiny.error(again[1], reference.eval([9, 9], slots=[1, 1])[-1:]) < TOLERANCE


def test_a_stateless_model_runs_its_slots_in_one_inference(write, monkeypatch):
    session = ov_frontend.load(write(tiny.Model("qwen35moe")), mode="stateless")
    runner, batches = session._sequences._runner, []
    monkeypatch.setattr(runner, "run", lambda steps, run=runner.run: batches.append(list(steps)) or run(steps))
    session.eval_batch({4: [1, 2], 0: [3, 4], 2: [5, 6]})
    assert batches == [[0, 2, 4]]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("architecture", [*KINDS, "odd heads"])
def test_decoding_after_a_rewind(write, architecture, mode):
    # A head size of 20 keeps a stateful model's caches in variables, as on a GPU.
    path = write(tiny.Model("qwen3next", head=20) if architecture == "odd heads" else tiny.Model(architecture))
    session, llama = ov_frontend.load(path, mode=mode, n_ctx=400, prefill_chunk=100, exact=True), Llama(path)
    tokens = tiny.tokens(330)
    session.eval(tokens)
    for length, n_new in [(329, 1), (330, 2), (250, 9), (200, 1), (199, 1), (3, 20), (3, 1), (0, 5)]:
        session.rewind(length)
        tokens = tokens[:length] + tiny.tokens(n_new)
        actual = session.eval(tokens[length:], all_logits=True)
        assert tiny.error(actual, llama.logits(tokens)[length:]) < TOLERANCE, length


def test_a_hybrid_chat_goes_on_from_a_snapshot(write, monkeypatch):
    path = write(tiny.Model("qwen35", vocabulary=tiny.chat_vocabulary()))
    session, settings = ov_frontend.load(path, exact=True), {"temperature": 0, "max_tokens": 8, "raw": True}
    list(session.generate("a" * 100 + "old", **settings))
    runner, starts = session._sequences._runner, []
    monkeypatch.setattr(runner, "run", lambda steps, run=runner.run: starts.append(steps[0].n_past) or run(steps))
    reply, fresh = (s.generate("a" * 100 + "new", **settings) for s in (session, ov_frontend.load(path, exact=True)))
    assert (list(reply), reply.tokens) == (list(fresh), fresh.tokens)
    assert min(starts) > 90


def test_snapshots_are_few_and_denser_near_the_end():
    snapshots = Snapshots()
    for length in range(128, 8193, 128):
        snapshots.add(length, {"state": np.zeros(4)})
    kept = sorted({snapshots.rewind(length)[0] for length in range(8192, 0, -64)} - {0})
    assert len(kept) == 8
    assert kept[-1] - kept[-2] <= 256 < kept[1] - kept[0]


def test_bad_slots_and_lengths_are_refused_and_lose_nothing(write):
    path = write(tiny.Model("qwen35"))
    with pytest.raises(FrontendError, match="only slot 0"):
        ov_frontend.load(path).eval([1], slot=1)
    session = ov_frontend.load(path, mode="stateless", n_ctx=4, exact=True)
    session.eval([1, 2])
    for attempt, cause in [
        (lambda: session.rewind(3), "has 2"),
        (lambda: session.rewind(-1), "has 2"),
        (lambda: session.eval([1], slot=-1), "a slot is"),
        (lambda: session.eval_batch({0: [3], 1: [1] * 5}), "do not fit"),
    ]:
        with pytest.raises(FrontendError, match=cause):
            attempt()
    assert tiny.error(session.eval([3]), Llama(path).logits([1, 2, 3])[-1:]) < TOLERANCE

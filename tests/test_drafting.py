"""Guessing ahead saves inferences and changes no reply."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ov_frontend
import tiny
from harness import command
from llama_reference import Llama
from ov_frontend import FrontendError
from ov_frontend.runtime.drafting import Lookup


def confident(architecture="qwen3", **sizes):
    model = tiny.Model(architecture, vocabulary=tiny.chat_vocabulary(), **sizes)
    model.tensors["output.weight"] *= 12
    model.tensors["output.weight"][tiny.BOS :] = 0
    return model


def finished(session, **options):
    reply = session.generate("abcdefgh abcdefgh abcde", raw=True, max_tokens=60, **options)
    list(reply)
    return reply


@pytest.mark.parametrize("mode", ["stateful", "stateless"])
def test_a_reply_that_repeats_itself_is_guessed_up_to_the_contexts_end(write, mode):
    reply = finished(ov_frontend.load(write(tiny.reciting([*b"abcdefgh "])), mode=mode, n_ctx=50))
    assert (bytes(reply.tokens), reply.finish_reason) == (b"fgh " + b"abcdefgh " * 2 + b"abcdef", "length")
    assert reply.n_guessed >= 20


@pytest.mark.parametrize("mode", ["stateful", "stateless"])
def test_a_draft_that_is_often_wrong_leaves_llama_cpps_tokens(write, mode):
    path, other = write(confident()), confident()
    other.tensors["blk.1.ffn_down.weight"] *= 0.5
    session = ov_frontend.load(path, mode=mode, exact=True, draft=write(other))
    reply = finished(session, temperature=0)
    expected = Llama(path).logits(reply.prompt + reply.tokens)[len(reply.prompt) - 1 : -1].argmax(-1)
    assert reply.tokens == expected.tolist() and 10 < reply.n_guessed < 45
    sampled, plain = (finished(session, seed=1, repeat_penalty=1.2, speculate=on) for on in (True, False))
    assert sampled.tokens == plain.tokens != reply.tokens and sampled.n_guessed > plain.n_guessed == 0


@given(st.lists(st.integers(0, 1), min_size=1, max_size=60), st.integers(1, 4), st.integers(0, 5))
def test_a_guess_is_what_followed_the_last_tokens_before(tokens, stride, limit):
    lookup = Lookup()
    for length in range(1, len(tokens) + 1, stride):
        guess = lookup.guess(tokens[:length], limit)
        assert len(guess) <= limit
        assert not guess or bytes(tokens[length - 5 : length] + guess) in bytes(tokens[:length])


def test_a_draft_that_cannot_work_is_refused(write, chat_model):
    other = tiny.Model("qwen3", vocabulary=tiny.chat_vocabulary())
    other.keys["tokenizer.ggml.tokens"] = list(np.roll(other.keys["tokenizer.ggml.tokens"], 1).tolist())
    with pytest.raises(FrontendError, match="another vocabulary"):
        ov_frontend.load(chat_model, draft=write(other))
    assert "recurrent layers" in command("run", write(confident("qwen35")), "-p", "hi", "--draft", chat_model).stderr

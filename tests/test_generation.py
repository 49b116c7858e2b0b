"""Streaming, stopping, sampling, and reuse of the cache."""

import ctypes

import llama_cpp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ov_frontend
import tiny
from llama_reference import Llama
from ov_frontend import FrontendError
from ov_frontend.options import MODES, Sampling
from ov_frontend.runtime.sampling import Sampler
from ov_frontend.text.stream import cut_at_stop

GREEDY = {"temperature": 0, "max_tokens": 12}


def user(text):
    return {"role": "user", "content": text}


def test_pieces_are_whole_characters_and_end_of_turn_is_not_printed(write):
    reply = ov_frontend.load(write(tiny.reciting([*"é世🦙!".encode(), tiny.IM_END]))).generate("hi")
    assert list(reply) == ["é", "世", "🦙", "!"]
    assert (reply.finish_reason, reply.tokens[-1]) == ("stop", tiny.IM_END)


def test_limits_and_stop_strings(write):
    session = ov_frontend.load(write(tiny.reciting([*b"abcdef"])), n_ctx=8)
    for options, text, reason in [
        ({"max_tokens": 0}, "", "length"),
        ({"max_tokens": 3}, "abc", "length"),
        ({}, "abcdefab", "length"),
        ({"stop": "cd"}, "ab", "stop"),
        ({"stop": ["x", "cx"], "max_tokens": 3}, "abc", "length"),
    ]:
        reply = session.generate("z", raw=True, **options)
        assert ("".join(reply), reply.finish_reason) == (text, reason)
    with pytest.raises(FrontendError, match="9 tokens do not fit"):
        session.generate("z" * 9, raw=True)


@given(st.lists(st.text("abc", max_size=3)), st.text("abc", min_size=1, max_size=4))
def test_a_stop_string_is_found_however_the_text_is_cut(pieces, stop):
    assert "".join(cut_at_stop(pieces, [stop])) == "".join(pieces).partition(stop)[0]


def test_greedy_tokens_are_llama_cpps(chat_model):
    reply = ov_frontend.load(chat_model, exact=True).generate("hi there", **GREEDY)
    list(reply)
    llama = Llama(chat_model)
    assert reply.prompt == llama.tokenize("<|im_start|>user\nhi there<|im_end|>\n<|im_start|>assistant\n", True, True)
    assert llama.logits(reply.prompt + reply.tokens)[len(reply.prompt) - 1 : -1].argmax(-1).tolist() == reply.tokens


def test_a_second_turn_evaluates_only_its_new_tokens(write):
    session = ov_frontend.load(write(tiny.reciting([*b"ok", tiny.IM_END])))
    first = session.generate([user("one")])
    second = session.generate([user("one"), {"role": "assistant", "content": "".join(first)}, user("two")])
    assert "".join(second) == "ok"
    assert first.n_prefilled == len(first.prompt)
    assert second.n_prefilled == len(second.prompt) - len(first.prompt) - len("ok")


@pytest.mark.parametrize(("mode", "head"), [*((mode, 32) for mode in MODES), ("stateful", 24)])  # 24 is not paged
def test_each_reply_equals_a_fresh_run(write, mode, head):
    path = write(tiny.Model("qwen3", head=head, vocabulary=tiny.chat_vocabulary()))
    session = ov_frontend.load(path, mode=mode, n_ctx=128, prefill_chunk=16, exact=True)
    prompts = ["the first question", "the first answer, edited", "the first question"]
    fresh = []
    for prompt in prompts:
        session.reset()
        fresh.append(list(session.generate(prompt, **GREEDY)))
    assert fresh[0] != fresh[1]
    next(session.generate("dropped in mid-stream", **GREEDY))
    assert [list(session.generate(prompt, **GREEDY)) for prompt in prompts] == fresh
    interleaved = zip(*(session.generate(prompt, **GREEDY) for prompt in prompts), strict=False)
    assert list(interleaved) == list(zip(*fresh, strict=False))


def test_a_seed_repeats_a_reply(chat_model):
    session = ov_frontend.load(chat_model)
    replies = ["".join(session.generate("hi", seed=seed, max_tokens=12)) for seed in (1, 2, 1)]
    assert replies[0] == replies[2] != replies[1]


def llama_candidates(logits, history, options):
    entries = (llama_cpp.llama_token_data * len(logits))(*((i, logit, 0) for i, logit in enumerate(logits)))
    array = llama_cpp.llama_token_data_array(entries, len(logits), -1, False)
    penalties = options.repeat_last_n, options.repeat_penalty, options.frequency_penalty, options.presence_penalty
    takes_size = len(llama_cpp.llama_sampler_init_penalties.argtypes) > len(penalties)
    for sampler in [
        llama_cpp.llama_sampler_init_penalties(*[len(logits)] * takes_size, *penalties),
        llama_cpp.llama_sampler_init_top_k(options.top_k),
        llama_cpp.llama_sampler_init_top_p(options.top_p, 0),
        llama_cpp.llama_sampler_init_min_p(options.min_p, 0),
        llama_cpp.llama_sampler_init_temp(options.temperature),
        llama_cpp.llama_sampler_init_dist(0),
    ]:
        for token in history:
            llama_cpp.llama_sampler_accept(sampler, token)
        llama_cpp.llama_sampler_apply(sampler, ctypes.byref(array))
        llama_cpp.llama_sampler_free(sampler)
    return {array.data[i].id: array.data[i].p for i in range(array.size)}


@pytest.mark.parametrize(
    "options",
    [
        Sampling(),
        Sampling(top_k=3, temperature=2.0),
        Sampling(top_k=0, top_p=0.6, min_p=0),
        Sampling(top_k=500, top_p=1, min_p=0.2),
        Sampling(repeat_penalty=1.5, presence_penalty=0.3, frequency_penalty=0.2, repeat_last_n=90),
    ],
)
def test_probabilities_are_llama_cpps(options):
    logits, history = 2 * np.random.default_rng(0).standard_normal(96, np.float32), tiny.tokens(200)
    tokens, probabilities = Sampler(options).candidates(logits, history)
    assert dict(zip(tokens, probabilities, strict=True)) == pytest.approx(
        llama_candidates(logits, history, options), 1e-4
    )


@pytest.mark.parametrize("options", [{"temperature": -1}, {"temperature": np.nan}, {"top_p": 2}, {"max_tokens": -1}])
def test_bad_options_are_named(chat_model, options):
    with pytest.raises(FrontendError, match=next(iter(options))):
        ov_frontend.load(chat_model).generate("hi", **options)

"""Graphs captured from libllama, against libllama's own results."""

import importlib.metadata
import sys
from collections import Counter
from functools import partial

import numpy as np
import pytest

import llama_reference
import ov_frontend
import tiny
from harness import exported, op_counts, stepwise
from llama_reference import Context
from ov_frontend import FrontendError
from ov_frontend.capture.fitting import SizeFitter
from ov_frontend.cgraph import N_KV, N_TOKENS
from ov_frontend.options import MODES
from test_adapters import DIRECTIONS, control_vector, lora
from test_fusion import session_nodes
from test_models import long_rope

TOKENS = tiny.tokens(20)
Llama = partial(llama_reference.Llama, needs_flash=True)


def row_errors(actual, expected):
    return ((actual - expected) ** 2).mean(-1) / (expected**2).mean(-1)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *((name, "stateful") for name in ("gpt2", "gemma4", "gpt-oss", "mamba2", "deepseek32", "minimax-m3")),
        *((name, "static") for name in ("bloom", "gemma4", "mamba2", "kimi-linear", "deepseek32", "qwen4exp")),
        *((name, "stateless") for name in ("lfm2", "deepseek4")),
    ],
)
def test_600_tokens_across_cache_blocks(write, name, mode):
    model, tokens = tiny.from_spec(name), tiny.tokens(600)
    if name == "gpt2":
        model.add("position_embd.weight", 768, 256).set({"context_length": 768})
    path = write(model)
    session = ov_frontend.load(path, mode=mode, n_ctx=600, prefill_chunk=100, exact=True)
    errors = row_errors(stepwise(session, tokens, 590), Llama(path).logits(tokens))
    # Between scores that are all but equal, rounding decides which rows or experts are chosen.
    assert np.quantile(errors, 0.97) < 1e-5
    assert np.median(errors[-10:]) < 1e-5


def test_chunked_attention_and_its_temperature_past_the_first_chunk(write):
    path, tokens = write(tiny.from_spec("llama4")), tiny.tokens(8300)
    session, llama = ov_frontend.load(path, n_ctx=8300, exact=True), Context(Llama(path), 8300)
    session.eval(tokens[:8000])
    for start in range(0, 8000, 500):
        llama.eval(tokens[start : start + 500])
    assert np.quantile(row_errors(session.eval(tokens[8000:], True), llama.eval(tokens[8000:])), 0.97) < 1e-5


@pytest.mark.parametrize("name", ["mamba2", "qwen4exp"])
def test_slots_and_rewinding(write, name):
    path, others = write(tiny.from_spec(name)), tiny.tokens(9)
    session = ov_frontend.load(path, mode="stateless", n_ctx=64, exact=True)
    session.eval_batch({0: TOKENS[:12] + others, 3: others[:5]})
    session.rewind(12)
    logits = session.eval_batch({0: TOKENS[12:16], 3: others[5:]}, all_logits=True)
    assert tiny.error(logits[0], Llama(path).logits(TOKENS)[12:16]) < 1e-5
    assert tiny.error(logits[3], Llama(path).logits(others)[5:]) < 1e-5


@pytest.mark.parametrize("architecture", ["qwen3", "gemma3", "qwen35moe"])
def test_a_captured_graph_has_the_built_ones_fusions(write, architecture):
    path = write(tiny.Model(architecture, tied=True).quantise("Q8_0"))
    fused = ("PagedAttention", "RoPE", "RMS", "FullyConnected", "GatedDeltaNet", "GatherMatmul")
    built, captured = (session_nodes(ov_frontend.load(path, source=source))[0] for source in ("builtin", "llama.cpp"))
    assert [captured[kind] for kind in fused] == [built[kind] for kind in fused]


def test_a_tied_head_is_stored_once(write):
    model = ov_frontend.convert(write(tiny.Model("qwen3", tied=True)), source="llama.cpp")
    assert Counter(node.friendly_name for node in model.get_ops())["token_embd.weight"] == 1
    assert op_counts(model)["ScaledDotProductAttention"] == 2


@pytest.mark.parametrize("n_ctx", [256, 500])
def test_longrope_follows_the_users_context_and_not_the_traced_one(write, n_ctx):
    path = write(long_rope())
    session = ov_frontend.load(path, source="llama.cpp", n_ctx=n_ctx, exact=True)
    assert tiny.error(session.eval(TOKENS, True), Llama(path).logits(TOKENS, n_ctx)) < 1e-6


def test_adapters(write):
    base = tiny.Model("qwen3moe")
    path, adapter, vector = write(base), write(lora(base)), write(control_vector(DIRECTIONS[:1]))
    llama = Context(Llama(path), 32)
    llama.set_loras({adapter: 0.2})
    llama.set_control_vector(DIRECTIONS[:1], 1, 2)
    session = ov_frontend.load(path, source="llama.cpp", exact=True, lora=(adapter, 0.2), control_vectors=vector)
    assert tiny.error(stepwise(session, TOKENS, 17), llama.eval(TOKENS)) < 1e-6


@pytest.mark.parametrize("mode", MODES)
def test_an_export_runs_without_llama_cpp(write, monkeypatch, mode):
    path = write(tiny.from_spec("qwen4exp"))
    folder, expected = exported(path, "--mode", mode, "--exact", "-c", 64), Llama(path).logits(TOKENS)
    path.unlink()
    monkeypatch.setattr(sys, "executable", "absent")
    assert tiny.error(stepwise(ov_frontend.load(folder), TOKENS, 17), expected) < 1e-5


@pytest.mark.parametrize(("version", "cause"), [(None, "needs llama.cpp"), ("0.1.0", "not 0.1.0")])
def test_a_missing_or_other_library_says_what_to_install(write, monkeypatch, version, cause):
    def installed(name):
        if version is None:
            raise importlib.metadata.PackageNotFoundError(name)
        return version

    monkeypatch.setattr(importlib.metadata, "version", installed)
    with pytest.raises(FrontendError, match=rf"'gpt2'.*{cause}.*pip install llama-cpp-python"):
        ov_frontend.load(write(tiny.from_spec("gpt2")))


def test_a_crash_in_libllama_is_an_error(write):
    path = write(tiny.Model("llama").set({"rope.dimension_count": 16, "attention.head_count_kv": 2}))
    with pytest.raises(FrontendError, match=r"llama.cpp cannot load the model: .*n_rot"):
        ov_frontend.load(path, source="llama.cpp")
    path = write(tiny.Model("qwen3").set({"rope.dimension_count": 16}))
    with pytest.raises(FrontendError, match=r"crashed.*GGML_ASSERT"):
        ov_frontend.load(path, source="llama.cpp")


def test_sizes_are_fitted_or_refused():
    tokens, rows = np.array([37, 259, 150, 301, 43]), np.array([256, 512, 512, 768, 1024])
    fit = SizeFitter({N_TOKENS: tokens, N_KV: rows}).fit
    assert fit(tuple((rows + 19) * tokens)) == (N_KV + 19) * N_TOKENS
    assert fit(tuple(64 * (tokens + 3))) == 64 * N_TOKENS + 192
    assert fit(tuple(np.minimum(rows, 600))) is None

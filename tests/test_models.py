"""Whole models against libllama."""

import numpy as np
import pytest

import ov_frontend
import tiny
from harness import exported, stepwise
from llama_reference import Llama
from ov_frontend import FrontendError
from ov_frontend.options import MODES
from tiny import Model

TOLERANCE = 1e-6  # ggml's GELU is an f16 table
QKV = ("attn_q", "attn_k", "attn_v")
YARN = {"rope.scaling.type": "yarn", "rope.scaling.factor": 4.0, "rope.scaling.original_context_length": 128}


def long_rope():
    model = Model("phi3", fused=True).add("rope_factors_long.weight", 16).add("rope_factors_short.weight", 16)
    return model.set({"rope.scaling.original_context_length": 256, "rope.scaling.attn_factor": 1.2})


def fused_with_separate_biases():
    model = Model("qwen2", fused=True, layers=1)
    return model.add("blk.0.attn_q.bias", 128).add("blk.0.attn_k.bias", 64).add("blk.0.attn_v.bias", 64)


def with_one_input_weight():
    model = Model("qwen3next").merge("ssm_in", "attn_qkv", "attn_gate")
    return model.merge("ffn_gate_up_exps", "ffn_gate_exps", "ffn_up_exps")


NEWER = ["qwen3moe", "qwen3vl", "qwen3vlmoe", *tiny.HYBRIDS]
VARIANTS = {
    **{architecture: lambda a=architecture: Model(a) for architecture in tiny.ARCHITECTURES + NEWER},
    "llama with experts": lambda: Model("llama", experts=5),
    "one expert used": lambda: Model("qwen3moe").set({"expert_used_count": 1}),
    "expert scales": lambda: Model("qwen3moe").add_beside("scale", "ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"),
    "older qwen3next": with_one_input_weight,
    "merged delta net": lambda: (
        Model("qwen35").merge("attn_qkv_gate", "attn_qkv", "attn_gate").merge("ssm_beta_alpha", "ssm_beta", "ssm_alpha")
    ),
    "recurrent last layer": lambda: Model("qwen35", layers=3).set({"rope.dimension_count": 16}),
    "tied head": lambda: Model("llama", tied=True),
    "no grouping": lambda: Model("llama", kv_heads=4),
    "one kv head": lambda: Model("gemma3", kv_heads=1),
    "one head": lambda: Model("llama", heads=1, kv_heads=1),
    "heads wider than the model": lambda: Model("qwen3", head=80),
    "odd head size": lambda: Model("llama", head=20),
    "biases": lambda: Model("llama").add_beside("bias", *QKV, "attn_output", "ffn_gate", "ffn_up", "ffn_down"),
    "head bias": lambda: Model("qwen2").add_beside("bias", *QKV, "output"),
    "scales": lambda: Model("qwen3").add_beside("scale", *QKV, "attn_output", "ffn_gate", "ffn_up", "ffn_down"),
    "fused qkv": lambda: Model("phi3", fused=True).add_beside("bias", "attn_qkv"),
    "fused qkv with separate biases": fused_with_separate_biases,
    "partial rotation": lambda: Model("phi3").set({"rope.dimension_count": 24}),
    "phi3 window": lambda: Model("phi3").set({"attention.sliding_window": 4}),
    "soft cap": lambda: Model("gemma3").set({"final_logit_softcapping": 2.0}),
    "default window pattern": lambda: Model("gemma3", layers=7).set({"attention.sliding_window_pattern": None}),
    "window flags": lambda: Model("gemma3").set({"attention.sliding_window_pattern": [0, 1]}),
    "no window": lambda: Model("gemma3").set({"attention.sliding_window": None}),
}
ROPE_VARIANTS = {
    "rope_freqs": lambda: Model("llama").add("rope_freqs.weight", 16),
    "linear": lambda: Model("gemma3").set({"rope.scaling.type": "linear", "rope.scaling.factor": 8.0}),
    "old linear key": lambda: Model("llama").set({"rope.scale_linear": 2.0}),
    "none": lambda: Model("llama").set({"rope.scaling.type": "none", "rope.scaling.factor": 8.0}),
    "yarn": lambda: Model("qwen3").set(YARN),
    "yarn with windows": lambda: Model("gemma3").set(YARN | {"rope.freq_base_swa": 5e4}),
    "longrope": long_rope,
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_matches_llama_cpp(write, variant, mode):
    path, tokens = write(VARIANTS[variant]()), tiny.tokens(24)
    session = ov_frontend.load(path, mode=mode, n_ctx=24, prefill_chunk=13, exact=True)
    assert tiny.error(stepwise(session, tokens, 20), Llama(path).logits(tokens)) < TOLERANCE


@pytest.mark.parametrize("name", ["ffn_gate_up_exps", "ffn_up_gate_exps"])
def test_ik_llamas_merged_tensors_equal_split_ones(write, name):
    merged = Model("qwen3moe").merge("attn_qk", "attn_q", "attn_k").merge(name, "ffn_gate_exps", "ffn_up_exps")
    tokens, session = tiny.tokens(12), ov_frontend.load(write(merged), exact=True)
    assert tiny.error(stepwise(session, tokens, 9), Llama(write(Model("qwen3moe"))).logits(tokens)) < TOLERANCE


def test_three_rope_sections_stand_for_four(write):
    three, four = (write(Model("qwen35").set({"rope.dimension_sections": s})) for s in ([6, 5, 5], [6, 5, 5, 0]))
    tokens = tiny.tokens(12)
    assert tiny.error(ov_frontend.load(three, exact=True).eval(tokens, True), Llama(four).logits(tokens)) < TOLERANCE


@pytest.mark.parametrize("architecture", ["qwen3moe", "qwen3next"])
@pytest.mark.parametrize("type", ["F32", "Q4_0", "Q8_0"])
def test_the_npus_forms_of_experts_and_delta_nets(write, architecture, type):
    model, tokens = Model(architecture), tiny.tokens(90)
    reference = Llama(write(model)).logits(tokens)
    path = write(model if type == "F32" else model.quantise(type))
    session = ov_frontend.load(exported(path, "--device", "NPU", "-c", 128, "-ub", 48))
    # Rounding may change a token's choice of experts, so the typical row counts and not the worst.
    ours, theirs = (
        np.median(((x - reference) ** 2).mean(-1)) for x in (stepwise(session, tokens, 85), Llama(path).logits(tokens))
    )
    assert ours < 1.5 * theirs + 1e-4


def test_the_largest_gemma_scales_its_scores_by_width(write):
    path, tokens = write(Model("gemma3", layers=62, width=32, heads=2, kv_heads=1, ff=32)), tiny.tokens(6)
    assert tiny.error(ov_frontend.load(path, exact=True).eval(tokens, True), Llama(path).logits(tokens)) < 1e-3


@pytest.mark.parametrize("mode", ["stateful", "static"])
@pytest.mark.parametrize(("variant", "n_ctx"), [*((name, 500) for name in ROPE_VARIANTS), ("longrope", 256)])
def test_rope_scaling_at_late_positions(write, variant, n_ctx, mode):
    path, tokens = write(ROPE_VARIANTS[variant]()), tiny.tokens(n_ctx)
    session = ov_frontend.load(path, mode=mode, n_ctx=n_ctx, exact=True)
    assert tiny.error(stepwise(session, tokens, n_ctx - 2), Llama(path).logits(tokens)) < TOLERANCE


@pytest.mark.parametrize("mode", MODES)
def test_keys_and_values_of_different_sizes(write, mode):
    """llama.cpp refuses this for Llama, so it gets values that are padded with zeros."""
    narrow, padded, tokens = Model("llama", value_head=16), Model("llama"), tiny.tokens(12)
    for name, values in narrow.tensors.items():
        if "attn_v" in name:
            values = np.pad(values.reshape(2, 16, 128), [(0, 0), (0, 16), (0, 0)]).reshape(64, 128)
        elif "attn_output" in name:
            values = np.pad(values.reshape(128, 4, 16), [(0, 0), (0, 0), (0, 16)]).reshape(128, 128)
        padded.tensors[name] = values
    session = ov_frontend.load(write(narrow), mode=mode, n_ctx=32, exact=True)
    assert tiny.error(stepwise(session, tokens, 9), Llama(write(padded)).logits(tokens)) < TOLERANCE


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("architecture", ["gemma3", "qwen35moe"])
def test_every_prompt_length_across_chunks_and_windows(write, mode, architecture):
    path, tokens = write(Model(architecture)), tiny.tokens(64)
    expected = Llama(path).logits(tokens)
    session = ov_frontend.load(path, mode=mode, n_ctx=64, prefill_chunk=4, exact=True)
    for length in range(1, 65):
        end = min(64, length + 3)
        assert tiny.error(stepwise(session, tokens[:end], length), expected[:end]) < TOLERANCE, length
        session.reset()
        assert tiny.error(session.eval(tokens[:length]), expected[length - 1 : length]) < TOLERANCE, length


@pytest.mark.parametrize("exact", [True, False])
def test_batches_that_are_split_or_padded(write, exact):
    path, tokens = write(Model("gemma3")), tiny.tokens(100)
    expected = Llama(path).logits(tokens)
    session = ov_frontend.load(path, n_ctx=100, exact=exact)
    for length in range(1, 100):
        session.reset()
        logits = [session.eval(part, all_logits=True) for part in (tokens[:length], tokens[length:])]
        assert tiny.error(np.concatenate(logits), expected) < (TOLERANCE if exact else 1e-4), length


@pytest.mark.parametrize("mode", MODES)
def test_the_context_limit_is_an_error_that_loses_nothing(write, mode):
    path, tokens = write(Model("llama")), tiny.tokens(33)
    expected = Llama(path).logits(tokens)
    session = ov_frontend.load(path, mode=mode, n_ctx=32, exact=True)
    with pytest.raises(FrontendError, match="33 tokens do not fit the context of 32"):
        session.eval(tokens)
    assert tiny.error(session.eval(tokens[:31]), expected[30:31]) < TOLERANCE
    with pytest.raises(FrontendError, match="33 tokens do not fit"):
        session.eval(tokens[31:])
    assert tiny.error(session.eval(tokens[31:32]), expected[31:32]) < TOLERANCE


def test_a_huge_declared_context_starts_small(write):
    path = write(Model("llama").set({"context_length": 131072}))
    assert ov_frontend.load(path).n_ctx == 4096
    assert ov_frontend.load(path, mode="static").n_ctx == 1024


@pytest.mark.parametrize("tokens", [[], [96], [-1], [1.5], [[1, 2]], "text"])
def test_bad_token_ids_are_refused(write, tokens):
    with pytest.raises(FrontendError, match="token id"):
        ov_frontend.load(write(Model("llama", layers=1))).eval(tokens)


@pytest.mark.parametrize("mode", MODES)
def test_nan_logits_are_an_error_that_does_not_linger(write, mode):
    model, tokens = Model("llama"), [1, 2, 3, 4, 5]
    model.tensors["token_embd.weight"][90] = np.nan
    path = write(model)
    session = ov_frontend.load(path, mode=mode, n_ctx=32, exact=True)
    with pytest.raises(FrontendError, match="NaN"):
        session.eval([1, 90] * 6)
    assert tiny.error(session.eval(tokens, all_logits=True), Llama(path).logits(tokens)) < TOLERANCE

"""Each translator against libggml, from one table."""

import numpy as np
import pytest

import ggml_reference
from harness import evaluate, lower_alone
from ov_frontend import FrontendError
from ov_frontend.cgraph import Graph, Op, ops
from ov_frontend.cgraph.tensor import VIEW_OPS

VALUES = {}
_random = np.random.default_rng(0)


def given(values, type="F32"):
    values = np.asarray(values)
    tensor = ops.input_("", type, values.shape[::-1])
    VALUES[tensor] = values
    return tensor


def x(*ne):
    return given(_random.standard_normal(ne[::-1], np.float32))


def weight(*ne):
    return ops.weight("", "F32", ne, 1 + _random.random(ne[::-1], np.float32))


def mask():
    return given(np.where(np.tri(5, 7, 2), 0, -np.inf), "F16")


def rope(mode, n_dims=32, factors=None, **attrs):
    positions = given(_random.integers(3000, size=20) if "sections" in attrs else [0, 1, 77, 900, 3000], "I32")
    return ops.rope(x(32, 3, 5), positions, factors, mode=mode, n_dims=n_dims, freq_base=1e4, **attrs)


def attention(heads, kv_heads, value_size=16, is_masked=True, **attrs):
    q, k, v = x(16, 5, heads), x(16, 7, kv_heads), x(value_size, 7, kv_heads)
    return ops.flash_attn_ext(q, k, v, mask() if is_masked else None, scale=0.3, **attrs)


def experts(n_experts, n_tokens, n_rows):
    ids = given([_random.permutation(n_experts)[:2] for _ in range(n_tokens)], "I32")
    return ops.mul_mat_id(weight(8, 6, n_experts), x(8, n_rows, n_tokens), ids)


def delta_net(n_tokens, key_heads=4, decays=1, n_sequences=1, n_snapshots=1, alike=False):
    def unit_rows(n_heads):
        rows = _random.standard_normal((n_sequences, n_tokens, n_heads, 8)) + 20 * alike
        return given(rows / np.linalg.norm(rows, axis=-1, keepdims=True))

    log_decay, beta = (_random.random((n_sequences, n_tokens, 4, width)) for width in (decays, 1))
    gates = given(-log_decay * (not alike)), given(np.maximum(beta, alike))
    operands = unit_rows(key_heads), unit_rows(key_heads), unit_rows(4), *gates, x(8, 8, 4, n_sequences)
    return ops.gated_delta_net(*operands, n_snapshots)


CASES = {
    "div": ops.div(x(8, 3), weight(8)),
    "clamp": ops.clamp(x(8, 3), -0.5, 0.2),
    "clamp from below": ops.clamp(x(8, 3), 0.1, np.inf),
    "fill": ops.fill(x(8, 3), 2.5),
    "sum_rows": ops.sum_rows(x(8, 3, 2)),
    "top_k": ops.top_k(x(8, 3), 1),
    **{f"concat along {dim}": ops.concat(x(4, 3, 2), x(4, 3, 2), dim) for dim in range(4)},
    "concat a transpose": ops.concat(x(3, 4), ops.transpose(x(4, 5)), 0),
    "repeat": ops.repeat(x(4, 1, 2), 8, 3, 2, 2),
    "experts for one token": experts(5, 1, 1),
    "experts for many tokens": experts(5, 37, 1),
    "experts with their own rows": experts(5, 37, 2),
    "experts that are all chosen": experts(2, 9, 1),
    "ssm_conv": ops.ssm_conv(x(9, 6), weight(4, 6)),
    "ssm_conv of two sequences": ops.ssm_conv(x(4, 6, 2), weight(4, 6)),
    "delta net of one token": delta_net(1),
    "delta net of several chunks": delta_net(75, key_heads=2),
    "delta net of keys that are alike": delta_net(64, alike=True),
    "delta net with a decay for each channel": delta_net(37, decays=8),
    "delta net with snapshots": delta_net(6, n_sequences=2, n_snapshots=3),
    "rope in sections": rope("MROPE", sections=(5, 4, 4, 3)),
    "interleaved rope in sections": rope("IMROPE", 24, sections=(4, 3, 3, 0)),
    "add": ops.add(x(8, 3, 2), x(8, 3, 2)),
    "add a row": ops.add(x(8, 3, 2), weight(8)),
    "mul by a column": ops.mul(x(8, 3, 2, 2), x(1, 3)),
    "mul repeats": ops.mul(x(8, 6, 2), x(4, 2)),
    "scale": ops.scale(x(8, 3), 0.5, 2.0),
    "scale in place": ops.in_place(ops.scale(x(8, 3), 0.5)),
    **{f: ops.unary(f, x(8, 3)) for f in ("GELU", "RELU", "SIGMOID", "SILU", "SOFTPLUS", "TANH")},
    **{f: ops.glu(f, x(8, 3), x(8, 3)) for f in ("GEGLU", "REGLU", "SWIGLU")},
    "glu of halves": ops.glu("SWIGLU", x(8, 3)),
    "glu of swapped halves": ops.glu("SWIGLU", x(8, 3), swapped=True),
    "rms_norm": ops.rms_norm(x(16, 3, 2), 0.1),
    "mul_mat": ops.mul_mat(weight(8, 6), x(8, 3)),
    "mul_mat by a vector": ops.mul_mat(weight(8, 6), x(8)),
    "mul_mat of one row": ops.mul_mat(weight(8), x(8, 3)),
    "mul_mat of grouped heads": ops.mul_mat(x(8, 6, 2), x(8, 3, 4)),
    "mul_mat of a batch": ops.mul_mat(x(8, 6, 2), x(8, 3, 2, 3)),
    "mul_mat of grouped batches": ops.mul_mat(x(8, 6, 2, 2), x(8, 3, 4, 4)),
    "get_rows of a weight": ops.get_rows(weight(8, 6), given([5, 0, 5], "I32")),
    "get_rows": ops.get_rows(x(8, 6), given([4, 1], "I32")),
    "get_rows of one row": ops.get_rows(x(8), given([0, 0], "I32")),
    "get_rows of each matrix": ops.get_rows(x(8, 6, 2), given([[4, 1, 0], [2, 2, 5]], "I32")),
    "set_rows": ops.set_rows(x(8, 6), x(8, 2), given([4, 1], "I64")),
    "cont": ops.cont(ops.permute(x(4, 3, 2), 1, 2, 0, 3), 6, 4),
    "cpy": ops.cpy(ops.transpose(x(4, 3)), x(6, 2)),
    "soft_max": ops.soft_max(x(7, 5, 2), scale=0.5),
    "soft_max with a mask": ops.soft_max(x(7, 5, 2), mask(), scale=0.5),
    "rope of neighbours": rope("NORMAL"),
    "rope of halves": rope("NEOX"),
    "partial rope of neighbours": rope("NORMAL", 16),
    "partial rope of halves": rope("NEOX", 16),
    "linear rope": rope("NEOX", freq_scale=0.25),
    "rope with factors": rope("NORMAL", factors=weight(16), attn_factor=1.2),
    "yarn": rope("NEOX", freq_scale=0.25, ext_factor=1.0, n_ctx_orig=512),
    "attention": attention(2, 2),
    "attention without a mask": attention(2, 2, is_masked=False),
    "grouped attention": attention(6, 2),
    "attention with one kv head": attention(3, 1),
    "attention with smaller values": attention(4, 2, value_size=8),
    "capped attention": attention(4, 2, logit_softcap=1.5),
}


@pytest.mark.parametrize(
    ("case", "device"), [(c, "CPU") for c in CASES] + [(c, "NPU") for c in CASES if "attention" in c or "experts" in c]
)
def test_op_matches_ggml(case, device):
    graph = Graph.build(CASES[case])
    expected, actual = ggml_reference.evaluate(graph, VALUES), evaluate(graph, VALUES, device=device)
    # ggml looks GELU up in an f16 table, and accumulates rounding errors in late angles.
    tolerance = 4e-3 if "GE" in case or CASES[case].op == Op.ROPE else 1e-5
    assert (1,) * (4 - actual.ndim) + actual.shape == expected.shape
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=tolerance)


@pytest.mark.parametrize(
    "case", [name for name, node in CASES.items() if node.op == Op.ROPE and "sections" not in name]
)
def test_ik_llamas_cached_rope_matches_ggmls_plain_one(case):
    plain = CASES[case]
    x, positions, factors = (*plain.src, None)[:3]
    cached = ops.rope_fast(x, ops.rope_cache(positions, factors, 32, **plain.attrs))
    expected = ggml_reference.evaluate(Graph.build(plain), VALUES)
    np.testing.assert_allclose(evaluate(Graph.build(cached), VALUES), expected, atol=4e-3)


def test_the_table_covers_every_op():
    assert {case.op for case in CASES.values()} == set(Op) - VIEW_OPS - {Op.NONE, Op.ROPE_CACHE, Op.ROPE_FAST}


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (ops.unary("XIELU", x(4)), "XIELU"),
        (rope("SPIRAL"), "SPIRAL"),
        (rope("NEOX", twist=4), "twist"),
        (ops._new(Op.SOFT_MAX, [4], x(4), scale=1.0, max_bias=8.0), "max_bias"),
    ],
)
def test_what_a_translator_would_ignore_is_refused(node, cause):
    with pytest.raises(FrontendError, match=cause):
        lower_alone(Graph.build(node))

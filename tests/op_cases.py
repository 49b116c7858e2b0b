"""The op table: calls of libggml's constructors, without their context. `T` and `KV` are also tested as dynamic."""

from dataclasses import replace

import numpy as np
from gguf import GGMLQuantizationType

from op_runner import Call, Case, Layout, Leaf
from ov_frontend.cgraph import N_KV as KV
from ov_frontend.cgraph import N_TOKENS as T

DENSE, GAPS, STRIDED, PERMUTED, TRANSPOSED = Layout
F32, I32 = int(GGMLQuantizationType.F32), int(GGMLQuantizationType.I32)
NORMAL, NEOX, MROPE, VISION, IMROPE = 0, 2, 8, 24, 40
MAX, AVG = 0, 1
ALIGN_CORNERS, ANTIALIAS = 1 << 8, 1 << 9
COARSE = 4e-3  # ggml looks GELU up in an f16 table, and accumulates rounding errors in late angles


class _Constructors:
    def __getattr__(self, name):
        return lambda *arguments: Call(name, arguments)


g = _Constructors()


def x(*ne, type="F32"):
    return Leaf(ne, lambda random, shape, _: random.standard_normal(shape), type)


def between(low, high, *ne):
    return Leaf(ne, lambda random, shape, _: random.uniform(low, high, shape))


def weight(*ne):
    return replace(between(1, 2, *ne), is_input=False, accepts=DENSE)


def steps(*ne):
    """Multiples of a half, which meet the ties and the edges of rounding."""
    return Leaf(
        ne, lambda random, shape, _: random.permutation(np.arange(np.prod(shape)) % 19).reshape(shape) / 2 - 4.5
    )


def ints(low, high, *ne):
    """Without `high`, they go a little beyond the cache rows."""
    return Leaf(ne, lambda random, shape, n_kv: random.integers(low, high or n_kv + 2, shape), "I32")


def distinct(high, *ne, type="I32"):
    def draw(random, shape, n_kv):
        return random.random((*shape[:-1], high or n_kv)).argsort()[..., : shape[-1]]

    return Leaf(ne, draw, type)


def mask(*ne, type="F16", hidden=-np.inf):
    def draw(random, shape, _):
        is_visible = (random.random(shape) < 0.6) | (np.arange(shape[-1]) == 0)
        return np.where(is_visible, -random.integers(4, size=shape), hidden)

    return Leaf(ne, draw, type, accepts=DENSE)


def only(layout, leaf):
    return replace(leaf, accepts=layout)


def dense(leaf):
    return only(DENSE, leaf)


def rope(mode, n_dims=32, factors=None, sections=None, is_back=False, n_batches=1, **scaling):
    defaults = {"base": 1e4, "freq_scale": 1.0, "ext_factor": 0.0, "attn_factor": 1.0, "fast": 32.0, "slow": 1.0}
    positions = dense(ints(0, 3000, T * 4 if sections else T))
    arguments = n_dims, *([np.int32(sections)] if sections else []), mode, 512, *(defaults | scaling).values()
    name = ("rope_multi" if sections else "rope_ext") + "_back" * is_back
    return Call(name, (x(32, 3, T, n_batches), positions, factors, *arguments))


def attention(heads, kv_heads, value_size=16, masks=(KV, T), max_bias=0.0, softcap=0.0, n_batches=1):
    q, k, v = (x(*ne, n_batches) for ne in ((16, T, heads), (16, KV, kv_heads), (value_size, KV, kv_heads)))
    return g.flash_attn_ext(q, k, v, masks and mask(*masks), 0.3, max_bias, softcap)


def attention_to_rows(n_sequences):
    def draw(random, shape, _):
        return np.where(np.arange(shape[-1]) % 3 == 2, -1, random.integers(11, size=shape))

    rows = Leaf((KV, n_sequences), draw, "I32", accepts=DENSE)
    operands = x(16, T, 4, n_sequences), x(16, 11, 2), x(8, 11, 2), mask(KV, T, 1, n_sequences), rows
    return g.flash_attn_ext_rows(*operands, 0.3, 0.0, 0.0)


def experts(n_experts, n_tokens, n_rows, ids=None):
    ids = ids or distinct(n_experts, 2, n_tokens)
    return g.mul_mat_id(weight(8, 6, n_experts), x(8, n_rows, n_tokens), ids)


def delta_net(n_tokens, key_heads=4, decays=1, n_sequences=1, n_snapshots=1, alike=False):
    def draw(random, shape, _):
        rows = random.standard_normal(shape) + 20 * alike
        return rows / np.linalg.norm(rows, axis=-1, keepdims=True)

    q, k, v = (Leaf((8, n_heads, n_tokens, n_sequences), draw) for n_heads in (key_heads, key_heads, 4))
    log_decay, beta = (
        between(alike - 1, 0, decays, 4, n_tokens, n_sequences),
        between(alike, 1, 1, 4, n_tokens, n_sequences),
    )
    return g.gated_delta_net(q, k, v, *map(dense, (log_decay, beta, x(8, 8, 4, n_sequences))), n_snapshots)


def mamba(version, n_tokens, n_groups=1, n_sequences=1, n_slots=1, n_snapshots=1, head_size=3):
    """Rows of `x`, `B` and `C` must be adjacent within a token, so each is a part of a wider row, as in a model."""

    def narrowed(size, count):
        row, ne = 4 * (size * count + 2), (size, count, n_tokens, n_sequences)
        return g.view_4d(x(size * count + 2, n_tokens, n_sequences), *ne, 4 * size, row, row * n_tokens, 4)

    a = replace(between(-2, 0, 8 if version == 1 else 1, 4), is_input=False)
    inputs = narrowed(head_size, 4), x(4, n_tokens, n_sequences), a, narrowed(8, n_groups), narrowed(8, n_groups)
    return g.ssm_scan(x(8, head_size, 4, n_slots), *inputs, distinct(n_slots, n_sequences), n_snapshots)


def rwkv(n_tokens, n_sequences):
    """ggml's vector code needs heads of 64."""
    rows, decay = between(-0.3, 0.3, 64, 2, n_tokens), between(-0.2, 1, 64, 2, n_tokens)
    state = x(64 * 64 * 2, n_sequences)
    return {
        "gated_linear_attn": g.gated_linear_attn(rows, rows, rows, decay, state, 0.4),
        "rwkv_wkv6": g.rwkv_wkv6(rows, rows, rows, weight(64, 2), decay, state),
        "rwkv_wkv7": g.rwkv_wkv7(rows, decay, rows, rows, rows, rows, state),
    }


def top_k_mask(has_scores, has_blocks, has_extra, masks=(KV, T)):
    scores = replace(mask(6, T, type="F32"), accepts=TRANSPOSED) if has_scores else None
    blocks = replace(ints(-1, 9, 2, 6), is_input=False) if has_blocks else None
    extra = ints(-1, None, 2, T) if has_extra else None
    return g.top_k_mask(only(STRIDED, mask(*masks)), ints(-1, 9, 4, T), scores, blocks, extra)


def cases(calls, accepts=DENSE, **options):
    return {name: Case(call, accepts, **options) for name, call in calls.items()}


_EXACT_UNARY = (
    *("abs", "ceil", "elu", "exp", "expm1", "floor", "hardsigmoid", "hardswish", "neg", "relu", "round", "sgn"),
    *("sigmoid", "softplus", "step", "tanh", "trunc"),
)
_GLU = ("geglu", "geglu_erf", "geglu_quick", "reglu", "swiglu")
_SECOND_OPERANDS = {"": (8, 6, T), " a row": (8,), " a column": (1, 6), " a number": (1,), " repeats": (4, 2)}

ELEMENTWISE = {
    **cases(
        {
            f + name: Call(f, (x(8, 6, T), between(1, 2, *ne)))
            for f in ("add", "sub", "mul", "div")
            for name, ne in _SECOND_OPERANDS.items()
            if f == "add" or name in ("", " repeats")
        },
        PERMUTED,
    ),
    **cases(
        {"mul of four axes": g.mul(x(8, 3, 2, 4), x(1, 3, 1, 2)), "add a weight": g.add(x(8, T), weight(8))}, PERMUTED
    ),
    **cases({f: Call(f, (steps(8, 3, T),)) for f in (*_EXACT_UNARY, "sqr", "sin", "cos")}, PERMUTED),
    **cases({f: Call(f, (between(0.1, 9, 8, 3, T),)) for f in ("sqrt", "log")}, PERMUTED),
    **cases({f: Call(f, (x(8, 3, T),)) for f in ("gelu", "gelu_quick")}, PERMUTED, tolerance=COARSE),
    **cases({f: Call(f, (x(8, 3, T),)) for f in ("gelu_erf", "silu")}, PERMUTED),
    "xielu": Case(g.xielu(x(8, 3, T), 0.8, 0.3, 0.5, -0.2), GAPS),
    "leaky_relu": Case(g.leaky_relu(x(8, 3, T), 0.2, False), GAPS),
    **cases({f: Call(f"{f}_split", (x(8, T), x(8, T))) for f in _GLU}, GAPS, tolerance=COARSE),
    **cases(
        {
            "glu of halves": g.swiglu(x(8, T)),
            "glu of swapped halves": g.swiglu_swapped(x(8, T)),
            "swiglu_oai": g.swiglu_oai(x(8, T), x(8, T), 1.3, 0.7),
            "swiglu_oai of halves": g.swiglu_oai(x(8, T), None, 1.3, 0.7),
            "swiglu_clamp": g.swiglu_clamp(x(8, T), x(8, T), 0.7),
            "clamp": g.clamp(x(8, T), -0.5, 0.2),
            "clamp from below": g.clamp(x(8, T), 0.1, np.inf),
        },
        GAPS,
    ),
    "scale": Case(g.scale_bias(x(8, 3, T), 0.5, 2.0), PERMUTED),
    "scale in place": Case(g.scale_inplace(x(8, T), 0.5), GAPS),
    "sleep": Case(g.sleep(x(8, T), 1), TRANSPOSED),
    "fill": Case(g.fill(x(8, T), 2.5)),
    "fill a mask": Case(g.fill(mask(KV, T), -np.inf)),
    "arange": Case(g.arange(2.0, 7.2, 0.5)),
    **cases({f"timestep_embedding of {n}": g.timestep_embedding(between(0, 9, 3), n, 100) for n in (8, 7)}),
}

REDUCTIONS = {
    **cases({f: Call(f, (x(16, 3, T), 0.1)) for f in ("norm", "l2_norm")}, TRANSPOSED),
    "l2_norm of short rows": Case(g.l2_norm(x(16, T), 4.0)),
    "rms_norm": Case(g.rms_norm(x(16, 3, T), 0.1), PERMUTED),
    **cases({f"group_norm in {n}": g.group_norm(x(4, 3, 8, 2), n, 0.1) for n in (2, 3)}, PERMUTED),
    "sum": Case(g.sum(x(8, 3, 2)), PERMUTED),
    **cases({f: Call(f, (x(KV, 3, T),)) for f in ("sum_rows", "mean", "cumsum")}, PERMUTED),
    "count_equal": Case(g.count_equal(ints(0, 2, 8, 3), ints(0, 2, 8, 3)), STRIDED),
    **cases(
        {
            "argmax": g.argmax(x(KV, T)),
            "argmax of ties": g.argmax(steps(40, 3)),
            "argsort upwards": g.argsort(x(KV, 3, T), 0),
            "argsort downwards": g.argsort(x(40, T), 1),
            "argsort_top_k": g.argsort_top_k(x(8, T), 3),
            "top_k of one": g.top_k(x(8, T), 1),
            "top_k": g.top_k(x(KV, T), 3),
        },
        GAPS,
    ),
}

ARRANGEMENTS = {
    **cases({f"concat along {dim}": g.concat(x(4, 3, T), x(4, 3, T), dim) for dim in range(3)}, TRANSPOSED),
    "concat along 3": Case(g.concat(x(4, 3, 2), x(4, 3, 2), 3), TRANSPOSED),
    "concat a transpose": Case(g.concat(x(3, 4), g.transpose(x(4, T)), 0)),
    "repeat": Case(g.repeat_4d(x(4, 1, 2), 8, 3, 2, 2), PERMUTED),
    "repeat for each stream": Case(g.repeat_4d(x(4, 1, T), 4, 3, T, 1), PERMUTED),
    "repeat for each token": Case(
        g.concat(x(4, T), g.repeat_4d(x(4, 2), 4, T * 2, 1, 1), 1), PERMUTED, is_batchable=False
    ),
    **cases(
        {
            "cont": g.cont_2d(x(4, 3, T), 6, T * 2),
            "dup": g.dup(x(4, 3, T)),
            "cpy": g.cpy(x(4, 3), x(6, 2)),
            "cast to integers": g.cast(steps(8, 3), I32),
            "cast from integers": g.cast(ints(-9, 9, 8, 3), F32),
            "pad": g.pad_ext(x(4, 3, 2, 2), 1, 2, 0, 1, 2, 0, 0, 1),
            "pad tokens": g.pad_ext(x(4, T), 0, 3, 1, 0, 0, 0, 0, 0),
            "pad that cuts": g.pad_ext(x(4, 3), -1, 2, 0, -1, 0, 0, 0, 0),
            "pad in a circle": g.pad_ext_circular(x(4, 3, 2), 1, 2, 3, 1, 0, 1, 0, 0),
        },
        TRANSPOSED,
    ),
    "pad_reflect_1d": Case(g.pad_reflect_1d(x(5, 3, 2), 3, 1)),
    "roll": Case(g.roll(x(5, 4, 3, 2), 2, -1, 1, 1), PERMUTED),
    **cases(
        {
            f + name: Call(f, (dense(x(6, 5, 4, 2)), x(*ne), *places))
            for f in ("acc", "set", "acc_inplace", "set_inplace")
            for name, ne, places in [("", (3, 2, 2, 2), (24, 240, 480, 28)), (" a row", (7,), (24, 120, 480, 8))]
        },
        PERMUTED,
    ),
    "acc of rows that overlap": Case(g.acc_inplace(x(12), x(4, 3), 8, 48, 48, 4)),
    **cases({f"tri {part}": g.tri(x(4, 4, 2), part) for part in range(4)}),
    "diag": Case(g.diag(x(4, 1, 2))),
    "diag of a vector": Case(g.diag(x(4))),
    "solve_tri": Case(g.solve_tri(between(1, 2, 6, 6, 2), x(3, 6, 2), True, True, False), tolerance=1e-4),
}

MATRICES = {
    **cases(
        {
            "mul_mat": g.mul_mat(weight(8, 6), x(8, T)),
            "mul_mat by a vector": g.mul_mat(weight(8, 6), x(8)),
            "mul_mat of one row": g.mul_mat(weight(8), x(8, T)),
            "mul_mat of grouped heads": g.mul_mat(x(8, KV, 2), x(8, T, 4)),
            "mul_mat of a batch": g.mul_mat(x(8, 6, 2), x(8, 3, 2, 3)),
            "mul_mat of grouped batches": g.mul_mat(x(8, 6, 2, 2), x(8, 3, 4, 4)),
            "mul_mat with the Hadamard hint": g.mul_mat(weight(16, 16), x(16, 3, T)).then("mul_mat_set_hint", 1),
            "out_prod": g.out_prod(x(4, 5), x(3, 5)),
            "out_prod of groups": g.out_prod(x(4, 5, 2), x(3, 5, 4, 2)),
            "get_rows of a weight": g.get_rows(weight(8, 6), ints(0, 6, T)),
            "get_rows": g.get_rows(x(8, 6), ints(0, 6, T)),
            "get_rows of one row": g.get_rows(x(8), ints(0, 1, 2)),
            "get_rows of integers": g.get_rows(ints(0, 99, 3, 6), ints(0, 6, T)),
            "get_rows of each matrix": g.get_rows(x(8, 6, T), ints(0, 6, 3, T)),
            "get_rows of each batch": g.get_rows(x(8, 6, 2, 3), ints(0, 6, 4, 2, 3)),
            "set_rows": g.set_rows(x(8, KV), x(8, T), distinct(None, T, type="I64")),
            "set_rows of all matrices": g.set_rows(x(8, 6, 2, 3), x(8, 4, 2, 3), distinct(6, 4)),
            "set_rows of each matrix": g.set_rows(x(1, KV, T), x(1, 3, T), distinct(None, 3, T)),
            "set_rows of one row in each matrix": g.set_rows(x(4, 6, T), x(4, 1, T), distinct(6, 1, T)),
            "set_rows of each batch": g.set_rows(x(8, 6, 2, 3), x(8, 4, 2, 3), distinct(6, 4, 1, 3)),
            "set_rows that repeat": g.set_rows(x(8, 6, 4, 4), x(8, 3, 4, 4), distinct(6, 3, 2, 2)),
            "add_id": g.add_id(x(8, 2, T), weight(8, 5), ints(-1, 5, 2, T)),
        },
        PERMUTED,
    ),
    **cases(
        {
            "experts": experts(5, T, 1),
            "experts for one token": experts(5, 1, 1),
            "experts for many tokens": experts(5, 37, 1),
            "experts with their own rows": experts(5, 37, 2),
            "experts that are all chosen": experts(2, 9, 1),
            "experts that are skipped": experts(5, 37, 1, ints(-1, 5, 1, 37)),
            "experts that take turns at rows": experts(5, 9, 2, distinct(5, 4, 9)),
            "experts that take turns at one token's rows": experts(5, 1, 2, distinct(5, 4, 1)),
        },
        PERMUTED,
    ),
}

ROTATIONS = cases(
    {
        "rope of neighbours": rope(NORMAL),
        "rope of halves": rope(NEOX),
        "partial rope of neighbours": rope(NORMAL, 16),
        "partial rope of halves": rope(NEOX, 16),
        "linear rope": rope(NEOX, freq_scale=0.25),
        "rope with factors": rope(NORMAL, factors=weight(16), attn_factor=1.2),
        "yarn": rope(NEOX, freq_scale=0.25, ext_factor=1.0),
        "yarn with an exact ramp": rope(NEOX, freq_scale=0.25, ext_factor=1.0).then("rope_set_truncate", False),
        "rope of a batch": rope(NEOX, n_batches=2),
        "rope in the middle": rope(NEOX, 16).then("rope_set_offset", 6),
        "rope at the end": rope(NORMAL, 8).then("rope_set_offset", 24),
        "rope in sections": rope(MROPE, sections=(5, 4, 4, 3)),
        "interleaved rope in sections": rope(IMROPE, 24, sections=(4, 3, 3, 0)),
        "vision rope": rope(VISION, 16, sections=(8, 8, 8, 8)),
        "vision rope with an empty section": rope(VISION, 16, sections=(3, 0, 2, 2)),
        "rope_back": rope(NORMAL, 8, is_back=True, freq_scale=0.25, ext_factor=1.0).then("rope_set_offset", 24),
        "rope_back in sections": rope(MROPE, sections=(5, 4, 4, 3), is_back=True),
    },
    PERMUTED,
    tolerance=COARSE,
)

ATTENTION = {
    **cases(
        {
            "soft_max": g.soft_max_ext(x(KV, T, 2), None, 0.5, 0.0),
            "soft_max with a mask": g.soft_max_ext(x(KV, T, 2), mask(KV, T), 0.5, 0.0),
            "soft_max with a taller mask": g.soft_max_ext(x(7, 1), mask(7, 4, type="F32"), 0.5, 0.0),
            "soft_max with masks that repeat": g.soft_max_ext(x(7, 5, 4, 4), mask(7, 5, 2, 2), 0.5, 0.0),
            "soft_max with ALiBi": g.soft_max_ext(x(KV, T, 6), mask(KV, T), 0.5, 8.0),
            "soft_max with sinks": g.soft_max_ext(x(KV, T, 3), mask(KV, T), 0.5, 0.0).then(
                "soft_max_add_sinks", weight(3)
            ),
            "soft_max with only sinks": g.soft_max(x(KV, T)).then("soft_max_add_sinks", weight(1)),
        }
    ),
    **cases(
        {
            "attention": attention(2, 2),
            "attention without a mask": attention(2, 2, masks=None),
            "grouped attention": attention(6, 2),
            "attention with one kv head": attention(3, 1),
            "attention with smaller values": attention(4, 2, value_size=8),
            "attention with a mask for each head": attention(4, 2, masks=(KV, T, 4)),
            "attention with masks that repeat": attention(4, 2, masks=(KV, T, 2, 2), n_batches=4),
            "capped attention": attention(4, 2, softcap=1.5),
            "attention with ALiBi": attention(6, 2, max_bias=8.0),
            "attention with sinks": attention(4, 2).then("flash_attn_ext_add_sinks", weight(4)),
            "attention with only sinks": attention(4, 2, masks=None).then("flash_attn_ext_add_sinks", weight(4)),
            "attention with every option": attention(6, 2, max_bias=4.0, softcap=1.5).then(
                "flash_attn_ext_add_sinks", weight(6)
            ),
            "attention with hints": attention(2, 2).then("prec_set_acc", 10).then("flash_attn_ext_set_n_kv_max", 99),
            "lightning_indexer": g.lightning_indexer(x(8, 3, T), x(8, 1, KV), x(3, T), mask(KV, T)),
            "lightning_indexer of streams": g.lightning_indexer(
                x(8, 3, 5, 4), x(8, 1, 7, 4), x(3, 5, 1, 4), mask(7, 5, 1, 2)
            ),
        },
        PERMUTED,
    ),
    **cases({f"attention to the rows of {n}": attention_to_rows(n) for n in (1, 3)}, PERMUTED, is_batchable=False),
    **cases(
        {
            "top_k_mask": top_k_mask(False, False, False),
            "top_k_mask with scores": top_k_mask(True, False, False),
            "top_k_mask with blocks": top_k_mask(False, True, False),
            "top_k_mask with extra cells": top_k_mask(False, False, True),
            "top_k_mask with everything": top_k_mask(True, True, True, masks=(KV,)),
            "top_k_mask that repeats": g.top_k_mask(
                mask(7, 2, 1, 2, type="F32"), ints(0, 7, 3, 4, 3, 2), None, None, None
            ),
            "dsv4_hc_comb": g.dsv4_hc_comb(x(24, T), weight(3), weight(24), 0.05, 3),
            "dsv4_hc_pre": g.dsv4_hc_pre(x(8, 4, T), x(4, T)),
            "gated dsv4_hc_pre": g.dsv4_hc_pre_gated(x(8, 4, T), x(8, 4, T), 0.25),
            "dsv4_hc_post": g.dsv4_hc_post(x(8, T), x(8, 4, T), x(4, T), x(4, 4, T)),
            "dsv4_hc_post without mixing": g.dsv4_hc_post(x(8, T), x(8, 4, T), x(4, T), None),
        },
        TRANSPOSED,
    ),
}

RECURRENCES = {
    "ssm_conv": Case(g.ssm_conv(x(T + 3, 6), weight(4, 6))),
    "ssm_conv of two sequences": Case(g.ssm_conv(x(4, 6, 2), weight(4, 6))),
    "delta net": Case(delta_net(T), PERMUTED),
    **cases(
        {
            "delta net of one token": delta_net(1),
            "delta net of several chunks": delta_net(75, key_heads=2),
            "delta net of keys that are alike": delta_net(64, alike=True),
            "delta net with a decay for each channel": delta_net(37, decays=8),
            "delta net with snapshots": delta_net(6, n_sequences=2, n_snapshots=3),
            "mamba 1": mamba(1, T, head_size=1),
            "mamba 1 of one token": mamba(1, 1, head_size=1),
            "mamba 1 of several chunks": mamba(1, 19, n_groups=2, n_sequences=2, n_slots=3),
            "mamba 1 of many tokens": mamba(1, 19, n_sequences=2, n_slots=3, head_size=1),
            "mamba 1 with wide heads": mamba(1, T),
            "mamba 2": mamba(2, T, n_groups=2),
            "mamba 2 of one token": mamba(2, 1, n_slots=3),
            "mamba 2 of several chunks": mamba(2, 75),
            "mamba 2 with snapshots": mamba(2, 9, n_groups=2, n_sequences=2, n_slots=3, n_snapshots=3),
            **rwkv(T, 1),
            **{f"{name} of two sequences": call for name, call in rwkv(6, 2).items()},
        },
        tolerance=1e-4,
    ),
}

IMAGES = {
    **cases(
        {
            "conv_2d": g.conv_2d_direct(weight(3, 2, 3, 4), x(9, 8, 3, 2), 2, 1, 1, 0, 1, 2),
            "conv_2d of one channel": g.conv_2d_direct(weight(3, 2), x(9, 8), 1, 1, 0, 1, 1, 1),
            "conv_2d_dw": g.conv_2d_dw_direct(weight(3, 2, 1, 4), x(9, 8, 4, 2), 2, 1, 1, 0, 1, 2),
            "conv_2d_dw with the channels innermost": g.conv_2d_dw_direct(
                g.permute(weight(4, 1, 3, 2), 3, 2, 0, 1), g.permute(x(4, 9, 8), 2, 0, 1, 3), 1, 1, 1, 0, 1, 1
            ),
            "conv_3d": g.conv_3d_direct(weight(3, 2, 2, 6), x(7, 6, 5, 4), 2, 1, 1, 1, 0, 1, 1, 2, 1, 2, 2, 3),
            "conv_transpose_1d": g.conv_transpose_1d(weight(3, 4, 2), x(5, 2), 2, 0, 1),
            "conv_transpose_1d of one channel": g.conv_transpose_1d(weight(3, 4), x(5), 1, 0, 1),
            "conv_transpose_2d": g.conv_transpose_2d_p0(weight(3, 2, 4, 2), x(5, 4, 2), 2),
            "col2im_1d": g.col2im_1d(x(12, 5), 2, 3, 1),
            "im2col of rows": g.im2col(weight(3, 2, 4), x(9, 2, 3), 2, 0, 1, 0, 2, 0, False, F32),
            "im2col of one row": g.im2col(weight(3, 2, 4), x(9, 2), 1, 0, 0, 0, 1, 0, False, F32),
            "im2col": g.im2col(weight(3, 2, 3, 4), x(9, 8, 3, 2), 2, 1, 1, 0, 1, 2, True, F32),
            "im2col_3d": g.im2col_3d(weight(3, 2, 2, 6), x(7, 6, 5, 4), 2, 2, 1, 1, 1, 0, 1, 1, 2, 1, F32),
            "win_part": g.win_part(x(2, 7, 5), 3),
            "win_unpart": g.win_unpart(x(2, 3, 3, 6), 7, 5, 3),
            "get_rel_pos": g.get_rel_pos(x(4, 5, type="F16"), 3, 3),
            "add_rel_pos": g.add_rel_pos(x(9, 8, 2), x(3, 4, 2, 2), x(3, 4, 2, 2)),
        }
    ),
    **cases(
        {
            "pool_1d of maxima": g.pool_1d(x(9, 3, 2), MAX, 3, 2, 1),
            "pool_1d of means": g.pool_1d(x(9, T), AVG, 3, 2, 1),
            "pool_1d of blocks of a mask": g.pool_1d(mask(KV * 2, T, type="F32"), MAX, 2, 2, 0),
            "pool_2d of maxima": g.pool_2d(x(9, 8, 2, 2), MAX, 3, 2, 2, 1, 1.0, 0.0),
            "pool_2d of means": g.pool_2d(x(9, 8, 2), AVG, 3, 2, 2, 1, 1.0, 1.0),
            "pool_2d of blocks": g.pool_2d(x(KV * 2, T, 3), MAX, 2, 1, 2, 1, 0.0, 0.0),
        },
        GAPS,
    ),
    "upscale of all axes": Case(g.interpolate(x(4, 3, 2), 9, 7, 3, 2, 0), TRANSPOSED),
    **cases(
        {
            f"upscale in mode {mode:#x}": g.interpolate(x(4, 11, 2), 9, 4, 2, 1, mode)
            for mode in (
                0,
                1,
                2,
                ALIGN_CORNERS,
                1 | ALIGN_CORNERS,
                2 | ALIGN_CORNERS,
                1 | ANTIALIAS,
                1 | ALIGN_CORNERS | ANTIALIAS,
            )
        },
        TRANSPOSED,
    ),
}

CASES = ELEMENTWISE | REDUCTIONS | ARRANGEMENTS | MATRICES | ROTATIONS | ATTENTION | RECURRENCES | IMAGES

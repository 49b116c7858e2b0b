"""Each translator against libggml, from the table in op_cases.py."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import ggml_reference
import op_table
from harness import compile_exactly, evaluate, lower_alone, op_counts
from op_cases import CASES, KV, ROTATIONS, T, g, mask, x
from op_runner import SIZES, Case, Layout, run, symbolic
from ov_frontend import FrontendError
from ov_frontend.cgraph import Graph, Op, ops
from ov_frontend.cgraph.tensor import COPY_OPS, VIEW_OPS
from ov_frontend.devices.rules import check_accepted
from ov_frontend.lowering import piece
from ov_translators.activations import GLU_FUNCTIONS, UNARY_FUNCTIONS
from ov_translators.masks import MASKED
from ov_translators.registry import TRANSLATORS

TRAINING = {
    *("CROSS_ENTROPY_LOSS", "CROSS_ENTROPY_LOSS_BACK", "FLASH_ATTN_BACK", "GET_ROWS_BACK", "IM2COL_BACK"),
    *("OPT_STEP_ADAMW", "OPT_STEP_SGD", "POOL_2D_BACK", "REPEAT_BACK", "RMS_NORM_BACK", "SIGMOID_BACK"),
    *("SILU_BACK", "SOFT_MAX_BACK"),
}
CALLBACKS = {"CUSTOM", "MAP_CUSTOM1", "MAP_CUSTOM2", "MAP_CUSTOM3"}
OF_IK_LLAMA = {Op.ROPE_CACHE, Op.ROPE_FAST}


@pytest.fixture(autouse=True)
def cache_home():
    """Nothing here is cached, and a folder for each of so many tests takes seconds."""


def assert_matches(actual, reference, case):
    expected = reference.expected
    assert (1,) * (4 - actual.ndim) + actual.shape == expected.shape
    actual = actual.reshape(expected.shape)
    if reference.graph.output.op == Op.TOP_K:  # ggml promises no order
        actual, expected = np.sort(actual), np.sort(expected)
    if reference.graph.output.op != Op.POOL_1D:  # which passes a mask's -inf on
        assert np.isfinite(actual).all()
    actual, expected = (np.maximum(values.astype(np.float64), -16000) for values in (actual, expected))
    np.testing.assert_allclose(actual, expected, atol=case.tolerance, rtol=1e-5)


def feeds(compiled, *references):
    """One sequence from each run."""
    inputs = [[each.values[leaf] for leaf in piece.Piece(each.graph, each.graph.nodes).inputs] for each in references]
    return [
        np.concatenate([array.reshape(array.shape[-len(port.partial_shape) :]) for array in arrays]).astype(
            port.element_type.to_dtype()
        )
        for port, *arrays in zip(compiled.inputs, *inputs, strict=True)
    ]


def layouts(case):
    """Strides along every axis include gaps between rows."""
    return [layout for layout in Layout if layout <= case.accepts and (layout != Layout.GAPS or layout == case.accepts)]


@pytest.mark.parametrize(("name", "layout"), [(name, layout.name) for name in CASES for layout in layouts(CASES[name])])
def test_op_matches_ggml(name, layout):
    reference = run(CASES[name], Layout[layout])
    assert_matches(evaluate(reference.graph, reference.values), reference, CASES[name])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.is_symbolic])
def test_one_model_serves_any_sizes_and_batches(name, monkeypatch):
    case = CASES[name]
    graph = symbolic(case)
    compiled = compile_exactly(lower_alone(graph))
    for sizes in (SIZES, (1, 3), (9, 20)):
        reference = run(case, sizes=sizes)
        assert_matches(compiled(feeds(compiled, reference))[0], reference, case)

    if case.is_batchable and all(tensor.ne[3] == 1 for tensor in graph.tensors):
        monkeypatch.setattr(piece, "Ports", partial(piece.Ports, is_batched=True))
        compiled, references = compile_exactly(lower_alone(graph)), [run(case, seed=seed) for seed in range(2)]
        for actual, reference in zip(compiled(feeds(compiled, *references))[0], references, strict=True):
            assert_matches(actual, reference, case)


@pytest.mark.parametrize("name", CASES)
def test_with_fixed_sizes_an_op_keeps_the_npus_rules(name):
    reference = run(CASES[name])
    model = lower_alone(reference.graph, device="NPU")
    check_accepted(model, "NPU")
    assert not op_counts(model).keys() & {"If", "Loop"}
    if reference.graph.output.op in (Op.FLASH_ATTN_EXT, Op.MUL_MAT_ID):  # these are spelled differently there
        assert_matches(evaluate(reference.graph, reference.values, device="NPU"), reference, CASES[name])


@pytest.mark.parametrize("name", [name for name, case in ROTATIONS.items() if case.call.constructor == "rope_ext"])
def test_ik_llamas_cached_rope_matches_ggmls_plain_one(name):
    reference = run(CASES[name])
    plain = reference.graph.output
    heads, positions, factors = (*plain.src, None)[:3]
    cached = ops.rope_fast(heads, ops.rope_cache(positions, factors, 32, **plain.attrs))
    assert_matches(evaluate(Graph.build(cached), reference.values), reference, CASES[name])


@pytest.mark.parametrize("n_kv", [KV, 2])
def test_top_k_of_a_short_row_repeats_an_index(n_kv):
    scores = ops.input_("scores", "F32", [n_kv, 2])
    chosen = evaluate(Graph.build(ops.top_k(scores, 4)), {scores: np.array([[1, 2], [4, 3]])})
    assert chosen.tolist() == [[[1, 0, 0, 0], [0, 1, 1, 1]]]


def test_alibi_does_not_reveal_what_a_finite_mask_hides():
    finite, infinite = (
        Case(g.soft_max_ext(x(7, 5, 4), mask(7, 5, hidden=hidden), 1.0, 16.0)) for hidden in (MASKED, -np.inf)
    )
    given = run(finite)
    assert_matches(evaluate(given.graph, given.values), run(infinite), finite)


def test_a_sum_of_masks_reaches_the_scores_within_f16():
    masks = mask(KV, T, type="F32", hidden=MASKED)
    reference = run(Case(g.soft_max_ext(x(KV, T, 2), g.add(masks, masks), 1.0, 0.0)))
    model = lower_alone(reference.graph)
    model.add_outputs([node.input_value(0) for node in model.get_ops() if node.get_type_name() == "Softmax"])
    compiled = compile_exactly(model)
    assert np.isfinite(compiled(feeds(compiled, reference))[1].astype(np.float16)).all()


def test_the_table_and_the_translators_cover_libggml():
    nodes = [node for case in CASES.values() for node in run(case).graph.nodes]
    wanted = set(ggml_reference.names()) - TRAINING - CALLBACKS - VIEW_OPS - {Op.NONE}
    assert {node.op for node in nodes} == wanted
    assert (TRANSLATORS.keys() | COPY_OPS) - OF_IK_LLAMA == wanted
    assert set(Op) - VIEW_OPS - {Op.NONE} - OF_IK_LLAMA == wanted
    for op, functions in ((Op.UNARY, UNARY_FUNCTIONS), (Op.GLU, GLU_FUNCTIONS)):
        tested = {node.attrs["function"] for node in nodes if node.op == op}
        assert tested == functions.keys() == set(ggml_reference.names(f"{op.lower()}_"))
    json.dumps(list({tuple(node.attrs.items()) for node in nodes}))  # attributes must be hashable and fit a dump


def test_the_page_of_ops_is_current():
    assert op_table.PAGE.read_text(encoding="utf-8") == op_table.page(), "run tools/op_table.py"


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("relu", {"function": "SQUIGGLE"}, "SQUIGGLE"),
        ("relu", {"limit": 6.0}, "limit"),
        ("swiglu", {"alpha": 2.0}, "alpha"),
        ("yarn", {"mode": "SPIRAL"}, "SPIRAL"),
        ("yarn", {"twist": 4}, "twist"),
        ("soft_max", {"temperature": 8.0}, "temperature"),
        ("pool_1d of means", {"function": "MEDIAN"}, "MEDIAN"),
        ("upscale in mode 0x1", {"mode": "LANCZOS"}, "LANCZOS"),
    ],
)
def test_what_a_translator_would_ignore_is_refused(name, change, cause):
    node = run(CASES[name]).graph.output
    with pytest.raises(FrontendError, match=cause):
        lower_alone(Graph.build(replace(node, attrs=node.attrs | change)))


def test_a_dynamic_size_is_refused_where_a_fixed_one_is_needed():
    with pytest.raises(FrontendError, match="fixed size"):
        lower_alone(symbolic(Case(g.pad_circular(x(4, T), 0, 1, 0, 0))))

"""Graphs that are not a whole language model, and masks that only other programs' graphs have, against libggml."""

from dataclasses import replace

import numpy as np
import pytest

import ov_frontend
import tiny
from ggml_reference import Workspace
from harness import compile_exactly, session_for
from llama_reference import Llama
from ov_frontend import FrontendError, models
from ov_frontend.capture.bare import read_graph
from ov_frontend.cgraph import N_KV, N_OUTPUTS, N_TOKENS, Graph, ops
from ov_frontend.decoder.masks import CrossMask
from ov_frontend.options import MODES
from ov_frontend.weights.gguf_file import GgufFile

RANDOM = np.random.default_rng(0)


def run(model, memory):
    """`memory` has an array for each place in the graph, and takes the results."""
    compiled = compile_exactly(model)
    feeds = [np.reshape(memory[int(p.any_name[3:])], p.shape).astype(p.element_type.to_dtype()) for p in model.inputs]
    memory |= {int(port.any_name[4:]): value for port, value in compiled(feeds).items()}


@pytest.mark.parametrize("architecture", ["qwen3", "qwen35moe"])
def test_a_model_cut_in_two_anywhere_and_rejoined(write, architecture):
    path = write(tiny.Model(architecture))
    built = models.build(GgufFile.open(path), 6)
    sized = built.with_sizes({N_TOKENS: 6, N_KV: 6, N_OUTPUTS: 2})
    graph = Graph(tuple(sized.values()), sized[built.output])
    given = {
        "inp_tokens": tiny.tokens(6),
        "kq_mask": np.where(np.tri(6), 0, -np.inf),
        "inp_out_ids": [2, 5],
        "rs_s_copy": [0],
    }
    given["inp_pos"] = [*range(6)] * 3 + [0] * 6 if architecture == "qwen35moe" else range(6)
    values = {
        leaf: np.array(given.get(leaf.name, range(6))) if leaf.is_input else np.zeros(leaf.n_elements)
        for leaf in graph.leaves
        if leaf.data is None
    }
    expected = Llama(path).logits(tiny.tokens(6))[[2, 5]]
    for cut in range(1, len(graph.nodes), 11):
        memory = {graph.tensors.index(leaf): array for leaf, array in values.items()}
        for nodes in (slice(cut), slice(cut, None)):
            run(ov_frontend.translate(graph, exact=True, nodes=nodes), memory)
        assert tiny.error(memory[graph.tensors.index(graph.output)][0], expected) < 1e-6, cut


def test_a_live_ggml_graph_with_two_outputs_whole_and_cut():
    values = RANDOM.standard_normal((5, 8), np.float32)
    with Workspace() as ggml:
        product = ggml.mul_mat(ggml.tensor("F32", TABLE[:3, :8], is_input=False), ggml.tensor("F32", values))
        last = ggml.soft_max(ggml.add_inplace(ggml.sqr(ggml.adjust("set_output", product)), product))
        graph = read_graph(ggml.graph(last).value)
        expected = [ggml.compute(x, "F32", (3, 5, 1)) for x in (last, product)]
    for pieces in ([slice(None)], [slice(2), slice(2, None)]):
        memory = {graph.tensors.index(graph.leaves[1]): values}
        for nodes in pieces:
            run(ov_frontend.translate(graph, nodes=nodes), memory)
        np.testing.assert_allclose([memory[graph.tensors.index(x)] for x in graph.outputs], expected, atol=1e-5)


def test_a_node_says_why_it_is_not_supported():
    x = ops.input_("x", "F32", [8, N_TOKENS])
    product = ops.mul_mat(ops.weight("w", "Q4_0", [32, 1 << 20], np.empty(0)), ops.input_("x", "F32", [32, 2]))
    assert [ov_frontend.why_unsupported(node) for node in (x, product, ops.scale(ops.transpose(x), 2.0))] == [None] * 3
    assert "CUSTOM" in ov_frontend.why_unsupported(replace(product, op="CUSTOM"))
    assert "WOBBLE" in ov_frontend.why_unsupported(ops.unary("WOBBLE", x))
    assert "dynamic shapes" in ov_frontend.why_unsupported(ops.scale(x, 2.0), "NPU")
    with pytest.raises(FrontendError, match="one or more of the graph's 1 nodes"):
        ov_frontend.translate(Graph.build(product), nodes=slice(3, None))


TABLE, ENCODED = RANDOM.standard_normal((96, 16), np.float32), RANDOM.standard_normal((10, 16), np.float32)
TOKENS = tiny.tokens(9)


def attending(source, with_rows=False, **annotations):
    """Embeddings attend to a cache of themselves, to each other, or to an encoder's output."""
    x = ops.get_rows(ops.weight("", "F32", [16, 96], TABLE), ops.input_("", "I32", [N_TOKENS]))
    keys, writes = {"batch": x, "encoder": ops.weight("", "F32", [16, 10], ENCODED)}.get(source), []
    if source == "cache":
        cache = ops.state("", "F32", [16, 64])
        keys, writes = ops.view(cache, [16, N_KV], [1, 16]), [ops.set_rows(cache, x, ops.input_("", "I64", [N_TOKENS]))]
    mask = ops.input_("", "F16", [keys.ne[1], N_TOKENS], **annotations)
    heads = ops.flash_attn_ext(x, keys, keys, mask, scale=0.25)
    if with_rows:
        heads = replace(heads, src=(*heads.src, ops.input_("", "I32", [N_KV])), attrs={**heads.attrs, "absent": (4,)})
    return Graph.build(ops.get_rows(ops.reshape(heads, 16, N_TOKENS), ops.input_("", "I32", [N_OUTPUTS])), after=writes)


def by_ggml(queries, keys, is_visible):
    with Workspace() as ggml:
        q, k, mask = ggml.tensor("F32", queries), ggml.tensor("F32", keys), np.where(is_visible, 0, -np.inf)
        heads = ggml.flash_attn_ext(q, k, k, ggml.tensor("F16", mask), 0.25, 0.0, 0.0)
        return ggml.compute(heads, "F32", (16, len(queries)))


ROW, COLUMN = np.indices((9, 9))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("options", "is_visible"),
    [
        ({"with_rows": True}, COLUMN <= ROW),
        ({"chunk": 4}, (COLUMN <= ROW) & (COLUMN // 4 == ROW // 4)),
        ({"window": 3, "is_uniform": True, "is_causal": False}, COLUMN >= 4),  # the block starts at 6
    ],
)
def test_masks_over_a_cache(mode, options, is_visible):
    session = session_for(attending("cache", **options), mode, chunk=8)
    session.eval(TOKENS[:6])
    expected = by_ggml(TABLE[TOKENS], TABLE[TOKENS], is_visible)[6:]
    np.testing.assert_allclose(session.eval(TOKENS[6:], all_logits=True), expected, atol=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_a_cross_mask_hides_the_encoders_spare_rows(mode):
    session = session_for(attending("encoder", role=CrossMask(10, 7)), mode)
    expected = by_ggml(TABLE[TOKENS], ENCODED, np.tile(np.arange(10) < 7, (9, 1)))
    np.testing.assert_allclose(session.eval(TOKENS, all_logits=True), expected, atol=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_without_a_cache_tokens_see_each_other_but_not_the_padding(mode):
    session = session_for(attending("batch", is_causal=False), mode, chunk=16)
    expected = by_ggml(TABLE[TOKENS], TABLE[TOKENS], np.ones((9, 9), bool))
    np.testing.assert_allclose(session.eval(TOKENS, all_logits=True), expected, atol=1e-5)

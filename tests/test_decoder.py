"""Roles come from structure, and equivalent graphs give equal answers."""

from dataclasses import replace

import numpy as np
import pytest

import ov_frontend
import tiny
from harness import op_counts, session_for, stepwise
from llama_reference import Llama
from ov_frontend import FrontendError, models
from ov_frontend.cgraph import N_TOKENS, Graph, Op, ops
from ov_frontend.decoder import KvCache, decode
from ov_frontend.decoder.masks import Mask
from ov_frontend.decoder.roles import OutputIds, Positions, TokenIds
from ov_frontend.options import MODES
from ov_frontend.weights.gguf_file import GgufFile

TOKENS = tiny.tokens(20)


@pytest.fixture
def gemma(write):
    path = write(tiny.Model("gemma3"))
    return models.build(GgufFile.open(path), 64), Llama(path).logits(TOKENS)


def test_leaves_are_classified(gemma):
    decoded = decode(gemma[0])
    assert set(decoded.inputs.values()) == {TokenIds(), Positions(), OutputIds(), Mask(), Mask(window=8)}
    assert set(decoded.caches.values()) == {KvCache(kind, n, 2, 32) for kind in ("key", "value") for n in (0, 1)}
    assert (decoded.n_vocab, decoded.states) == (96, [])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["", "cache_k_l0", "logits"])
def test_renaming_every_node_changes_nothing(gemma, name, mode):
    renamed = gemma[0].rewrite(lambda tensor: ops.named(name, tensor))
    assert {tensor.name for tensor in renamed.tensors} == {name}
    before, after = (stepwise(session_for(graph, mode), TOKENS, 14) for graph in (gemma[0], renamed))
    np.testing.assert_array_equal(before, after)
    assert tiny.error(after, gemma[1]) < 1e-6
    before, after = (ov_frontend.convert(graph, mode="stateless") for graph in (gemma[0], renamed))
    assert op_counts(before) == op_counts(after)


def without_flash_attention(node):
    if node.op != Op.FLASH_ATTN_EXT:
        return node
    q, k, v, mask = node.src
    weights = ops.soft_max(ops.mul_mat(k, q), mask, scale=node.attrs["scale"])
    return ops.cont(ops.permute(ops.mul_mat(ops.cont(ops.transpose(v)), weights), 0, 2, 1, 3))


def with_f32_caches(node):
    return replace(node, type="F32") if node.type == "F16" else node


def with_own_positions(node):
    if node.op != Op.ROPE:
        return node
    return replace(node, src=(node.src[0], ops.input_("inp_tokens", "I32", [N_TOKENS])))


def with_copied_masks(node):
    return replace(node, src=(*node.src[:3], ops.cont(node.src[3]))) if node.op == Op.FLASH_ATTN_EXT else node


ROPE_TABLES = {}


def with_cached_rope(node):
    if node.op != Op.ROPE:
        return node
    x, positions = node.src
    table = ROPE_TABLES.setdefault((positions, *node.attrs.values()), ops.rope_cache(positions, None, 32, **node.attrs))
    return ops.rope_fast(x, table)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "change", [without_flash_attention, with_f32_caches, with_own_positions, with_copied_masks, with_cached_rope]
)
def test_an_equivalent_graph_gives_the_same_logits(gemma, change, mode):
    assert tiny.error(stepwise(session_for(gemma[0].rewrite(change), mode), TOKENS, 14), gemma[1]) < 1e-6


def test_an_unclaimed_input_lists_its_consumers():
    x = ops.input_("mystery", "F32", [4, N_TOKENS])
    with pytest.raises(FrontendError, match=r"'mystery'.*operand 0 of SCALE 'first'.*operand 1 of ADD"):
        decode(Graph.build(ops.add(ops.named("first", ops.scale(x, 2.0)), x)))


def test_untranslated_ops_are_named_together(gemma):
    graph = gemma[0].rewrite(lambda t: replace(t, op={"GLU": "OPT_STEP_SGD", "SCALE": "CUSTOM"}.get(t.op, t.op)))
    with pytest.raises(FrontendError, match="CUSTOM, OPT_STEP_SGD"):
        ov_frontend.convert(graph)

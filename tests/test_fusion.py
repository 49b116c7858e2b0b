"""Right answers are not enough: the CPU plugin must be on its fast paths."""

from collections import Counter

import pytest

import ov_frontend
import tiny
from harness import compile_exactly, op_counts
from ov_frontend.runtime.paged import make_paged

LAYERS = 2
NORMS = {"llama": 2, "qwen2": 2, "qwen3": 4, "gemma3": 6, "phi3": 2}  # in each layer


def runtime_nodes(compiled):
    nodes = compiled.get_runtime_model().get_ops()
    kinds = [node.rt_info["layerType"].astype(str) for node in nodes]
    weights = [node.input(1).get_element_type() for node, k in zip(nodes, kinds, strict=True) if k == "FullyConnected"]
    return Counter(kinds), weights


def session_nodes(session):
    return runtime_nodes(session._sequences._runner._compiled.model)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
@pytest.mark.parametrize("kv_heads", [1, 2, 4])
def test_attention_and_norms_are_fused(write, architecture, kv_heads):
    path = write(tiny.Model(architecture, kv_heads=kv_heads, fused=architecture == "phi3").quantise("Q8_0"))
    converted = runtime_nodes(compile_exactly(ov_frontend.convert(path)))[0]
    loaded = session_nodes(ov_frontend.load(path))[0]
    assert converted["ScaledDotProductAttention"] == loaded["PagedAttention"] == LAYERS
    for kinds in (converted, loaded):
        assert kinds["RMS"] == NORMS[architecture] * LAYERS + 1
        assert kinds["MatMul"] == kinds["Softmax"] == 0


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
@pytest.mark.parametrize("kv_heads", [1, 2, 4])
def test_rope_and_the_cache_are_fused(write, architecture, kv_heads):
    path = write(tiny.Model(architecture, kv_heads=kv_heads, fused=architecture == "phi3").quantise("Q8_0"))
    for kinds, _ in (runtime_nodes(compile_exactly(ov_frontend.convert(path))), session_nodes(ov_frontend.load(path))):
        assert kinds["RoPE"] == 2 * LAYERS
        assert kinds["Concatenation"] <= 1  # the shape of an empty cache; an unfused RoPE or cache has its own


def test_a_paged_model_is_fused_early_and_has_reshapes_only_around_attention(write):
    model = ov_frontend.convert(write(tiny.Model("qwen3")))
    make_paged(model)
    counts = op_counts(model)
    assert (counts["RMS"], counts["RoPE"], counts["Transpose"]) == (NORMS["qwen3"] * LAYERS + 1, 2 * LAYERS, 0)
    kinds, _ = session_nodes(ov_frontend.load(write(tiny.Model("llama"))))
    assert kinds["Reshape"] <= 4 * LAYERS + 3  # q, k, v and the result; the rest are for RoPE's tables


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("type", "bits"), [("Q4_0", 4), ("Q4_K", 8), ("Q6_K", 8), ("Q8_0", 8), ("IQ4_XS", 8), ("F16", 16), ("BF16", 16)]
)
def test_weights_stay_compressed(write, type, bits, exact):
    path = write(tiny.Model("llama", width=256, head=64, ff=256, tied=True).quantise(type))
    _, weights = session_nodes(ov_frontend.load(path, exact=exact))
    assert len(weights) == 4 * LAYERS + 1  # projections of one input are stacked
    assert max(weight.bitwidth for weight in weights) <= bits


@pytest.mark.parametrize("architecture", tiny.HYBRIDS)
def test_delta_nets_are_fused_beside_paged_attention(write, architecture):
    session = ov_frontend.load(write(tiny.Model(architecture, layers=4)))
    kinds, _ = session_nodes(session)
    assert (kinds["GatedDeltaNet"], kinds["PagedAttention"], kinds["TensorIterator"]) == (2, 2, 0)


@pytest.mark.parametrize("architecture", tiny.HYBRIDS)
def test_an_export_s_delta_nets_are_fused_too(write, architecture):
    kinds, _ = runtime_nodes(compile_exactly(ov_frontend.convert(write(tiny.Model(architecture, layers=4)))))
    assert kinds["GatedDeltaNet"] == 2


@pytest.mark.parametrize("source", ["builtin", "llama.cpp"])
def test_a_session_s_recurrent_states_reach_their_kernels_without_a_copy(write, source):
    session = ov_frontend.load(write(tiny.Model("qwen35", layers=4)), source=source)
    runtime = session._sequences._runner._compiled.model.get_runtime_model()

    def kind(node):
        return node.rt_info["layerType"].astype(str)

    def sources(node):
        makers = [operand.get_node() for operand in node.input_values()]
        return [found for maker in makers for found in (sources(maker) if kind(maker) == "Reshape" else [kind(maker)])]

    readers = [node for node in runtime.get_ops() if kind(node) != "Reshape" and "MemoryInput" in sources(node)]
    assert sorted(map(kind, readers)) == ["Concatenation"] * 2 + ["GatedDeltaNet"] * 2
    assert {node.input_value(3).shape[3] for node in readers if kind(node) == "GatedDeltaNet"} == {8}


@pytest.mark.parametrize("mode", ["stateful", "stateless"])
@pytest.mark.parametrize(("type", "exact"), [("Q4_0", False), ("Q4_K", False), ("Q4_K", True), ("Q8_0", True)])
def test_only_chosen_experts_are_computed_from_packed_weights(write, mode, type, exact):
    path = write(tiny.Model("qwen3moe", width=256, head=64, ff=256).quantise(type))
    runtime = compile_exactly(ov_frontend.convert(path, mode=mode, exact=exact)).get_runtime_model()
    products = [node for node in runtime.get_ops() if node.rt_info["layerType"].astype(str) == "GatherMatmul"]
    assert len(products) == 2 * LAYERS  # gate and up are stacked
    assert all(node.input(1).get_element_type().bitwidth <= 8 for node in products)

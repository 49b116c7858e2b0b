"""Graphs for a GPU or an NPU: their forms, their range, and their answers when run on the CPU."""

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

import ggml_reference
import ov_frontend
import tiny
from harness import command, compile_exactly, exported, nodes, read_graph, source, stepwise
from llama_reference import Llama
from npu_on_cpu import folding, npuw_session
from ov_frontend import FrontendError
from ov_frontend.decoder.batch import Batch, Extent, Span, Step
from ov_frontend.decoder.masks import Mask
from ov_frontend.devices.compiler import Compiler
from ov_frontend.devices.rules import check_accepted
from ov_frontend.export.reader import Export
from ov_frontend.lowering.serving import serving_inputs
from ov_frontend.weights import layouts
from ov_frontend.weights.blocks import BLOCK_TYPES
from ov_frontend.weights.packing import pack
from ov_translators.toolkit import opset, ov
from test_weights import LENGTH, as_computed, gaussian, rms
from tiny import Model

TOKENS = tiny.tokens(30)
SMALL = ("-c", 32, "-ub", 8)
F16_MAX = 65504


def is_precise(node):
    return "DisablePrecisionConversion_0" in node.rt_info


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_a_gpu_export_has_the_forms_that_the_plugin_fuses(write, architecture):
    types = ["Q4_K", "Q4_0", "Q5_K", "BF16", "Q6_K"]
    path = write(Model(architecture, width=256, head=64, ff=256).quantise(lambda i: types[i % 5]))
    model = read_graph(exported(path, "--device", "GPU"), "openvino_model")
    assert [str(node.get_output_partial_shape(0)) for node in nodes(model, "ReadValue")] == ["[?,2,?,64]"] * 4
    assert len(nodes(model, "ScaledDotProductAttention")) == 2
    for attention in nodes(model, "ScaledDotProductAttention"):
        assert [attention.get_input_partial_shape(i)[3] for i in range(3)] == [64] * 3
        assert np.isfinite([source(source(attention, 3), i).data.astype(np.float16) for i in (1, 2)]).all()
        for operand in (1, 2):
            chain = [source(attention, operand)]
            while chain[-1].get_type_name() != "ReadValue":
                chain.append(source(chain[-1]))
            assert [n.get_type_name() for n in chain[:-1]] == ["Reshape", "Broadcast", "Unsqueeze", "Concat", "Gather"]
    assert not [node for node in nodes(model, "Subtract") if node.get_element_type().is_real()]  # zero points
    assert ov.Type.bf16 not in [node.get_element_type() for node in nodes(model, "Constant")]
    assert all(
        is_precise(node) and is_precise(source(node)) for kind in ("ReduceMean", "Cos") for node in nodes(model, kind)
    )
    assert not model.has_rt_info(["runtime_options", "ACTIVATIONS_SCALE_FACTOR"])


@pytest.mark.parametrize("device", ["GPU", "NPU"])
@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_an_export_matches_llama_cpp_on_the_cpu(write, architecture, device):
    path = write(Model(architecture))
    session = ov_frontend.load(exported(path, "--device", device, *SMALL))
    assert tiny.error(stepwise(session, TOKENS, 13), Llama(path).logits(TOKENS)) < 2e-5  # f16 weights and cache


def largest_unprotected_value(model):
    """Over every node of a saved graph that a device would compute in f16."""
    extent = Extent(8, 32, 1)
    step = Step(Span.of_text(np.array(TOKENS[:8], np.int32), 0), 0, np.array([7], np.int32))
    batch = Batch.of(step, extent)
    feeds = {role.name: role.fill(batch) for role in (Mask(), Mask(8))} | serving_inputs(step)
    watched = [n for n in model.get_ops() if n.get_type_name() in ("Add", "Multiply", "MatMul") and not is_precise(n)]
    model.add_outputs([node.output(0) for node in watched])
    inputs = [feeds[p.any_name] if p.any_name in feeds else np.zeros(p.shape) for p in model.inputs]
    inputs = [array.astype(port.element_type.to_dtype()) for array, port in zip(inputs, model.inputs, strict=True)]
    return max(np.abs(array).max() for array in compile_exactly(model)(inputs).to_tuple())


@pytest.mark.parametrize(("device", "graph"), [("GPU", "openvino_model"), ("NPU", "prefill")])
@pytest.mark.parametrize("architecture", ["gemma3", "llama", "phi3"])
def test_residuals_beyond_f16_are_caught_and_guarded(write, tmp_path, architecture, device, graph):
    path, folder = write(tiny.overflowing(architecture)), tmp_path / "guarded"
    unguarded = exported(path, "--mode", "static" if device == "NPU" else "stateful", *SMALL)
    assert largest_unprotected_value(read_graph(unguarded, graph)) > 1e5
    report = command("convert", path, "-o", folder, "--device", device, *SMALL).stderr
    assert "range of 65504 is passed by" in report and "blk.0." in report
    assert largest_unprotected_value(read_graph(folder, graph)) < F16_MAX / 2
    assert tiny.error(stepwise(ov_frontend.load(folder), TOKENS, 13), Llama(path).logits(TOKENS)) < 2e-5
    assert read_graph(folder, graph).has_rt_info(["runtime_options", "ACTIVATIONS_SCALE_FACTOR"]) == (device == "GPU")


def test_an_overflow_that_scaling_cannot_cure_is_refused(write):
    model = Model("llama")
    model.tensors["blk.1.attn_v.weight"] *= 1e5
    with pytest.raises(FrontendError, match=r"passed by .*blk\.1\.attn_v.*run this model on the CPU"):
        ov_frontend.convert(write(model), device="GPU")


@pytest.mark.parametrize(
    ("type", "options", "cause"),
    [
        ("Q4_0", ["--mode", "stateful"], "dynamic shapes (use --mode static)"),
        ("Q4_1", ["--exact"], "a zero point for each group"),
        ("BF16", ["--exact"], "bf16"),
    ],
)
def test_convert_says_what_an_npu_would_reject(write, tmp_path, type, options, cause):
    result = command(
        "convert", write(Model("llama").quantise(type)), "-o", tmp_path / "out", "--device", "NPU", *options
    )
    assert result.exit_code == 1 and cause in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("shape", "cause"), [([1] * 6, "rank above 5 in x"), ([2, 0], "empty tensors in x")])
def test_shapes_that_an_npu_would_reject(shape, cause):
    x = opset.parameter(shape, ov.Type.f32, name="x")
    with pytest.raises(FrontendError, match=cause):
        check_accepted(ov.Model([opset.relu(x)], [x]), "NPU")


def test_no_window_of_a_lone_kv_head_equals_its_size(write):
    graphs = ov_frontend.convert(write(Model("gemma3", kv_heads=1)), mode="static", n_ctx=64, prefill_chunk=16)
    assert [model.input("mask").shape[3] for model in graphs.values()] == [80, 80, 16, 48, 64]


@pytest.mark.parametrize("name", [name for name in BLOCK_TYPES if name != "IQ3_S"])  # which the next test covers
def test_npu_layouts_add_little_to_the_files_own_error_and_size(name):
    values, block_type = gaussian(), BLOCK_TYPES[name]
    data = ggml_reference.quantise(values, Type[name])
    stored, regrouped = ggml_reference.dequantise(data, Type[name]), as_computed(Type[name], data, layouts.npu)
    if name in ("Q4_0", "Q3_K", "TQ1_0", "TQ2_0"):
        np.testing.assert_allclose(regrouped, stored, rtol=2e-3)  # only f16's rounding
    assert rms(regrouped - stored) < max(0.01, 0.5 * rms(stored - values))
    packed = pack(block_type, data, LENGTH, layouts.npu(block_type))
    assert packed.zero_points is None
    # No layout that the compiler takes has fewer than 4 bits.
    assert packed.codes.nbytes + packed.scales.nbytes <= max(2 * data.nbytes, values.size * 4.125 / 8)


@pytest.mark.parametrize("type", ["IQ3_S", "IQ3_XXS", "Q2_K"])
def test_a_low_bit_model_gains_little_error_and_at_most_doubles(write, type):
    model = Model("llama", width=256, head=64, ff=512)
    original = Llama(write(model)).logits(TOKENS)
    path = write(model.quantise(lambda index: type if index > 1 else "Q8_0"))
    folder = exported(path, "--device", "NPU", *SMALL)
    ours, theirs = ov_frontend.load(folder).eval(TOKENS, all_logits=True), Llama(path).logits(TOKENS, exact=False)
    assert np.mean((ours - original) ** 2) < 1.25 * np.mean((theirs - original) ** 2)
    assert (folder / "weights.bin").stat().st_size < 2 * path.stat().st_size


def test_a_narrow_embedding_table_is_not_4_bit_on_an_npu(write):
    model = ov_frontend.convert(write(Model("llama").quantise("Q4_0")), device="NPU", n_ctx=8)["decode_8"]
    types = {node.friendly_name: node.get_element_type() for node in nodes(model, "Constant")}
    assert (types["token_embd.weight"], types["output.weight"]) == (ov.Type.i8, ov.Type.i4)


def test_compact_weights_are_smaller_and_print_their_cost(write, tmp_path):
    path = write(Model("llama", width=256, head=64, ff=256).quantise("Q4_K"))
    result = command("convert", path, "-o", tmp_path / "out", "--device", "NPU", "--compact", *SMALL)
    assert "(RMS) from the file's" in result.stderr
    default = exported(path, "--device", "NPU", *SMALL)
    assert (tmp_path / "out" / "weights.bin").stat().st_size < 0.65 * (default / "weights.bin").stat().st_size


@pytest.mark.parametrize(("architecture", "type"), [("llama", "Q4_0"), ("qwen3", "Q8_0"), ("gemma3", "Q5_1")])
def test_npuw_folds_the_layers_and_matches_the_plain_cpu(write, monkeypatch, architecture, type):
    monkeypatch.setenv("OV_FRONTEND_CACHE_GB", "0")
    folder = exported(write(Model(architecture, layers=7).quantise(type)), "--device", "NPU", "-c", 32, "-ub", 16)
    calls, share = folding(folder, "prefill")
    assert calls[0] >= 3 and share > 0.6
    expected = stepwise(ov_frontend.load(folder), TOKENS, 5)
    assert tiny.error(stepwise(npuw_session(folder), TOKENS, 5), expected) < 1e-3


def test_what_the_npu_plugin_compiles_is_cached(write, cache_home):
    folder = exported(write(Model("qwen3", layers=3).quantise("Q8_0")), "--device", "NPU", "-c", 32, "-ub", 32)

    def start():
        session = npuw_session(folder)
        return session.cache_hit, session.eval(TOKENS).tobytes(), session.eval([1]).tobytes()

    _, *cold = first = start()
    blobs = {path: path.stat().st_mtime_ns for path in cache_home.rglob("*.blob")}
    assert blobs and first == (False, *cold)
    assert start() == (True, *cold)
    assert blobs == {path: path.stat().st_mtime_ns for path in cache_home.rglob("*.blob")}
    cut = next(iter(blobs))
    cut.unlink()
    cut.write_bytes(b"cut")
    assert start() == (False, *cold)


def test_an_export_for_another_device_is_checked_before_it_is_compiled(write):
    with pytest.raises(FrontendError, match=r"NPU would reject dynamic shapes .* more nodes"):
        Compiler.create(Export(exported(write(Model("llama")))), "NPU", exact=False).compile("openvino_model")


def test_an_npu_cannot_be_exact(write):
    with pytest.raises(FrontendError, match="cannot be exact"):
        Compiler.create(Export(exported(write(Model("llama")))), "NPU", exact=True)

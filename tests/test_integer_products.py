"""Rotated 8-bit matrices, which a session on a CPU gets."""

from dataclasses import replace

import gguf
import numpy as np
import pytest

import ggml_reference
import ov_frontend
import tiny
from harness import command, compile_exactly, op_counts, stepwise
from llama_reference import Llama
from ov_frontend.conversion import Conversion
from ov_frontend.devices import target, weight_plan
from ov_frontend.devices.processor import integer_kernel
from ov_frontend.lowering.constants import Weights
from ov_frontend.lowering.integer_products import RotatedMatrix
from ov_frontend.options import MODES, Options
from ov_frontend.weights import layouts
from ov_frontend.weights.blocks import BLOCK_TYPES
from ov_frontend.weights.gguf_file import GgufFile
from ov_frontend.weights.packing import pack
from ov_frontend.weights.rotation import HADAMARD, Kernel, rotated
from ov_translators.toolkit import opset, ov

TOKENS = tiny.tokens(40)


@pytest.fixture(autouse=True, params=Kernel)
def kernel(request, monkeypatch):
    if request.param is Kernel.MATMUL and integer_kernel() is not Kernel.MATMUL:
        pytest.skip("needs VNNI")
    monkeypatch.setattr(weight_plan, "MIN_ROTATED", dict.fromkeys(Kernel, 1))
    monkeypatch.setattr(target, "integer_kernel", lambda: request.param)
    return request.param


def actual_and_expected(kernel, weights, x):
    type = gguf.GGMLQuantizationType.Q8_0
    data = ggml_reference.quantise(weights.astype(np.float32), type)
    packed = pack(BLOCK_TYPES["Q8_0"], data, weights.shape[1], layouts.rotated(kernel)(BLOCK_TYPES["Q8_0"])[:1])
    port = opset.parameter([-1, -1, weights.shape[1]], ov.Type.f32)
    product = RotatedMatrix.of(kernel, [(packed.codes, packed.scales, packed.row_sums)]).product(port)
    actual = compile_exactly(ov.Model([product], [port]))(x.astype(np.float32))[0]
    return actual, x @ gguf.dequantize(data, type).T


def product_error(kernel, weights, x):
    actual, expected = actual_and_expected(kernel, weights, x)
    return np.linalg.norm(actual - expected, axis=-1) / np.maximum(np.linalg.norm(expected, axis=-1), 1e-30)


def test_the_worst_weights_and_inputs_do_not_saturate(kernel):
    peaks = np.float32([[1, 1], [-1, -1], [1, -1], [1, 0.4]])
    assert (
        product_error(kernel, rotated(np.tile(peaks, (1, 512))), rotated(np.ones((1, 1024), np.float32))[None]) < 0.01
    )


def test_outliers_empty_rows_and_tokens_of_any_size(kernel):
    random = np.random.default_rng(0)
    weights, x = random.standard_normal((48, 256)), random.standard_normal((2, 5, 256))
    weights[3], x[0, 0], x[0, 1], x[0, 2], x[1, :, 7] = 0, 0, 1e-12 * x[0, 1], 1e12 * x[0, 2], 300
    assert product_error(kernel, weights, x).max() < 0.02


def test_the_rotation_is_its_own_inverse():
    assert np.array_equal(HADAMARD @ HADAMARD, np.eye(len(HADAMARD)))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("architecture", ["llama", "gemma3", "qwen3moe", "qwen35", "gpt2"])
def test_a_model_stays_near_llama_cpp_on_the_same_values(write, architecture, mode):
    model = tiny.from_spec("gpt2") if architecture == "gpt2" else tiny.Model(architecture, tied=architecture != "llama")
    model.quantise("Q4_0")
    session = ov_frontend.load(write(model), mode=mode, n_ctx=64, prefill_chunk=16)
    model.tensors = {name: gguf.dequantize(*x) if isinstance(x, tuple) else x for name, x in model.tensors.items()}
    expected = Llama(write(model)).logits(TOKENS)
    errors = ((stepwise(session, TOKENS, 30) - expected) ** 2).mean(-1) / (expected**2).mean(-1)
    assert 1e-5 < np.median(errors) < 5e-3


def test_sequences_in_one_batch_do_not_affect_each_other(write):
    session = ov_frontend.load(write(tiny.Model("llama").quantise("Q4_0")), mode="stateless")
    together = session.eval_batch({1: TOKENS[:9], 2: TOKENS[9:18]})
    assert tiny.error(together[2], session.eval(TOKENS[9:18])) < 1e-4


def runtime_kinds(session):
    nodes = session._sequences._runner._compiled.model.get_runtime_model().get_ops()
    return [[node.rt_info[key].astype(str) for key in ("layerType", "primitiveType")] for node in nodes]


def n_integer_products(session):
    kinds = runtime_kinds(session)
    return sum(kind in ("Convolution", "FullyConnected") and name.endswith("I8") for kind, name in kinds)


def test_which_matrices_are_rotated(write, kernel):
    coarse, fine = (write(tiny.Model("llama").quantise(type)) for type in ("Q4_0", "Q8_0"))
    in_two_layers = 10 if kernel is Kernel.MATMUL else 8  # the convolution's gate and up are one product
    assert n_integer_products(ov_frontend.load(coarse)) == in_two_layers + 1
    assert n_integer_products(ov_frontend.load(fine)) == (in_two_layers if kernel is Kernel.MATMUL else 2)
    assert n_integer_products(ov_frontend.load(coarse, exact=True)) == 0
    assert op_counts(ov_frontend.convert(coarse))["ReduceMax"] == 0


def test_without_vnni_q8_0_gets_a_scale_for_each_row_only_where_that_is_close(write):
    model = tiny.Model("llama", layers=1)
    model.tensors["blk.0.ffn_down.weight"][:, 0] = 6 * model.tensors["blk.0.ffn_down.weight"].std()
    conversion = Conversion(GgufFile.open(write(model.quantise("Q8_0"))), Options(), is_portable=False)
    plan = weight_plan.plan_weights(conversion.decoded, replace(conversion.target, kernel=Kernel.CONVOLUTION))
    errors = {leaf.name.split(".")[-2]: error for leaf, error in Weights(plan).errors.items()}
    assert 0 < errors["attn_output"] < 0.01
    assert errors["ffn_down"] == errors["output"] == errors["token_embd"] == 0


def test_a_table_that_is_also_the_head_is_saved_once(write, cache_home):
    model = tiny.Model("llama", layers=1, tied=True, vocabulary={"tokenizer.ggml.model": "no_vocab"})
    model.set({"vocab_size": 20_000}).add("token_embd.weight", 20_000, 128)
    ov_frontend.load(write(model.quantise("Q4_0")))
    assert next(cache_home.glob("**/compiled.bin")).stat().st_size < 1.5 * 20_000 * 128


def test_an_input_is_rounded_once(write):
    kinds = runtime_kinds(ov_frontend.load(write(tiny.Model("llama").quantise("Q4_0"))))
    assert sum(kind == "Reduce" for kind, _ in kinds) == 9  # four in each layer, and the head's


def test_rounding_to_integers_does_not_hide_nan(kernel):
    x = np.ones((1, 2, 128))
    x[0, 1, 5] = np.nan
    clean, tainted = actual_and_expected(kernel, np.eye(128), x)[0][0]
    assert np.isfinite(clean).all() and not np.isfinite(tainted).any()


def test_diff_allows_for_the_rounding(write):
    assert command("diff", write(tiny.Model("qwen3").quantise("Q4_0"))).exit_code == 0

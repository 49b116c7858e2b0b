"""Quantised types against ggml's own dequantisers."""

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

import ggml_reference
import ov_frontend
import tiny
from harness import evaluate, lower_alone
from llama_reference import Llama
from ov_frontend import FrontendError
from ov_frontend.cgraph import Graph, ops
from ov_frontend.weights import layouts
from ov_frontend.weights.blocks import BLOCK_TYPES, is_readable

ROWS, LENGTH = 24, 512
IDENTITY = ops.input_("", "F32", [LENGTH, LENGTH])


def gaussian():
    return np.random.default_rng(0).standard_normal((ROWS, LENGTH), np.float32)


def random_blocks(type):
    """Any bytes whose values are finite, and neither so large nor so small that f32 rounds them."""
    length, size = gguf.GGML_QUANT_SIZES[type]
    blocks = np.random.default_rng(type).integers(256, size=(8 * ROWS * LENGTH // length, size), dtype=np.uint8)
    peaks = np.abs(ggml_reference.dequantise(blocks, type)).max(axis=1)
    return blocks[(peaks < 1e9) & (peaks > 1e-9)][: ROWS * LENGTH // length].reshape(ROWS, -1)


def product(type, data):
    return Graph.build(ops.mul_mat(ops.weight("w", type.name, [LENGTH, ROWS], data), IDENTITY))


def as_computed(type, data, policy):
    return evaluate(product(type, data), {IDENTITY: np.eye(LENGTH)}, policy)[0].T


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=np.float64)))


def test_every_type_that_gguf_can_dequantise_is_readable():
    def can_dequantise(type):
        try:
            return gguf.dequantize(np.zeros((1, gguf.GGML_QUANT_SIZES[type][1]), np.uint8), type).size > 0
        except NotImplementedError:
            return False

    assert [type.name for type in Type if can_dequantise(type) and not is_readable(type.name)] == []


@pytest.mark.parametrize("name", BLOCK_TYPES)
def test_exact_values_are_ggmls(name):
    data = random_blocks(Type[name])
    expected = ggml_reference.dequantise(data, Type[name]).reshape(-1, BLOCK_TYPES[name].group)
    actual = as_computed(Type[name], data, layouts.exact).reshape(expected.shape)
    if BLOCK_TYPES[name].has_mins:  # a zero point is the quotient of two of the file's values
        assert (np.abs(actual - expected) <= 4e-6 * np.abs(expected).max(axis=1, keepdims=True)).all()
    else:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", ["Q4_1", "Q4_K", "Q2_K"])
def test_a_group_of_equal_values_keeps_them(name):
    data = ggml_reference.quantise(np.full((ROWS, LENGTH), -0.75, np.float32), Type[name])
    np.testing.assert_allclose(as_computed(Type[name], data, layouts.exact), -0.75, rtol=1e-3)


@pytest.mark.parametrize("outlier", [1, 25])
@pytest.mark.parametrize("name", BLOCK_TYPES)
def test_default_layouts_are_within_two_percent_and_eight_bits(name, outlier):
    values = gaussian()
    values[:, 7] = 3 * outlier
    values[3] = 0
    data = ggml_reference.quantise(values, Type[name])
    expected = ggml_reference.dequantise(data, Type[name])
    assert rms(as_computed(Type[name], data, layouts.fast) - expected) <= 0.02 * rms(expected)
    for policy in (layouts.exact, layouts.fast):
        constants = [n for n in lower_alone(product(Type[name], data), policy).get_ops() if n.friendly_name == "w"]
        assert [node.get_element_type().bitwidth <= 8 for node in constants] == [True]


def test_infinite_scales_are_refused():
    data = ggml_reference.quantise(gaussian(), Type.Q8_0)
    data[5, :2] = np.array([np.inf], np.float16).view(np.uint8)
    with pytest.raises(FrontendError, match="tensor w is damaged"):
        as_computed(Type.Q8_0, data, layouts.fast)


def test_nan_in_a_quantised_model_is_refused(write):
    model = tiny.Model("llama").quantise("Q8_0")
    model.tensors["blk.1.ffn_norm.weight"][5] = np.nan
    with pytest.raises(FrontendError, match=r"blk.1.ffn_norm.weight is damaged: it has NaN"):
        ov_frontend.load(write(model))


def test_a_model_with_a_different_type_for_each_tensor(write):
    names = [*BLOCK_TYPES, "F16", "BF16"]
    model = tiny.Model("llama", layers=4, width=256, head=64, ff=256).quantise(lambda i: names[i % len(names)])
    mixed = write(model)
    # llama.cpp rounds activations for quantised weights, so it gets the same values as f32.
    model.tensors = {n: ggml_reference.dequantise(*t) if isinstance(t, tuple) else t for n, t in model.tensors.items()}
    tokens = tiny.tokens(12)
    expected = Llama(write(model)).logits(tokens)
    assert tiny.error(ov_frontend.load(mixed, exact=True).eval(tokens, all_logits=True), expected) < 1e-9
    assert tiny.error(ov_frontend.load(mixed).eval(tokens, all_logits=True), expected) < 3e-3

"""LoRA adapters and control vectors, against libllama."""

import numpy as np
import pytest

import ov_frontend
import tiny
from harness import command, exported, stepwise
from llama_reference import Context, Llama
from ov_frontend import FrontendError
from ov_frontend.options import MODES

TOKENS, TOLERANCE = tiny.tokens(12), 1e-6
DIRECTIONS = np.random.default_rng(0).standard_normal((3, 128), np.float32)


def lora(base, rank=4, alpha=6.0):
    """For every matrix."""
    adapter = tiny.Model(base.architecture)
    adapter.keys, adapter.tensors = {"general.type": "adapter", "adapter.type": "lora", "adapter.lora.alpha": alpha}, {}
    for name, weight in base.tensors.items():
        if name == "token_embd.weight":
            adapter.add(f"{name}.lora_a", len(weight), rank).add(f"{name}.lora_b", weight.shape[1], rank)
        elif weight.ndim > 1 and "conv" not in name:
            *experts, n_outputs, n_inputs = weight.shape
            adapter.add(f"{name}.lora_a", *experts, rank, n_inputs).add(f"{name}.lora_b", *experts, n_outputs, rank)
    return adapter


def control_vector(rows):
    vector = tiny.Model("controlvector")
    vector.keys, vector.tensors = {}, {f"direction.{index + 1}": row for index, row in enumerate(rows)}
    return vector


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("architecture", ["gemma3", "qwen35moe"])
def test_two_loras_with_scales(write, architecture, mode):
    base = tiny.Model(architecture).add_beside("scale", "attn_output")
    path, scales = write(base), {write(lora(base)): 0.1, write(lora(base, rank=1, alpha=0.0)): -0.2}
    llama = Context(Llama(path), 32)
    llama.set_loras(scales)
    expected = llama.eval(TOKENS)
    session = ov_frontend.load(path, mode=mode, n_ctx=32, exact=True, lora=list(scales.items()))
    assert tiny.error(stepwise(session, TOKENS, 9), expected) < TOLERANCE
    assert tiny.error(Llama(path).logits(TOKENS), expected) > 0.01


@pytest.mark.parametrize("layers", [None, (2, 2)])
@pytest.mark.parametrize("architecture", ["llama", "qwen35"])
def test_control_vectors_add_up(write, architecture, layers):
    path, llama_rows = write(tiny.Model(architecture, layers=4)), DIRECTIONS.copy()
    llama_rows[0] -= 0.5 * DIRECTIONS[2]
    llama = Context(Llama(path), 32)
    llama.set_control_vector(llama_rows, *(layers or (1, 4)))
    vectors = [write(control_vector(DIRECTIONS)), (write(control_vector(DIRECTIONS[2:])), -0.5)]
    session = ov_frontend.load(path, exact=True, control_vectors=vectors, control_vector_layers=layers)
    assert tiny.error(stepwise(session, TOKENS, 9), llama.eval(TOKENS)) < TOLERANCE


def test_the_commands_flags_reach_an_export_that_keeps_them(write):
    base = tiny.Model("qwen3")
    path, adapter, vector = write(base), write(lora(base)), write(control_vector(DIRECTIONS[:1]))
    llama = Context(Llama(path), 32)
    llama.set_loras({adapter: 0.25})
    llama.set_control_vector(DIRECTIONS[:1], 1, 2)
    folder = exported(path, "--exact", "--lora-scaled", f"{adapter}:0.25", "--control-vector", vector)
    assert tiny.error(ov_frontend.load(folder).eval(TOKENS, True), llama.eval(TOKENS)) < TOLERANCE
    assert "adapters fixed" in command("bench", folder, "--lora", adapter).stderr
    assert command("bench", path, "--lora-scaled", adapter).exit_code == 2


def test_another_scale_misses_the_cache(write):
    base = tiny.Model("llama", layers=1)
    path, adapter = write(base), write(lora(base))
    assert [ov_frontend.load(path, lora=(adapter, scale)).cache_hit for scale in (1, 2, 1)] == [False, False, True]


@pytest.mark.parametrize(
    ("option", "file", "cause"),
    [
        ("lora", lambda: tiny.Model("llama"), "not a LoRA"),
        ("lora", lambda: lora(tiny.Model("qwen2")), "is for 'qwen2'"),
        ("lora", lambda: lora(tiny.Model("llama", ff=64)), "has the shape"),
        ("lora", lambda: lora(tiny.Model("llama", layers=3)), r"adapter.*does not use: blk\.2"),
        ("control_vectors", lambda: tiny.Model("llama"), "not a control vector"),
        ("control_vectors", lambda: control_vector(DIRECTIONS), "2 layers"),
        ("control_vectors", lambda: control_vector(DIRECTIONS[:1, :64]), "width 128"),
    ],
)
def test_an_adapter_for_another_model_is_refused(write, option, file, cause):
    with pytest.raises(FrontendError, match=cause):
        ov_frontend.load(write(tiny.Model("llama")), **{option: write(file())})

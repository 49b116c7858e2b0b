"""ONNX exports, driven by onnxruntime as the docs describe."""

import numpy as np
import onnx
import onnxruntime
import pytest

import ov_frontend
import tiny
from harness import exported, stepwise
from llama_reference import Llama
from tiny import Model

TOKENS = tiny.tokens(14)


def run_in_onnxruntime(folder, steps=(11, 1, 2)):
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"))
    shapes = {port.name: port.shape for port in session.get_inputs()}
    past = {name: np.zeros((1, s[1], 0, s[3]), np.float32) for name, s in shapes.items() if name.startswith("past")}
    rows, end = [], 0
    for n in steps:
        start, end = end, end + n
        feeds = {"input_ids": [TOKENS[start:end]], "position_ids": [range(start, end)], "output_ids": range(n)}
        feeds = {name: np.array(values, np.int32) for name, values in feeds.items()}
        age = np.arange(start, end)[:, None] - np.arange(end)
        for name, window in {"mask": end, "mask_window_8": 8}.items():
            if name in shapes:
                feeds[name] = np.where((age >= 0) & (age < window), 0, -np.inf).astype(np.float32)[None, None]
        logits, *new = session.run(["logits", *(n.replace("past_key_values", "present") for n in past)], feeds | past)
        past = {name: np.concatenate([old, added], 2) for (name, old), added in zip(past.items(), new, strict=True)}
        rows.append(logits[0])
    return np.concatenate(rows)


@pytest.mark.parametrize(
    "model",
    [
        *map(Model, tiny.ARCHITECTURES),
        Model("phi3", fused=True, kv_heads=1).set({"rope.dimension_count": 16, "rope.scaling.attn_factor": 1.2}),
        Model("gemma3", kv_heads=4).set({"final_logit_softcapping": 2.0}),
    ],
)
def test_logits_match_llama_cpp(write, model):
    path = write(model)
    folder = exported(path, "--format", "onnx")
    onnx.checker.check_model(folder / "model.onnx")
    assert tiny.error(run_in_onnxruntime(folder), Llama(path).logits(TOKENS)) < 1e-6


@pytest.mark.parametrize("options", [[], ["--exact"]])
@pytest.mark.parametrize("type", ["Q4_0", "Q3_K", "Q4_K", "Q5_K", "Q8_0", "F16", "BF16"])
def test_weights_stay_packed_and_give_our_logits(write, type, options):
    path = write(Model("qwen3", width=256, head=64, ff=512, tied=True).quantise(type))
    folder = exported(path, "--format", "onnx", *options)
    ours = stepwise(ov_frontend.load(path, mode="stateless", exact=bool(options)), TOKENS, 11)
    # OpenVINO rounds activations to 8 bits on processors that have VNNI, unless it is told to be exact.
    tolerance = 1e-9 if options else 1e-3
    assert tiny.error(run_in_onnxruntime(folder), ours) < tolerance
    assert tiny.error(stepwise(ov_frontend.load(folder), TOKENS, 11), ours) < tolerance
    assert (folder / "model.onnx.data").stat().st_size < 2 * path.stat().st_size
    op_types = [node.op_type for node in onnx.load(folder / "model.onnx", load_external_data=False).graph.node]
    assert op_types.count("MatMulNBits") == (9 if type.startswith("Q") else 0)

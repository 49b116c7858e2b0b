"""`diff` and `profile`."""

import functools
import re

import pytest

import tiny
from harness import command
from ov_frontend.options import MODES
from ov_translators import registry
from ov_translators.toolkit import opset
from ov_translators.values import floats


def plant(monkeypatch, op, fault):
    translator = registry.TRANSLATORS[op]
    faulty = functools.wraps(translator)(lambda *operands, **attrs: fault(translator, *operands, **attrs))
    monkeypatch.setitem(registry.TRANSLATORS, op, faulty)


FAULTS = {
    "ROPE": lambda rope, *operands, **attrs: rope(*operands, **attrs | {"mode": "NORMAL"}),
    "GLU": lambda glu, *operands, **attrs: glu(*operands, **attrs | {"function": "GEGLU"}),
    "RMS_NORM": lambda norm, x, **attrs: opset.multiply(norm(x, **attrs), floats(1.01)),
    "SSM_CONV": lambda conv, history, kernel: conv(history, opset.absolute(kernel).output(0)),
}


@pytest.mark.parametrize("op", FAULTS)
def test_a_planted_fault_is_traced_and_replayed(write, tmp_path, monkeypatch, op):
    path, reproducer = write(tiny.Model("qwen3next").quantise("Q8_0")), tmp_path / "node.json"
    first = re.search(rf"^ - +(\d+): .*\] +{op} ", command("dump", path).stdout, re.MULTILINE)[1]
    with monkeypatch.context() as patch:
        plant(patch, op, FAULTS[op])
        result = command("diff", path, "-o", reproducer)
        assert result.exit_code == 1
        assert f"departs from llama.cpp is #{first}, {op} " in result.stdout
        path.unlink()
        assert reproducer.stat().st_size < 20_000
        assert command("diff", reproducer).exit_code == 1
    assert command("diff", reproducer).exit_code == 0


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((lambda: tiny.Model("qwen35moe").quantise("Q4_0"), ["--mode", mode]) for mode in MODES),
        (lambda: tiny.Model("gemma3"), ["--exact"]),
        (lambda: tiny.Model("llama").quantise("Q8_0"), ["--compact", "--reference", "exact"]),
        (lambda: tiny.from_spec("minimax-m3"), []),
    ],
)
def test_a_healthy_model_has_no_departure(write, model, options):
    result = command("diff", write(model()), *options)
    assert (result.exit_code, bool(re.search(r"No node departs.*: (\d+) of \1 ", result.stdout))) == (0, True), (
        result.stdout
    )


def test_a_fault_in_keeping_the_cache_shows_at_the_attention_that_reads_it(write, monkeypatch):
    monkeypatch.setattr(
        "ov_frontend.runtime.host_cache.HostCache.append", lambda self, *_: self._lengths.update({0: 6})
    )
    result = command("diff", write(tiny.Model("llama")), "--mode", "static")
    assert re.search(r"tokens 6-6 .* FLASH_ATTN_EXT +blk.0.attn .*DEPARTS", result.stdout)


def test_values_beyond_f16_are_flagged(write):
    result = command("diff", write(tiny.overflowing("gemma3")))
    assert result.exit_code == 0
    assert "beyond f16\n" in result.stdout


def test_nan_is_traced_to_the_node_that_first_has_it(write):
    model = tiny.Model("llama")
    model.tensors["blk.1.ffn_up.weight"][3, 3] = float("nan")
    result = command("diff", write(model))
    assert result.exit_code == 1
    assert re.search(r"blk.1.ffn_up .*NaN", result.stdout)
    assert re.search(r"first node .* MUL_MAT 'blk.1.ffn_up'", result.stdout)


@pytest.mark.parametrize("options", [[], ["-p", 100], ["--mode", "static"]])
def test_a_profile_has_ops_layers_and_fusions(write, options):
    report = command("profile", write(tiny.Model("qwen3", width=512, ff=2048).quantise("Q8_0")), *options).stdout
    shares = {name: float(share) for name, share in re.findall(r"^(.+?) +[\d.]+ +([\d.]+)%", report, re.MULTILINE)}
    assert {"MUL_MAT", "FLASH_ATTN_EXT", "layer 0", "layer 1", "head"} <= shares.keys()
    assert sum(share for name, share in shares.items() if name.isupper() or name == "(other)") == pytest.approx(
        100, abs=1
    )
    assert re.search(r"9 RMS +RMS_NORM \+ MUL", report)

"""`dump`, and loading what it writes."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import ov_frontend
import tiny
from harness import command, exported, stepwise
from llama_reference import Llama
from ov_frontend import FrontendError

TOKENS = tiny.tokens(12)


def dumped(path, *options):
    target = path.with_name(f"dump{len(list(path.parent.iterdir()))}.json")
    assert command("dump", path, "--format", "json", "-o", target, *options).exit_code == 0
    return target


@pytest.mark.parametrize("source", ["builtin", "llama.cpp"])
@pytest.mark.parametrize("architecture", ["gemma3", "qwen3moe", "qwen3next"])
def test_json_round_trips_to_equal_logits(write, architecture, source):
    path = write(tiny.Model(architecture).quantise("Q4_0"))
    direct, loaded = ov_frontend.load(path, source=source), ov_frontend.load(dumped(path, "--source", source))
    np.testing.assert_array_equal(stepwise(direct, TOKENS, 9), stepwise(loaded, TOKENS, 9))


def test_a_dump_moves_with_its_model_and_names_one_that_is_missing(write, tmp_path):
    path, elsewhere = write(tiny.from_spec("qwen4exp")), tmp_path / "elsewhere"
    elsewhere.mkdir()
    expected, dump = Llama(path).logits(TOKENS), Path(shutil.move(dumped(path), elsewhere))
    moved = Path(shutil.move(path, elsewhere))
    assert tiny.error(ov_frontend.load(exported(dump, "--exact")).eval(TOKENS, True), expected) < 1e-5
    moved.unlink()
    with pytest.raises(FrontendError, match=f"needs {path.name}"):
        ov_frontend.load(dump)


@pytest.mark.parametrize("type", ["F32", "F16", "Q4_K", "Q6_K", "IQ4_XS"])
def test_random_weights_need_no_model_and_repeat(write, type):
    model = tiny.Model("llama", width=256, head=64, ff=256, experts=3)
    path = write(model if type == "F32" else model.quantise(type))
    dump = dumped(path, "--random-weights")
    path.unlink()
    first, second = (
        ov_frontend.load(dump, mode=mode, exact=True).eval(TOKENS, True) for mode in ("stateful", "stateless")
    )
    assert dump.stat().st_size < 100_000
    assert tiny.error(first, second) < 1e-6
    assert 0.1 < first.std() < 10


def test_dumps_of_format_version_1_still_open():
    """The file was written with --random-weights from tiny.Model("qwen3next", layers=2). Never write it again."""
    dump = Path(__file__).parent / "data" / "dump-v1.json"
    assert command("diff", dump, "--exact").exit_code == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_dump_that_a_shell_has_re_encoded_opens(write, encoding):
    dump = dumped(write(tiny.Model("llama", layers=1)))
    dump.write_text(dump.read_text(), encoding=encoding, newline="\r\n")
    assert ov_frontend.load(dump).n_vocab == 96


def test_text_has_roles_sizes_parameters_and_aliases(write):
    text = command("dump", write(tiny.Model("qwen35"))).stdout
    assert re.search(r"^ - +\d+: \[ +128, n_tokens, +1, +1\] +RMS_NORM +blk.0.attn_norm +\[", text, re.MULTILINE)
    assert re.search(r"inp_pos +input: position_planes\n", text)
    assert re.search(r"cache_k_l1 +cache: key 0: 2 heads of 32\n", text)
    assert re.search(r"cache_s_l0 +state: recurrent\n", text)
    assert re.search(r"cache_k_l1: SET_ROWS #\d+ at 0 \(writes\), VIEW", text)
    assert "qwen35.ssm.state_size = 16\n" in text


def test_a_static_graph_has_numbers_and_its_padding_inputs(write):
    text = command("dump", write(tiny.Model("qwen35")), "--device", "NPU", "--graph", "decode_256").stdout
    assert "n_kv = 256" in text and "is_real" in text and "n_tokens" not in text.partition("=== GRAPH")[2]


def test_filters(write):
    path = write(tiny.Model("qwen3", layers=3))

    def names(*options):
        return re.findall(
            r"^ - +\d+: \[.*?\] +([A-Z_]+) +(\S*) +\[", command("dump", path, *options).stdout, re.MULTILINE
        )

    assert names("--layer", 1, "--op", "flash_attn_ext") == [("FLASH_ATTN_EXT", "blk.1.attn")]
    assert [name for _, name in names("--name", "*.ffn_d*")] == [f"blk.{layer}.ffn_down" for layer in range(3)]
    assert names("--layer", 0, "--op", "RMS_NORM")[0] == ("RMS_NORM", "blk.0.attn_norm")
    assert "no node passes" in command("dump", path, "--layer", 7).stderr
    piece = json.loads(command("dump", path, "--format", "json", "--op", "GLU").stdout)
    assert [tensor["op"] for tensor in piece["tensors"]] == ["NONE", "NONE", "GLU"] * 3
    listed = json.loads(command("dump", path, "--openvino", "--format", "json", "--layer", 2, "--op", "Swish").stdout)
    assert [entry["op"] for entry in listed["entries"]][-1] == "Swish" and len(listed["entries"]) <= 3


def test_a_dump_reads_no_weight(write, monkeypatch):
    path = write(tiny.Model("qwen3").quantise("Q8_0"))
    monkeypatch.setattr("ov_frontend.lowering.constants.pack", None)
    monkeypatch.setattr("ov_frontend.conversion.digest", None)
    assert [command("dump", path, "--format", f).exit_code for f in ("text", "json", "dot", "html", "splits")] == [
        0
    ] * 5


def renamed(dump, name):
    fields = json.loads(dump.read_text())
    for tensor in fields["tensors"]:
        tensor["name"] = tensor["name"] if "weight" in tensor else name
    dump.write_text(json.dumps(fields))
    return dump


def test_names_stay_text_in_dot_and_on_a_terminal(write):
    dump = renamed(dumped(write(tiny.Model("llama", layers=1))), '"]; x -> y \\N\x1b[2J\n')
    assert "\x1b" not in command("dump", dump, color=True).stdout
    without_strings = re.sub(r'"(\\.|[^"\\])*"', "", command("dump", dump, "--format", "dot").stdout)
    assert "x -> y" not in without_strings and '"' not in without_strings


def test_a_graph_that_will_not_convert_is_dumped_and_split(write):
    path = write(tiny.Model("llama", layers=3))
    dump = dumped(path)
    dump.write_text(dump.read_text().replace('"op": "GLU"', '"op": "MAP_CUSTOM2"'))
    assert "will not convert = the graph has ops with no translation: MAP_CUSTOM2" in command("dump", dump).stdout
    report = command("dump", dump, "--format", "splits", "--device", "NPU").stdout
    assert "Pieces: 4 on the NPU, 3 elsewhere" in report and "3 refused" in report
    assert "Pieces: 1 on the NPU, 0 elsewhere" in command("dump", path, "--format", "splits", "--device", "NPU").stdout


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 1', '"format_version": 7', "upgrade"),
        ('"src": []', '"src": [900]', "not an earlier tensor"),
        ('"n_tokens"', '"__import__(1)"', "not a size"),
        ('"outputs"', '"results"', "lacks 'outputs'"),
        ("token_embd.weight", "other.weight", "not the model of"),
    ],
)
def test_a_damaged_dump_is_named(write, old, new, cause):
    dump = dumped(write(tiny.Model("llama", layers=1)))
    assert old in dump.read_text()
    dump.write_text(dump.read_text().replace(old, new, 1))
    with pytest.raises(FrontendError, match=cause):
        ov_frontend.load(dump)


def test_the_model_is_never_overwritten(write):
    path = write(tiny.Model("llama", layers=1))
    assert "the model itself" in command("dump", path, "-o", path).stderr

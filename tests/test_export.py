"""Exported folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ov_frontend
import tiny
from harness import command, exported, nodes, read_graph, stepwise
from llama_reference import Llama
from ov_frontend import FrontendError
from ov_frontend.export import writer
from tiny import Model

KINDS = {
    "static": ["--device", "NPU", "-c", 32, "-ub", 8],
    "stateful": [],
    "stateless": ["--mode", "stateless"],
    "onnx": ["--format", "onnx"],
}
TOKENS = tiny.tokens(30)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("architecture", ["llama", "gemma3"])
def test_a_moved_export_runs_without_its_gguf(write, tmp_path, kind, architecture):
    path = write(Model(architecture, vocabulary=tiny.chat_vocabulary()))
    expected = Llama(path).logits(TOKENS)
    text = command("run", path, "-p", "hi", "--temp", 0, "-n", 4, "--exact").stdout
    folder = exported(path, *KINDS[kind], "--exact").rename(tmp_path / "moved 模型")
    path.unlink()
    assert tiny.error(stepwise(ov_frontend.load(folder), TOKENS, 11), expected) < 1e-6
    assert command("run", folder, "-p", "hi", "--temp", 0, "-n", 4).stdout == text
    assert path.name in command("info", folder).stdout


def test_static_graphs_share_one_copy_of_the_weights_and_return_only_new_rows(write):
    path = write(Model("qwen3", width=512, ff=1024).quantise("Q4_0"))
    folder = exported(path, "--device", "NPU", "-c", 64, "-ub", 16)
    names = {xml.stem for xml in folder.glob("*.xml")}
    assert names == {"prefill", "prefill_all_logits", "decode_16", "decode_32", "decode_64"}
    assert [file.name for file in folder.glob("*.bin")] == ["weights.bin"]
    assert (folder / "weights.bin").stat().st_size < 1.05 * path.stat().st_size
    for name in names:
        model = read_graph(folder, name)
        n_tokens = 16 if "prefill" in name else 1
        assert not model.is_dynamic() and not nodes(model, "ScatterUpdate")
        assert [list(port.shape) for port in model.outputs[1:]] == [[1, 2, n_tokens, 32]] * 4


def test_padding_changes_no_logit(write):
    path = write(Model("gemma3"))
    padded, whole = (ov_frontend.load(path, mode="static", n_ctx=32, prefill_chunk=n, exact=True) for n in (32, 7))
    np.testing.assert_allclose(padded.eval(TOKENS[:7], True), whole.eval(TOKENS[:7], True), atol=1e-5)


def test_a_chunk_as_long_as_there_are_heads(write):
    path = write(Model("llama", heads=4, kv_heads=4))
    session = ov_frontend.load(path, mode="static", n_ctx=32, prefill_chunk=4, exact=True)
    assert tiny.error(stepwise(session, TOKENS, 24), Llama(path).logits(TOKENS)) < 1e-9


def test_other_files_are_never_overwritten(write, tmp_path):
    path = write(Model("llama"))
    (folder := tmp_path / "out").mkdir()
    (folder / "notes.txt").write_text("mine")
    for destination in (folder, folder / "notes.txt"):
        result = command("convert", path, "-o", destination)
        assert result.exit_code == 1 and "already exists" in result.stderr
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("notes.txt", "mine")]
    (folder / "notes.txt").unlink()
    assert command("convert", path, "-o", folder).exit_code == 0


def test_an_interrupted_export_leaves_nothing(write, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    path = write(Model("llama"))
    monkeypatch.setattr(writer, "write_genai_files", interrupt)
    assert command("convert", path, "-o", tmp_path / "out").exit_code == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.fixture(scope="module")
def static_export(tmp_path_factory):
    return exported(Model("llama").write(tmp_path_factory.mktemp("static") / "m.gguf"), *KINDS["static"])


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("weights.bin", lambda data: data[:1000], "weights.bin has 1,000 bytes, not"),
        ("decode_8.xml", lambda data: None, "decode_8.xml is missing"),
        ("prefill.xml", lambda data: data[:1000], "graph prefill"),
        ("metadata.json", lambda data: data[:10], "metadata.json is damaged"),
        ("manifest.json", lambda data: data[:10], "manifest.json is damaged"),
        ("manifest.json", lambda data: data.replace(b'"format_version": 2', b'"format_version": 9'), "upgrade"),
        ("manifest.json", lambda data: data.replace(b'"prefill":', b'"../prefill":'), "not a plain file name"),
        ("manifest.json", lambda data: b"{}", "lacks 'format_version'"),
    ],
)
def test_a_damaged_export_is_named(static_export, tmp_path, name, damage, cause):
    path = shutil.copytree(static_export, tmp_path / "copy") / name
    data = damage(path.read_bytes())
    path.unlink() if data is None else path.write_bytes(data)
    with pytest.raises(FrontendError, match=cause):
        ov_frontend.load(path.parent)


def test_an_export_checked_out_on_windows_still_runs(static_export, tmp_path):
    folder = shutil.copytree(static_export, tmp_path / "copy")
    for path in (*folder.glob("*.xml"), *folder.glob("*.json")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_array_equal(*(ov_frontend.load(f).eval(TOKENS) for f in (folder, static_export)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mode": "stateful"}, "in static mode"),
        ({"n_ctx": 33}, "at most 32"),
        ({"prefill_chunk": 16}, "chunk of 8"),
        ({"exact": True}, "without --exact"),
    ],
)
def test_a_choice_that_the_export_has_settled_is_not_passed_over(static_export, options, cause):
    with pytest.raises(FrontendError, match=cause):
        ov_frontend.load(static_export, **options)


def test_a_stateful_export_takes_a_larger_context_unless_longrope_forbids_it(write):
    assert ov_frontend.load(exported(write(Model("phi3")), "-c", 16), n_ctx=64).eval(TOKENS).shape == (1, 96)
    long_rope = Model("phi3").add("rope_factors_long.weight", 16).add("rope_factors_short.weight", 16)
    with pytest.raises(FrontendError, match="at most 16"):
        ov_frontend.load(exported(write(long_rope), "-c", 16), n_ctx=64)


def test_the_manifest_has_npu_properties_with_a_bank_for_each_model(write, static_export):
    other = exported(write(Model("qwen2")), *KINDS["static"])
    first, second = (json.loads((folder / "manifest.json").read_text()) for folder in (static_export, other))
    assert first["format_version"] == 2 and first["npu_properties"]["NPUW_FOLD"] == "YES"
    assert first["npu_properties"]["NPUW_WEIGHTS_BANK"] != second["npu_properties"]["NPUW_WEIGHTS_BANK"]


@pytest.mark.parametrize("kind", KINDS)
def test_folders_of_format_version_1_still_open(write, tmp_path, kind):
    """The archive holds exports of `released_model()`. It must never be made again."""
    shutil.unpack_archive(Path(__file__).parent / "data" / "exports-v1.tar.xz", tmp_path / "v1", filter="data")
    session = ov_frontend.load(tmp_path / "v1" / kind)
    assert tiny.error(stepwise(session, TOKENS, 11), Llama(write(released_model())).logits(TOKENS)) < 1e-3
    assert session.generate("hi").prompt[:7] == [tiny.IM_START, *b"user\n", 261]


def released_model():
    return Model("gemma3", width=32, heads=2, kv_heads=1, head=16, ff=32, tied=True, vocabulary=tiny.chat_vocabulary())

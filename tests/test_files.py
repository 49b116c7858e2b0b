"""Files as people have them: each gives the clean file's logits, or a message that names the cause."""

import struct

import gguf
import numpy as np
import pytest

import ov_frontend
import tiny
from harness import command
from llama_reference import Llama
from ov_frontend import FrontendError
from ov_frontend.weights.gguf_file import GgufFile
from tiny import Model

TOKENS = tiny.tokens(10)


def logits(path):
    return ov_frontend.load(path, exact=True).eval(TOKENS, all_logits=True)


def refusal(path, **options):
    with pytest.raises(FrontendError) as error:
        ov_frontend.convert(path, **options)
    assert "\n" not in str(error.value)
    return str(error.value)


def patched(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    return path


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Llama(Model("llama").write(tmp_path_factory.mktemp("clean") / "clean.gguf")).logits(TOKENS)


@pytest.fixture
def shards(tmp_path):
    model = Model("llama")
    model.tensors["output.weight"] = model.tensors.pop("output.weight")  # into the last shard
    model.write(tmp_path / "m.gguf", split_max_tensors=8)
    return sorted(tmp_path.glob("m-*"))


def test_any_shard_gives_the_whole_model(shards, clean):
    assert len(shards) == 3
    for path in (*shards, shards[0].parent):
        assert tiny.error(logits(path), clean) < 1e-9


def test_a_missing_shard_is_named(shards):
    shards[2].unlink()
    assert "m-00003-of-00003.gguf" in refusal(shards[1])


def test_a_renamed_shard_says_how_to_name_it(shards):
    assert "NAME-00001-of-00003.gguf" in refusal(shards[0].rename(shards[0].with_name("model.gguf")))


def test_an_ollama_blob_in_an_awkward_place(tmp_path, clean):
    model = Model("llama").add("v.blk.0.attn_q.weight", 8, 8).add("mm.0.weight", 8).add("blk.2.nextn.enorm.weight", 8)
    model.set({"block_count": 3, "nextn_predict_layers": 1, "rope.dimension_sections": [8, 4, 4]})
    (folder := tmp_path / "my models 模型").mkdir()
    path = model.write(folder / "sha256-0123abcd")
    path.chmod(0o444)
    folder.chmod(0o555)
    assert tiny.error(logits(str(path)), clean) < 1e-9
    assert list(folder.iterdir()) == [path]


@pytest.mark.parametrize("heads", [(2, "INT32"), (2, "UINT64"), (2, "UINT8"), [2, 2]])
def test_sizes_of_any_integer_type(write, clean, heads):
    assert tiny.error(logits(write(Model("llama").set({"attention.head_count_kv": heads}))), clean) < 1e-9


def test_version_2_with_a_custom_alignment(tmp_path, clean):
    path = patched(Model("llama").write(tmp_path / "m.gguf", alignment=256), b"GGUF\x03", b"GGUF\x02")
    assert tiny.error(logits(path), clean) < 1e-9


@pytest.mark.parametrize("key", [key for key in Model("gemma3").keys if key.startswith("gemma3.")])
def test_a_missing_key_has_llama_cpps_default_or_is_named(write, key):
    model = Model("gemma3", kv_heads=4)
    del model.keys[key]
    path = write(model)
    try:
        actual = logits(path)
    except FrontendError as error:
        assert key in str(error)
        with pytest.raises(RuntimeError):
            Llama(path)
    else:
        reference = write(model.set({"vocab_size": model.n_vocab}))  # llama.cpp needs it without a vocabulary
        assert tiny.error(actual, Llama(reference).logits(TOKENS)) < 1e-6


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"block_count": "two"}, "llama.block_count must be an integer"),
        ({"block_count": 2**31}, "1 to 1024"),
        ({"block_count": 3}, "lacks the tensor blk.2"),
        ({"block_count": 1}, "does not use: blk.1"),
        ({"attention.head_count": 0}, "llama.attention.head_count must be"),
        ({"attention.head_count_kv": 3}, "not a multiple"),
        ({"feed_forward_length": [192]}, "or 2 of them"),
        ({"feed_forward_length": 200}, "has the shape [128, 192] and the metadata implies [128, 200]"),
        ({"rope.freq_base": float("nan")}, "llama.rope.freq_base must be"),
        ({"rope.scaling.type": "dynamic"}, "'dynamic'"),
        ({"rope.dimension_count": 64}, "at most 32"),
        ({"attention.causal": False}, "non-causal"),
    ],
)
def test_bad_metadata_is_named(write, keys, cause):
    assert cause in refusal(write(Model("llama").set(keys)))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"tjgg\x03\0\0\0", "older than GGUF"),
        (b"PK\x03\x04", "zip archive"),
        (b"hello", "not a GGUF file"),
        (b"GGUF\0\0\0\x03", "big-endian"),
        (b"GGUF\x01\0\0\0", "version 1"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), "tensors and the limit is"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 2**60), "keys and the limit is"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 2**63), "header needs"),
        (b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 8, 2**40), "array elements and the limit"),
        (b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 9, 1), "invalid type 9"),
    ],
)
def test_a_wrong_file_has_its_own_diagnosis(tmp_path, contents, cause):
    (path := tmp_path / "model.gguf").write_bytes(contents)
    assert cause in refusal(path)


def test_ggufs_that_are_not_language_models(write):
    adapter, vocabulary = Model("llama"), Model("llama")
    adapter.keys["general.type"] = "adapter"
    vocabulary.tensors.clear()
    assert "LoRA" in refusal(write(adapter))
    assert "only a vocabulary" in refusal(write(vocabulary))
    assert "projector" in refusal(write(Model("clip")))


def test_a_file_cut_anywhere_gives_both_sizes(write, tmp_path):
    data = write(Model("llama", layers=1)).read_bytes()
    for length in [*range(4, 1500, 7), len(data) // 2, len(data) - 1]:
        (path := tmp_path / f"cut{length}.gguf").write_bytes(data[:length])
        with pytest.raises(FrontendError, match=rf"needs [\d,]+ bytes and the file has {length:,};"):
            GgufFile.open(path)


def test_a_damaged_header_never_gives_another_error(write, tmp_path):
    data, random = write(Model("gemma3", layers=1)).read_bytes(), np.random.default_rng(0)
    n_refused = 0
    for trial in range(400):
        damaged = bytearray(data)
        damaged[random.integers(1500)] = random.choice([0, 1, 2, 9, 127, 255])
        (path := tmp_path / f"damaged{trial}.gguf").write_bytes(damaged)
        result = command("info", path)
        n_refused += result.exit_code == 1 or "Runs          no" in result.stdout
    assert n_refused > 100


def with_type(path, name, type_id):
    entry = name.encode() + struct.pack("<IQQ", 2, *GgufFile.open(path).tensors[name].ne)
    return patched(path, entry + struct.pack("<I", 0), entry + struct.pack("<I", type_id))


def test_a_row_length_that_its_type_cannot_have(write):
    path = with_type(write(Model("llama")), "blk.0.attn_q.weight", gguf.GGMLQuantizationType.Q4_K)
    assert "rows of 128 and Q4_K needs a multiple of 256" in refusal(path)


def test_all_that_is_unsupported_is_named_at_once_and_info_still_works(write):
    path = with_type(with_type(write(Model("newnet")), "blk.0.attn_q.weight", 200), "blk.1.ffn_up.weight", 137)
    info = command("info", path)
    assert info.exit_code == 0
    assert all(cause in info.stdout for cause in ("type 200", "type 137"))
    assert all(cause in refusal(path, source="builtin") for cause in ("'newnet'", "type 200", "type 137"))
    assert "newnet" in refusal(write(Model("newnet")))
    assert "groups of experts" in refusal(write(Model("llama").set({"expert_group_count": 4})), source="builtin")

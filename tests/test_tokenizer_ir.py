"""A tokenizer IR gives libllama's ids, or is not written."""

import numpy as np
import openvino_genai as genai
import pytest

from llama_reference import Llama
from ov_frontend.export.genai import write_genai_files
from ov_frontend.weights.gguf_file import GgufFile
from ov_translators.toolkit import ov
from test_tokenizer import LONG_TEXT, TEXTS, byte_pairs, plamo, rwkv, unigram, word_pieces, write_vocabulary


def write_files(keys, write, folder):
    path = write_vocabulary(write, keys)
    write_genai_files(GgufFile.open(path).metadata, folder)
    return path


@pytest.mark.parametrize("name", ["gemma4", "llama-bpe", "afmoe", "superbpe"])
def test_it_gives_llama_cpps_ids(write, tmp_path, name):
    llama = Llama(write_files(byte_pairs(pre=name, add_eos_token=True), write, tmp_path), vocabulary_only=True)
    tokenizer = genai.Tokenizer(str(tmp_path))
    for text in filter(None, [*TEXTS[::3], LONG_TEXT]):
        ids = llama.tokenize(text, add_special=True, parse_special=True)
        assert tokenizer.encode(text).input_ids.data[0].tolist() == ids, ascii(text[:200])
        assert tokenizer.decode(ov.Tensor(np.array([ids]))) == [b"".join(map(llama.piece, ids)).decode()]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        *((keys, keys["model"]) for keys in (word_pieces(), unigram(), rwkv(), plamo())),
        *((byte_pairs(pre=name), name) for name in ("mmbert", "soprano", "nemotron-3.5-embed")),
        (byte_pairs(pre="domyn-small", **{"metaspace.prepend_scheme": "first"}), "first"),
    ],
)
def test_what_it_cannot_express_is_named_and_left_out(write, tmp_path, caplog, keys, cause):
    write_files(keys, write, tmp_path)
    assert "No tokenizer IR was written" in caplog.text and repr(cause) in caplog.text
    assert not list(tmp_path.glob("*.xml"))

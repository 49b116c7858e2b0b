"""BERT models against libllama's embeddings."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import ov_frontend
from harness import command, exported
from llama_reference import Llama
from ov_frontend import FrontendError
from ov_frontend.options import MODES
from tiny_encoders import WORDS, bert

TEXTS = ["The cats sat.", "a", "x y z unknown " * 12, "", "[SEP] a"]


def expected(path):
    llama = Llama(path)
    rows = np.array([llama.embedding(llama.tokenize(text, add_special=True)) for text in TEXTS])
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("architecture", "pooling"), [("bert", 1), ("bert", 2), ("nomic-bert", 1), ("nomic-bert", 3)])
def test_embeddings_are_llama_cpps(write, architecture, pooling, mode):
    path = write(bert(architecture, pooling))
    assert ov_frontend.load_embedder(path, mode=mode).embed(TEXTS) == pytest.approx(expected(path), abs=5e-4)


@pytest.mark.parametrize("options", [["--device", "NPU"], []])
def test_the_command_on_an_export(write, options):
    path = write(bert())
    folder = exported(path, *options)
    for result in (command("embed", folder, *TEXTS), command("embed", folder, input="\ufeff" + "\r\n".join(TEXTS))):
        assert np.array(list(map(json.loads, result.stdout.splitlines()))) == pytest.approx(expected(path), abs=2e-3)


def test_a_checkpoint_is_packed_with_its_pooling(write, tmp_path):
    model, folder = bert(pooling=2), tmp_path / "checkpoint"
    names = {"token_embd": "embeddings.word_embeddings", "token_types": "embeddings.token_type_embeddings"}
    names |= {"position_embd": "embeddings.position_embeddings", "token_embd_norm": "embeddings.LayerNorm"}
    names |= {"blk": "encoder.layer", "attn_output": "attention.output.dense", "ffn_up": "intermediate.dense"}
    names |= {"attn_output_norm": "attention.output.LayerNorm", "layer_output_norm": "output.LayerNorm"}
    names |= {f"attn_{x[0]}": f"attention.self.{x}" for x in ("query", "key", "value")} | {"ffn_down": "output.dense"}
    (folder / "1_Pooling").mkdir(parents=True)
    weights = {".".join(names.get(part, part) for part in name.split(".")): x for name, x in model.tensors.items()}
    save_file(weights, folder / "model.safetensors")
    config = {"model_type": "bert", "hidden_act": "gelu", "hidden_size": 128, "intermediate_size": 192}
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 64}
    config |= {"layer_norm_eps": 1e-12, "type_vocab_size": 2, "vocab_size": len(WORDS)}
    tokenizer = {
        "normalizer": {"type": "BertNormalizer", "lowercase": True},
        "model": {"vocab": {"##s" if word == "s" else word.lstrip("▁"): i for i, word in enumerate(WORDS)}},
        "added_tokens": [{"id": i, "content": WORDS[i], "special": True} for i in range(5)],
    }
    files = {"config": config, "tokenizer": tokenizer, "modules": [{"type": "st.Transformer"}, {"type": "st.Pooling"}]}
    for name, contents in (files | {"1_Pooling/config": {"pooling_mode_cls_token": True}}).items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    assert ov_frontend.load_embedder(folder).embed(TEXTS) == pytest.approx(expected(write(model)), abs=5e-4)
    (folder / "modules.json").write_text('[{"type": "sentence_transformers.models.Dense"}]')
    with pytest.raises(FrontendError, match="ends with Dense"):
        ov_frontend.load_embedder(folder)


def test_what_cannot_be_embedded_is_named(write, chat_model):
    path = write(bert())
    for arguments, cause in [
        (["embed", path, "a", "a " * 63], "text 2 has 65 tokens and the context is 64"),
        (["embed", path, "a", "-c", 65], "only 64 positions"),
        (["embed", write(bert(pooling=4)), "a"], "ranks"),
        (["embed", chat_model, "a"], "use `ov-frontend run`"),
        (["run", path, "-p", "a"], "use `ov-frontend embed`"),
    ]:
        result = command(*arguments)
        assert result.exit_code == 1 and cause in result.stderr

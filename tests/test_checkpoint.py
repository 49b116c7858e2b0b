"""Packed safetensors checkpoints, against a forward pass in the checkpoint's own conventions."""

import json

import numpy as np
import pytest
import sentencepiece
from safetensors.numpy import save_file

import ov_frontend
import tiny
from llama_reference import Llama
from ov_frontend import FrontendError, Tokenizer
from ov_frontend.hub import locate
from ov_frontend.hub.checkpoint import packed_checkpoint
from ov_frontend.weights.gguf_file import GgufFile

NAMES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "blk": "model.layers",
    "output": "lm_head",
    "attn_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    "attn_output": "self_attn.o_proj",
    **{f"attn_{x}": f"self_attn.{x}_proj" for x in "qkv"},
    **{f"attn_{x}_norm": f"self_attn.{x}_norm" for x in "qk"},
    **{f"ffn_{x}": f"mlp.{x}_proj" for x in ("gate", "up", "down")},
}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
TOKENS = tiny.tokens(40)


def write_checkpoint(folder, architecture, **config):
    vocabulary = tiny.chat_vocabulary()
    model = tiny.Model(architecture, layers=1, vocabulary=vocabulary, tied=architecture == "qwen3")
    model.add_beside("bias", "attn_q", "attn_k", "attn_v")
    weights = {".".join(NAMES.get(p, p) for p in n.split(".")): w.astype(np.float16) for n, w in model.tensors.items()}
    for shard in (1, 2):
        save_file(dict(list(weights.items())[shard - 1 :: 2]), folder / f"model-0000{shard}-of-00002.safetensors")
    words = vocabulary["tokenizer.ggml.tokens"]
    sizes = {"hidden_size": 128, "intermediate_size": 192, "num_attention_heads": 4, "num_key_value_heads": 2}
    sizes |= {"num_hidden_layers": 1, "max_position_embeddings": 512, "vocab_size": len(words)}
    files = {
        "config.json": {"architectures": [f"{architecture.title()}ForCausalLM"], "rms_norm_eps": 1e-5} | sizes | config,
        "tokenizer_config.json": {"chat_template": tiny.CHAT_TEMPLATE, "eos_token": "<|im_end|>"},
        "tokenizer.json": {
            "model": {"vocab": {word: i for i, word in enumerate(words)}, "merges": [["h", "i"]]},
            "pre_tokenizer": {"type": "ByteLevel"},
            "added_tokens": [{"id": i, "content": words[i], "special": i < 260} for i in range(256, 261)],
        },
    }
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))
    return {name.removeprefix("model.").removeprefix("layers.0."): w.astype(np.float64) for name, w in weights.items()}


def forward(weights, frequencies):
    def norm(name, x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def heads(name, x):
        x = linear(f"self_attn.{name}_proj", x).reshape(len(TOKENS), -1, 32).swapaxes(0, 1)
        x = norm(f"self_attn.{name}_norm", x) if f"self_attn.{name}_norm.weight" in weights else x
        turned = (x[..., :16] + 1j * x[..., 16:]) * np.exp(1j * np.outer(range(len(TOKENS)), frequencies))
        return np.repeat(x if name == "v" else np.concatenate([turned.real, turned.imag], -1), 4 // len(x), axis=0)

    x = weights["embed_tokens.weight"][TOKENS]
    q, k, v = (heads(name, norm("input_layernorm", x)) for name in "qkv")
    odds = np.tril(np.exp(q @ k.swapaxes(1, 2) / 32**0.5))
    x = x + linear("self_attn.o_proj", (odds / odds.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape))
    gate, up = (linear(f"mlp.{name}_proj", norm("post_attention_layernorm", x)) for name in ("gate", "up"))
    x = x + linear("mlp.down_proj", gate / (1 + np.exp(-gate)) * up)
    return linear("lm_head" if "lm_head.weight" in weights else "embed_tokens", norm("norm", x))


def llama3_frequency(frequency):
    wavelength = 2 * np.pi / frequency
    if wavelength < 64 / 4:
        return frequency
    smooth = max(0, (64 / wavelength - 1) / (4 - 1))
    return (1 - smooth) * frequency / 8 + smooth * frequency


@pytest.mark.parametrize(
    ("architecture", "scaling", "scale"),
    [
        ("llama", None, lambda f: f),
        ("llama", LLAMA3_ROPE | {"original_max_position_embeddings": 64}, llama3_frequency),
        ("qwen2", {"type": "linear", "factor": 2.0}, lambda f: f / 2),
        ("qwen3", None, lambda f: f),
    ],
)
def test_logits_are_the_checkpoints(tmp_path, architecture, scaling, scale):
    weights = write_checkpoint(tmp_path, architecture, rope_theta=500.0, rope_scaling=scaling)
    expected = forward(weights, [scale(500 ** (-i / 16)) for i in range(16)])
    assert tiny.error(ov_frontend.load(tmp_path, exact=True).eval(TOKENS, all_logits=True), expected) < 1e-9
    assert tiny.error(Llama(locate(tmp_path)).logits(TOKENS), expected) < 1e-4


def test_the_tokenizer_and_template_carry_over(tmp_path):
    write_checkpoint(tmp_path, "llama")
    session = ov_frontend.load(tmp_path)
    assert session.generate("hi").prompt[:9] == [tiny.IM_START, *b"user\n", 261, tiny.IM_END, 10]
    assert session.tokenizer.vocabulary.eos == tiny.IM_END


def test_a_sentencepiece_tokenizer_carries_over(tmp_path):
    write_checkpoint(tmp_path, "llama", vocab_size=400)
    options = {"model_type": "bpe", "vocab_size": 400, "byte_fallback": True, "remove_extra_whitespaces": False}
    with (tmp_path / "tokenizer.model").open("wb") as file:
        lines = iter(json.__doc__.splitlines())
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=file, minloglevel=2, **options)
    (tmp_path / "tokenizer.json").write_text('{"model": {"byte_fallback": true, "vocab": {}}}')
    text = "Encoding  objects: 世界"
    expected = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "tokenizer.model")).encode(text)
    assert Tokenizer.from_gguf(locate(tmp_path)).encode(text) == expected


def test_a_checkpoint_is_packed_once_for_each_tag_and_content(tmp_path):
    write_checkpoint(tmp_path, "llama")
    first = locate(tmp_path)
    written = first.stat().st_mtime_ns
    assert (locate(tmp_path), first.stat().st_mtime_ns) == (first, written)
    quantised = packed_checkpoint([tmp_path / "config.json", *tmp_path.glob("*.safetensors")], "q8_0")
    assert GgufFile.open(quantised).tensors["output.weight"].type == "Q8_0"
    write_checkpoint(tmp_path, "llama", rope_theta=99.0)
    assert locate(tmp_path) != first


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"architectures": ["T5Model"]}, "T5Model"), ({"rope_scaling": {"type": "dynamic"}}, "dynamic")],
)
def test_what_cannot_be_packed_is_named(tmp_path, cache_home, config, cause):
    write_checkpoint(tmp_path, "llama", **config)
    with pytest.raises(FrontendError, match=cause):
        locate(tmp_path)
    assert not [path for path in cache_home.rglob("*") if path.is_file()]


def test_a_cut_checkpoint_is_refused(tmp_path):
    write_checkpoint(tmp_path, "llama")
    shard = next(tmp_path.glob("*.safetensors"))
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(FrontendError, match="damaged"):
        locate(tmp_path)

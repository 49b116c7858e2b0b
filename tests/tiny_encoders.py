"""Tiny BERT and Whisper models with seeded random weights."""

import json
import struct
import wave
import zlib

import numpy as np
from safetensors.numpy import save_file

import tiny

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "▁the", "▁cat", "▁sat", "s", "▁.", *(f"▁{c}" for c in "abcxyz")]
WIDTH, HEADS, MELS, ROWS, POSITIONS, N_VOCAB = 32, 2, 80, 50, 24, 51865  # of Whisper, whose window is 1 s


def bert(architecture="bert", pooling=1):
    keys = {"model": "bert", "tokens": WORDS, "token_type": [3] * 5 + [1] * 11, "token_type_count": 2}
    keys |= {
        "bos_token_id": 2,
        "seperator_token_id": 3,
        "unknown_token_id": 1,
        "padding_token_id": 0,
        "mask_token_id": 4,
    }
    model = tiny.Model(
        architecture, layers=0, kv_heads=4, tied=True, vocabulary={f"tokenizer.ggml.{k}": v for k, v in keys.items()}
    )
    model.set({"block_count": 2, "context_length": 64, "pooling_type": pooling})
    model.set({"attention.layer_norm_epsilon": 1e-12, "attention.causal": False})
    del model.tensors["output_norm.weight"]
    shapes = {"attn_output": (128, 128), "ffn_up": (192, 128), "ffn_down": (128, 192)}
    shapes |= {"attn_output_norm": (128,), "layer_output_norm": (128,)}
    if architecture == "bert":
        shapes |= {f"attn_{x}": (128, 128) for x in "qkv"}
        model.add("position_embd.weight", 64, 128)
    else:
        shapes |= {"attn_qkv": (384, 128), "ffn_gate": (192, 128)}
    shapes = {f"blk.{layer}.{name}": shape for layer in range(2) for name, shape in shapes.items()}
    for name, shape in (shapes | {"token_embd_norm": (128,)}).items():
        model.add(f"{name}.weight", *shape)
        if architecture == "bert" or "norm" in name:
            model.add(f"{name}.bias", shape[0])
    return model.add("token_types.weight", 2, 128)


def whisper_weights():
    """By a checkpoint's names, each with whisper.cpp's."""
    layer = {"self_attn_layer_norm": "attn_ln", "final_layer_norm": "mlp_ln", "fc1": "mlp.0", "fc2": "mlp.2"}
    projections = {"q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "out"}
    layer |= {f"self_attn.{theirs}": f"attn.{own}" for theirs, own in projections.items()}
    cross = {f"encoder_attn.{theirs}": f"cross_attn.{own}" for theirs, own in projections.items()}
    cross["encoder_attn_layer_norm"] = "cross_attn_ln"
    modules = {"encoder.layer_norm": "encoder.ln_post", "decoder.layer_norm": "decoder.ln"}
    modules |= {name: name for name in ("encoder.conv1", "encoder.conv2")}
    for part, names in (("encoder", layer), ("decoder", layer | cross)):
        modules |= {f"{part}.layers.{i}.{a}": f"{part}.blocks.{i}.{b}" for i in range(2) for a, b in names.items()}
    unusual = {
        "fc1": (4 * WIDTH, WIDTH),
        "fc2": (WIDTH, 4 * WIDTH),
        "conv1": (WIDTH, MELS, 3),
        "conv2": (WIDTH, WIDTH, 3),
    }
    shapes = {
        ("encoder.embed_positions.weight", "encoder.positional_embedding"): (ROWS, WIDTH),
        ("decoder.embed_positions.weight", "decoder.positional_embedding"): (POSITIONS, WIDTH),
        ("decoder.embed_tokens.weight", "decoder.token_embedding.weight"): (N_VOCAB, WIDTH),
    }
    for theirs, own in modules.items():
        shape = (WIDTH,) if "norm" in theirs else unusual.get(theirs.rpartition(".")[2], (WIDTH, WIDTH))
        shapes[f"{theirs}.weight", f"{own}.weight"] = shape
        if "k_proj" not in theirs:
            shapes[f"{theirs}.bias", f"{own}.bias"] = shape[:1]

    def draw(name, shape):
        values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape)
        values = 0.1 * values + ("norm.weight" in name) if len(shape) == 1 else values / np.prod(shape[1:]) ** 0.5
        return (values * (4 if "positions" in name or "encoder_attn" in name else 1)).astype(np.float16)

    return {names: draw(names[0], shape) for names, shape in shapes.items()}


def whisper_text(token):
    return f" {token}"


def whisper_checkpoint(folder):
    folder.mkdir()
    save_file(
        {f"model.{name}": x.astype(np.float32) for (name, _), x in whisper_weights().items()},
        folder / "model.safetensors",
    )
    config = {"model_type": "whisper", "d_model": WIDTH, "num_mel_bins": MELS, "encoder_layers": 2, "decoder_layers": 2}
    config |= {"max_source_positions": ROWS, "max_target_positions": POSITIONS}
    config |= {"encoder_attention_heads": HEADS, "decoder_attention_heads": HEADS}
    (folder / "config.json").write_text(json.dumps(config))
    vocabulary = {tiny.byte_level(whisper_text(i).encode()): i for i in range(50257)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    return folder


def whisper_cpp_file(path):
    parts = [
        b"lmgg",
        struct.pack("<13i", N_VOCAB, ROWS, WIDTH, HEADS, 2, POSITIONS, WIDTH, HEADS, 2, MELS, 1, MELS, 201),
    ]
    parts += [bytes(4 * MELS * 201), struct.pack("<i", 50257)]
    parts += [struct.pack("<i", len(text)) + text.encode() for text in map(whisper_text, range(50257))]
    for (_, name), x in whisper_weights().items():
        is_half = x.ndim > 1 and "positional" not in name
        shape = (1, WIDTH) if "conv" in name and x.ndim == 1 else x.shape[::-1]
        parts += [struct.pack(f"<{3 + len(shape)}i", len(shape), len(name), is_half, *shape), name.encode()]
        parts.append(x.astype(np.float16 if is_half else np.float32).tobytes())
    path.write_bytes(b"".join(parts))
    return path


def chirp(seconds, rate=16000):
    time = np.arange(round(seconds * rate)) / rate
    return (0.5 * np.sin(2 * np.pi * (200 + 400 * time) * time)).astype(np.float32)


def write_wav(path, samples, rate=16000, n_channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((n_channels, 2, rate, 0, "NONE", ""))
        file.writeframes(np.repeat(np.rint(samples * 32768), n_channels).astype("<i2").tobytes())
    return path

"""Whisper as a GGUF file, from one of whisper.cpp's files or from a checkpoint."""

import json
import math
import re
import struct
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from ov_frontend.text.spelling import in_byte_level
from ov_frontend.weights.header import Cursor

from .packing import add_tensor, check_packable, checkpoint_tensors, packed

_SIGNATURES = {b"lmgg" + struct.pack("<i", n_vocab) for n_vocab in (51864, 51865, 51866)}
_QUANT_VERSION = 2  # in the thousands of the file's type
_RENAMED = {
    r"^model\.": "",
    r"layers\.": "blocks.",
    r"self_attn_layer_norm": "attn_ln",
    r"encoder_attn_layer_norm": "cross_attn_ln",
    r"final_layer_norm": "mlp_ln",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"layer_norm": "ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
}
# In the order of whisper.cpp's header, with a checkpoint's name for each.
_SIZES = {
    "audio.context_length": "max_source_positions",
    "audio.embedding_length": "d_model",
    "audio.head_count": "encoder_attention_heads",
    "audio.block_count": "encoder_layers",
    "context_length": "max_target_positions",
    "embedding_length": "d_model",
    "attention.head_count": "decoder_attention_heads",
    "block_count": "decoder_layers",
    "audio.mel_count": "num_mel_bins",
}


def is_whisper_cpp(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(8) in _SIGNATURES


def packed_whisper_cpp(source: Path) -> Path:
    def pack(path: Path) -> gguf.GGUFWriter:
        cursor = Cursor(source)
        _, _, *sizes, file_type = cursor.numbers("I", 3 + len(_SIZES))
        if file_type % 1000 > 1 and file_type // 1000 != _QUANT_VERSION:
            raise ValueError("it was quantised in a format that ggml has left; download a newer file")
        cursor.take(4 * math.prod(cursor.numbers("I", 2)))  # the mel filters, which are the same in every file
        tokens = [in_byte_level(cursor.take(cursor.number("I"))) for _ in range(cursor.count("I", "tokens", 1 << 16))]
        writer = _writer(path, sizes, tokens)
        while cursor.position < len(cursor.buffer):
            n_axes, name_length, type = cursor.count("I", "axes", 4), cursor.number("I"), Type(cursor.number("I"))
            shape = gguf.quant_shape_to_byte_shape(cursor.numbers("I", n_axes)[::-1] or [1], type)
            name = cursor.take(name_length).decode()
            writer.add_tensor(
                name, np.frombuffer(cursor.take(math.prod(shape)), np.uint8).reshape(shape), raw_dtype=type
            )
        return writer

    return packed([source], None, pack)


def pack_whisper(files: list[Path], config: dict[str, Any], tag: str | None, path: Path) -> gguf.GGUFWriter:
    ids = json.loads(files[0].with_name("tokenizer.json").read_bytes())["model"]["vocab"]
    writer = _writer(path, [config[key] for key in _SIZES.values()], sorted(ids, key=ids.get))
    for name, tensor in checkpoint_tensors(files):
        if name == "proj_out.weight":  # the token table again
            continue
        for old, new in _RENAMED.items():
            name = re.sub(old, new, name)
        values = gguf.dequantize(tensor.mmap_bytes(), Type[check_packable(name, tensor, tensor.dtype)])
        if re.fullmatch(r"encoder\.conv\d\.bias", name):
            writer.add_tensor(name, values.reshape(-1, 1))
        else:  # most were trained in f16 and only stored in f32
            is_half = np.array_equal(values, values.astype(np.float16))
            add_tensor(writer, name, tensor, (None if "positional" in name else tag) or ("F16" if is_half else None))
    return writer


def _writer(path: Path, sizes: list[int], tokens: list[str]) -> gguf.GGUFWriter:
    keys = dict(zip(_SIZES, sizes, strict=True))
    if keys["audio.head_count"] != keys["attention.head_count"] or not tokens:
        raise ValueError("its encoder and decoder differ in heads, or it has no tokens")
    writer = gguf.GGUFWriter(path, "whisper", use_temp_file=True)
    for key, size in keys.items():
        writer.add_uint32(f"whisper.{key}", size)
    writer.add_layer_norm_eps(1e-5)
    writer.add_tokenizer_model("whisper")
    writer.add_token_list(tokens)
    return writer

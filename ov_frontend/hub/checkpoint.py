"""Pack a safetensors checkpoint into a cached GGUF file."""

import json
import math
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from ov_frontend.errors import FrontendError

from .bert import pack_bert
from .checkpoint_vocabulary import add_vocabulary
from .packing import add_tensor, check_packable, checkpoint_tensors, packed
from .whisper import pack_whisper

_ARCHITECTURES = {
    "LlamaForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "MistralForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "Qwen2ForCausalLM": gguf.MODEL_ARCH.QWEN2,
    "Qwen3ForCausalLM": gguf.MODEL_ARCH.QWEN3,
}


def packed_checkpoint(files: list[Path], tag: str | None) -> Path:
    """`files` start with the config."""
    tag = tag and tag.upper()

    def pack(path: Path) -> gguf.GGUFWriter:
        config = json.loads(files[0].read_bytes())
        family = {"bert": pack_bert, "whisper": pack_whisper}.get(config.get("model_type"), _pack_decoder)
        return family(files, config, tag, path)

    return packed(files, tag, pack)


def _pack_decoder(files: list[Path], config: dict[str, Any], tag: str | None, path: Path) -> gguf.GGUFWriter:
    architecture = _architecture(config)
    config["head_dim"] = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture], use_temp_file=True)
    _add_sizes(writer, config)
    _add_rope(writer, config)
    add_vocabulary(writer, files[0].parent, config["vocab_size"])
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for source_name, tensor in checkpoint_tensors(files):
        name, rows = (
            check_packable(source_name, tensor, names.get_name(source_name, try_suffixes=(".weight", ".bias"))),
            None,
        )
        if architecture == gguf.MODEL_ARCH.LLAMA and (".attn_q." in name or ".attn_k." in name):
            # llama.cpp's Llama rotates neighbouring elements, where the checkpoint's rotates halves.
            halves = tensor.mmap_bytes().reshape(tensor.shape[0] // config["head_dim"], 2, config["head_dim"] // 2, -1)
            rows = halves.swapaxes(1, 2).reshape(*tensor.shape[:-1], -1)
        add_tensor(writer, name, tensor, tag, rows)
    return writer


def _architecture(config: dict[str, Any]) -> gguf.MODEL_ARCH:
    name = (config.get("architectures") or [config.get("model_type")])[0]
    if name not in _ARCHITECTURES:
        raise FrontendError(
            f"cannot pack a {name} checkpoint, only {', '.join(_ARCHITECTURES)}, BERT and Whisper; use a GGUF of it"
        )
    if config.get("hidden_act", "silu") != "silu" or config.get("use_sliding_window"):
        raise FrontendError("cannot pack a checkpoint with a sliding window or an activation other than SiLU")
    return _ARCHITECTURES[name]


def _add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_rope(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base, kind = (
        rope.get("rope_theta", config.get("rope_theta", 1e4)),
        rope.get("rope_type", rope.get("type")),
    )
    writer.add_rope_freq_base(base)
    if kind in ("linear", "yarn") and not {"attention_factor", "beta_fast", "beta_slow", "mscale"} & set(rope):
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(rope["factor"])
        writer.add_rope_scaling_orig_ctx_len(
            rope.get("original_max_position_embeddings", config["max_position_embeddings"])
        )
    elif kind == "llama3":
        # Slow frequencies are divided by the factor, fast ones are kept, and those between are blended.
        frequencies = base ** -(np.arange(0, config["head_dim"], 2) / config["head_dim"])
        turns = rope["original_max_position_embeddings"] * frequencies / math.tau
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        writer.add_tensor("rope_freqs.weight", (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32))
    elif kind not in (None, "default"):
        raise FrontendError(f"cannot pack a checkpoint with the rope scaling {rope}; use a GGUF of it")

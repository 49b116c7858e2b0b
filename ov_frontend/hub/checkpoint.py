"""Pack a safetensors checkpoint of the Llama or Qwen families into a cached GGUF file."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import xxhash
from gguf import GGMLQuantizationType as Type
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.progress import byte_progress
from ov_frontend.storage import cache_folder, digest, staged

from .checkpoint_vocabulary import add_vocabulary

_ARCHITECTURES = {
    "LlamaForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "MistralForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "Qwen2ForCausalLM": gguf.MODEL_ARCH.QWEN2,
    "Qwen3ForCausalLM": gguf.MODEL_ARCH.QWEN3,
}
_FLOAT_TYPES = ("F32", "F16", "BF16")
_TAGS = (*_FLOAT_TYPES, "Q8_0")


def packed_checkpoint(files: list[Path], tag: str | None) -> Path:
    """`files` start with the config. Without a tag, the weights keep their values."""
    folder, tag = files[0].parent, tag and tag.upper()
    if tag and tag not in _TAGS:
        raise FrontendError(f"a safetensors model packs as {', '.join(_TAGS)}; for {tag}, use a GGUF repository")
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    packer = digest(sorted(Path(__file__).parent.glob("checkpoint*.py")))
    path = cache_folder("packed") / f"{xxhash.xxh3_64_hexdigest(repr((stamps, tag, packer)).encode())}.gguf"
    if not path.exists():
        try:
            with staged(path) as staging:
                _pack(files, tag, staging)
        except KeyError as error:
            raise FrontendError(f"the checkpoint in {folder} lacks {error}; download it again") from None
        except (ValueError, TypeError) as error:
            raise FrontendError(f"the checkpoint in {folder} is damaged: {last_line(error)}") from None
    return path


def _pack(files: list[Path], tag: str | None, path: Path) -> None:
    config = json.loads(files[0].read_bytes())
    architecture = _architecture(config)
    config["head_dim"] = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture], use_temp_file=True)
    _add_sizes(writer, config)
    _add_rope(writer, config)
    add_vocabulary(writer, files[0].parent, config["vocab_size"])
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = dict(_read_tensors(files))
    with byte_progress("Packing checkpoint", sum(t.data_range.size for t in tensors.values())) as progress:
        for source_name, tensor in tensors.items():
            name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
            if name is None or tensor.dtype not in _FLOAT_TYPES:
                raise FrontendError(f"cannot pack the {tensor.dtype} tensor {source_name}; use a GGUF of the model")
            rows = tensor.mmap_bytes().reshape(tensor.shape[0], -1)
            if architecture == gguf.MODEL_ARCH.LLAMA and (".attn_q." in name or ".attn_k." in name):
                # llama.cpp's Llama rotates neighbouring elements, where the checkpoint's rotates halves.
                rows = rows.reshape(-1, 2, config["head_dim"] // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
            data, type = _encode(rows, tensor, tag)
            writer.add_tensor(name, data, raw_dtype=type)
            progress.update(tensor.data_range.size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _architecture(config: dict[str, Any]) -> gguf.MODEL_ARCH:
    name = (config.get("architectures") or [config.get("model_type")])[0]
    if name not in _ARCHITECTURES:
        raise FrontendError(f"cannot pack a {name} checkpoint, only {', '.join(_ARCHITECTURES)}; use a GGUF of it")
    if config.get("hidden_act", "silu") != "silu" or config.get("use_sliding_window"):
        raise FrontendError("cannot pack a checkpoint with a sliding window or an activation other than SiLU")
    return _ARCHITECTURES[name]


def _read_tensors(files: list[Path]) -> Iterator[tuple[str, LocalTensor]]:
    for file in files:
        if file.suffix == ".safetensors":
            tensors = SafetensorsLocal(file).tensors
            yield from ((name, tensor) for name, tensor in tensors.items() if not name.endswith(".inv_freq"))


def _encode(rows: NDArray[np.uint8], tensor: LocalTensor, tag: str | None) -> tuple[NDArray[Any], Type]:
    stored = Type[tensor.dtype]
    wanted = Type.F32 if len(tensor.shape) == 1 else Type[tag or tensor.dtype]
    if (wanted == stored and len(tensor.shape) > 1) or tensor.shape[-1] % gguf.GGML_QUANT_SIZES[wanted][0]:
        return rows, stored
    return gguf.quantize(gguf.dequantize(rows, stored).reshape(tensor.shape), wanted), wanted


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

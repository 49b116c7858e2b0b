"""Models in other formats, packed once into a cached GGUF file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import xxhash
from gguf import GGMLQuantizationType as Type
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.progress import byte_progress
from ov_frontend.storage import cache_folder, digest, staged

_FLOAT_TYPES = ("F32", "F16", "BF16")
_TAGS = (*_FLOAT_TYPES, "Q8_0")


def packed(files: list[Path], tag: str | None, pack: Callable[[Path], gguf.GGUFWriter]) -> Path:
    """`pack` returns a writer for the path, with everything added to it."""
    if tag and tag not in _TAGS:
        raise FrontendError(f"a safetensors model packs as {', '.join(_TAGS)}; for {tag}, use a GGUF repository")
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    packer = digest(sorted(Path(__file__).parent.glob("*.py")))
    path = cache_folder("packed") / f"{xxhash.xxh3_64_hexdigest(repr((stamps, tag, packer)).encode())}.gguf"
    if path.exists():
        return path
    model = files[0] if len(files) == 1 else f"the checkpoint in {files[0].parent}"
    try:
        with staged(path) as staging:
            writer = pack(staging)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
    except KeyError as error:
        raise FrontendError(f"{model} lacks {error}; download it again") from None
    except (ValueError, TypeError) as error:
        raise FrontendError(f"{model} is damaged: {last_line(error)}") from None
    return path


def checkpoint_tensors(files: list[Path]) -> Iterator[tuple[str, LocalTensor]]:
    """Without those that only cache what a model computes."""
    shards = (SafetensorsLocal(file).tensors for file in files if file.suffix == ".safetensors")
    tensors = {
        name: x for shard in shards for name, x in shard.items() if not name.endswith((".inv_freq", ".position_ids"))
    }
    with byte_progress("Packing checkpoint", sum(tensor.data_range.size for tensor in tensors.values())) as progress:
        for name, tensor in tensors.items():
            yield name, tensor
            progress.update(tensor.data_range.size)


def check_packable(name: str, tensor: LocalTensor, gguf_name: str | None) -> str:
    if gguf_name is None or tensor.dtype not in _FLOAT_TYPES:
        raise FrontendError(f"cannot pack the {tensor.dtype} tensor {name}; use a GGUF of the model")
    return gguf_name


def add_tensor(
    writer: gguf.GGUFWriter, name: str, tensor: LocalTensor, tag: str | None, rows: NDArray[Any] | None = None
) -> None:
    """`rows` are the tensor's bytes in another order. Without a tag, the weights keep their values."""
    rows = tensor.mmap_bytes().reshape(*tensor.shape[:-1], -1) if rows is None else rows
    stored = Type[tensor.dtype]
    wanted = Type.F32 if len(tensor.shape) == 1 else Type[tag or tensor.dtype]
    if wanted == stored or tensor.shape[-1] % gguf.GGML_QUANT_SIZES[wanted][0]:
        writer.add_tensor(name, rows, raw_dtype=stored)
    else:
        writer.add_tensor(name, gguf.quantize(gguf.dequantize(rows, stored), wanted), raw_dtype=wanted)

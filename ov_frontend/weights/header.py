"""The header of one GGUF file. The `gguf` package's reader takes seconds over a large vocabulary."""

import math
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFValueType
from numpy.typing import NDArray

from ov_frontend.errors import FrontendError
from ov_frontend.storage import map_file

from .metadata import Metadata

MAX_ARRAY_LENGTH = 1 << 24  # the largest vocabularies hold under a million entries
MAX_ENTRIES = 1 << 20  # keys or tensors in one file

_FORMATS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_OTHER_FILES = {
    (b"version https://git-lfs",): "is a Git LFS pointer, not the model; run `git lfs pull`",
    (b"<!doctype", b"<html"): "is a web page, not a model; download the file itself, not the page about it",
    (b"lmgg", b"fmgg", b"tjgg", b"algg"): "is in a GGML format older than GGUF; download a GGUF of the model",
    (b"pk\x03\x04",): "is a zip archive or a PyTorch checkpoint, not a GGUF file",
}


@dataclass(frozen=True)
class StoredTensor:
    type: str
    ne: tuple[int, ...]
    data: NDArray[np.uint8] | None  # None if the type is unknown, and so its size


class Cursor:
    def __init__(self, path: Path) -> None:
        self.path, self.buffer, self.position = path, _map(path), 0

    def damaged(self, problem: str) -> FrontendError:
        return FrontendError(f"{self.path} is damaged or incomplete: {problem}; download it again")

    def require(self, end: int, what: str) -> None:
        if end > len(self.buffer):
            raise self.damaged(f"{what} needs {end:,} bytes and the file has {len(self.buffer):,}")

    def take(self, n_bytes: int) -> bytes:
        self.position += n_bytes
        self.require(self.position, "its header")
        return self.buffer[self.position - n_bytes : self.position]

    def numbers(self, code: str, count: int) -> list[Any]:
        return list(struct.unpack(f"<{count}{code}", self.take(count * struct.calcsize(code))))

    def number(self, code: str) -> Any:
        return self.numbers(code, 1)[0]

    def count(self, code: str, what: str, limit: int) -> int:
        count: int = self.number(code)
        if count > limit:
            raise self.damaged(f"it declares {count:,} {what} and the limit is {limit:,}")
        return count

    def strings(self, count: int) -> list[str]:
        # The hot loop of start-up, hence the local names.
        buffer, end, size, result = self.buffer, self.position, len(self.buffer), []
        from_bytes = int.from_bytes
        for _ in range(count):
            start = end + 8
            end = start + from_bytes(buffer[end:start], "little")
            if end > size:
                self.require(end, "its header")
            result.append(buffer[start:end].decode(errors="replace"))
        self.position = end
        return result

    def value(self) -> Any:
        kind = self.number("I")
        if kind != GGUFValueType.ARRAY:
            return self._values(kind, 1)[0]
        return self._values(self.number("I"), self.count("Q", "array elements", MAX_ARRAY_LENGTH))

    def _values(self, kind: int, count: int) -> list[Any]:
        if kind == GGUFValueType.STRING:
            return self.strings(count)
        if kind not in _FORMATS:
            raise self.damaged(f"a metadata value has the invalid type {kind}")
        return self.numbers(_FORMATS[kind], count)


def read_header(path: Path) -> tuple[Metadata, dict[str, StoredTensor]]:
    """Parse the header and map the tensors, without reading them."""
    cursor = Cursor(path)
    _check_signature(cursor)
    n_tensors, n_keys = cursor.count("Q", "tensors", MAX_ENTRIES), cursor.count("Q", "keys", MAX_ENTRIES)
    metadata = Metadata({cursor.strings(1)[0]: cursor.value() for _ in range(n_keys)})
    entries = []
    for _ in range(n_tensors):
        name = cursor.strings(1)[0]
        ne = tuple(cursor.numbers("Q", cursor.count("I", f"axes for {name}", 4)))
        entries.append((name, ne or (1,), cursor.number("I"), cursor.number("Q")))
    data_start = cursor.position + -cursor.position % metadata.integer("general.alignment", 32, minimum=1)

    tensors, spans = {}, []
    contents = np.frombuffer(cursor.buffer, np.uint8)
    for name, ne, type_id, offset in entries:
        if name in tensors:
            raise cursor.damaged(f"it has two tensors named {name}")
        if type_id not in GGML_QUANT_SIZES:
            tensors[name] = StoredTensor(f"type {type_id}", ne, None)
            continue
        type_name = GGMLQuantizationType(type_id).name
        block_length, block_bytes = GGML_QUANT_SIZES[type_id]
        if ne[0] % block_length:
            raise cursor.damaged(f"{name} has rows of {ne[0]} and {type_name} needs a multiple of {block_length}")
        start = data_start + offset
        end = start + math.prod(ne) // block_length * block_bytes
        spans.append((start, end, name))
        tensors[name] = StoredTensor(type_name, ne, contents[start:end])
    _check_spans(cursor, sorted(spans))
    return metadata, tensors


def _map(path: Path) -> mmap.mmap:
    try:
        return map_file(path)
    except ValueError:
        raise FrontendError(f"{path} is empty; download it again") from None
    except OSError as error:
        raise FrontendError(f"cannot read {path}: {error.strerror}") from None


def _check_signature(cursor: Cursor) -> None:
    if cursor.buffer[:4] != b"GGUF":
        start = cursor.buffer[:256].lstrip().lower()
        known = (diagnosis for prefixes, diagnosis in _OTHER_FILES.items() if start.startswith(prefixes))
        other = "is not a GGUF file; give a GGUF file, a model's folder or a Hugging Face name"
        raise FrontendError(f"{cursor.path} {next(known, other)}")
    _, version = cursor.numbers("I", 2)
    if version and not version & 0xFFFF:
        raise FrontendError(f"{cursor.path} is big-endian; convert it with gguf-convert-endian")
    if version not in (2, 3):
        raise FrontendError(f"{cursor.path} has GGUF version {version}; get a file of version 2 or 3")


def _check_spans(cursor: Cursor, spans: list[tuple[int, int, str]]) -> None:
    previous_end = 0
    for start, end, name in spans:
        if start < previous_end:
            raise cursor.damaged(f"{name} starts at byte {start:,}, in a tensor that ends at {previous_end:,}")
        previous_end = end
    cursor.require(previous_end, "its tensor data")

"""ggml's quantised blocks as small integers and their scales, with nothing lost."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

type Bytes = NDArray[np.uint8]
type Floats = NDArray[np.float32]
type Unpacked = tuple[NDArray[Any], Floats, Floats | None]  # codes, scales, mins


@dataclass(frozen=True)
class Groups:
    """`values = codes * scales - mins`, with one row for each group that shares a scale."""

    codes: NDArray[np.int8]
    scales: Floats
    mins: Floats | None = None

    def values(self) -> Floats:
        values = self.codes.astype(np.float32)
        values *= self.scales
        if self.mins is not None:
            values -= self.mins
        return values


@dataclass(frozen=True)
class BlockType:
    name: str
    group: int  # weights that share a scale
    bits: int  # the narrowest of 4 and 8 that holds the codes
    has_mins: bool  # if so the codes are unsigned
    _unpack: Callable[[Bytes], Unpacked]
    _finds_codes_slowly: bool = False

    @property
    def bits_per_weight(self) -> float:
        """In the file, scales included."""
        length, n_bytes = self._block_size
        return 8 * n_bytes / length

    @property
    def _block_size(self) -> tuple[int, int]:
        return gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[self.name]]

    def values(self, data: Bytes) -> Floats:
        return to_floats(self.name, data) if self._finds_codes_slowly else self.unpack(data).values()

    def unpack(self, data: Bytes) -> Groups:
        codes, scales, mins = self._unpack(data.reshape(-1, self._block_size[1]))
        mins = None if mins is None else mins.reshape(-1, 1)
        return Groups(codes.view(np.int8).reshape(-1, self.group), scales.reshape(-1, 1), mins)


def _half(blocks: Bytes, at: int) -> Floats:
    return blocks[:, at : at + 2].view(np.float16).astype(np.float32)


def _fields(packed: Bytes, bits: int, run: int) -> Bytes:
    """Unpack bit fields. Each `run` of bytes gives its lowest fields first, then the next higher ones."""
    runs = np.ascontiguousarray(packed).reshape(-1, run)
    words = runs.view(np.uint64) if run % 8 == 0 else runs  # eight bytes at a time
    mask = words.dtype.type(int.from_bytes(bytes([2**bits - 1]) * words.itemsize))
    parts = [((words >> shift) & mask).view(f"V{run}") for shift in range(0, 8, bits)]  # a run is copied as one
    return np.hstack(parts).view(np.uint8).reshape(len(packed), -1)


def _five_bits(packed: Bytes) -> Bytes:
    return _fields(packed[:, 4:], 4, 16) | np.unpackbits(packed[:, :4], axis=1, bitorder="little") * 16


def _k_scales(blocks: Bytes) -> tuple[Floats, Floats]:
    """The eight 6-bit scales and mins of Q4_K and Q5_K."""
    a, b, c = blocks[:, 4:16].view(np.uint32).T.copy()  # four bytes at a time

    def six_bits(first: NDArray[np.uint32], low_of_last: NDArray[np.uint32]) -> Bytes:
        last = low_of_last & 0x0F0F0F0F | first >> 2 & 0x30303030
        return np.stack([first & 0x3F3F3F3F, last], axis=1).view(np.uint8)

    return _half(blocks, 0) * six_bits(a, c), _half(blocks, 2) * six_bits(b, c >> 4)


def _q2_k(blocks: Bytes) -> Unpacked:
    scales, mins = blocks[:, :16] & 15, blocks[:, :16] >> 4
    return _fields(blocks[:, 16:80], 2, 32), _half(blocks, 80) * scales, _half(blocks, 82) * mins


def _q3_k(blocks: Bytes) -> Unpacked:
    codes = _fields(blocks[:, 32:96], 2, 32) | _fields(blocks[:, :32], 1, 32) * 4
    scales = _fields(blocks[:, 96:104], 4, 8) | _fields(blocks[:, 104:108], 2, 4) * 16
    return codes - 4, _half(blocks, 108) * (scales - 32).view(np.int8), None


def _q5_k(blocks: Bytes) -> Unpacked:
    return _fields(blocks[:, 48:], 4, 32) | _fields(blocks[:, 16:48], 1, 32) * 16, *_k_scales(blocks)


def _q6_k(blocks: Bytes) -> Unpacked:
    codes = _fields(blocks[:, :128], 4, 64) | _fields(blocks[:, 128:192], 2, 32) * 16
    return codes - 32, _half(blocks, 208) * blocks[:, 192:208].view(np.int8), None


def _from_levels(name: str, group: int, levels: Sequence[int]) -> BlockType:
    """A type whose values are a scale times plus or minus one of `levels`, however it stores them.

    The largest value of a group is at one of the levels. The right one reproduces the whole group.
    """

    def unpack(blocks: Bytes) -> Unpacked:
        values = gguf.dequantize(blocks, gguf.GGMLQuantizationType[name]).reshape(-1, group)
        codes, scales = np.zeros(values.shape, np.int8), np.abs(values).max(axis=1, keepdims=True)
        pending = np.flatnonzero(np.isfinite(scales) & (scales > 0))
        for level in sorted(levels, reverse=True):
            wanted, scale = values[pending], scales[pending] / np.float32(level)
            guess = np.rint(wanted / scale)
            fits = (guess * scale == wanted).all(axis=1)
            codes[pending[fits]], scales[pending[fits]] = guess[fits], scale[fits]
            pending = pending[~fits]
        if pending.size:
            raise ValueError(f"{name} values lie between the type's levels")
        return codes, scales, None

    return BlockType(name, group, 4 if max(levels) < 8 else 8, False, unpack, True)


_IQ1 = (1, 7, 9)
_IQ2 = (8, 25, 43)
_IQ4 = (1, 10, 13, 22, 25, 35, 38, 49, 53, 65, 69, 83, 89, 104, 113, 127)
_FP4 = (1, 2, 3, 4, 6, 8, 12)

BLOCK_TYPES = {
    block_type.name: block_type
    for block_type in [
        BlockType("Q4_0", 32, 4, False, lambda b: (_fields(b[:, 2:], 4, 16) - 8, _half(b, 0), None)),
        BlockType("Q4_1", 32, 4, True, lambda b: (_fields(b[:, 4:], 4, 16), _half(b, 0), -_half(b, 2))),
        BlockType("Q5_0", 32, 8, False, lambda b: (_five_bits(b[:, 2:]) - 16, _half(b, 0), None)),
        BlockType("Q5_1", 32, 8, True, lambda b: (_five_bits(b[:, 4:]), _half(b, 0), -_half(b, 2))),
        BlockType("Q8_0", 32, 8, False, lambda b: (b[:, 2:], _half(b, 0), None)),
        BlockType("Q2_K", 16, 4, True, _q2_k),
        BlockType("Q3_K", 16, 4, False, _q3_k),
        BlockType("Q4_K", 32, 4, True, lambda b: (_fields(b[:, 16:], 4, 32), *_k_scales(b))),
        BlockType("Q5_K", 32, 8, True, _q5_k),
        BlockType("Q6_K", 16, 8, False, _q6_k),
        _from_levels("IQ1_S", 32, _IQ1),
        _from_levels("IQ1_M", 16, _IQ1),
        _from_levels("IQ2_XXS", 32, _IQ2),
        _from_levels("IQ2_XS", 16, _IQ2),
        _from_levels("IQ2_S", 16, _IQ2),
        _from_levels("IQ3_XXS", 32, (4, 12, 20, 28, 36, 44, 52, 62)),
        _from_levels("IQ3_S", 32, range(1, 16, 2)),
        _from_levels("IQ4_NL", 32, _IQ4),
        _from_levels("IQ4_XS", 32, _IQ4),
        _from_levels("TQ1_0", 256, (1, 2)),
        _from_levels("TQ2_0", 256, (1, 2)),
        _from_levels("MXFP4", 32, _FP4),
        _from_levels("NVFP4", 16, _FP4),
    ]
}
PLAIN_TYPES = ("F32", "F16", "BF16", "I32")
_BYTES_PER_PART = 1 << 22


def is_readable(type_name: str) -> bool:
    return type_name in BLOCK_TYPES or type_name in PLAIN_TYPES


def to_floats(type_name: str, data: Bytes) -> Floats:
    return gguf.dequantize(data, gguf.GGMLQuantizationType[type_name]).reshape(-1)


def _in_parts(type_name: str, data: Bytes) -> Iterator[Floats]:
    """From a float type, so that a large tensor never exists in f32."""
    return (
        to_floats(type_name, data[start : start + _BYTES_PER_PART]) for start in range(0, data.size, _BYTES_PER_PART)
    )


def has_nan(type_name: str, data: Bytes) -> bool:
    return any(np.isnan(part).any() for part in _in_parts(type_name, data))


def to_halves(type_name: str, data: Bytes) -> NDArray[np.float16]:
    with np.errstate(over="ignore"):
        return np.concatenate([part.astype(np.float16) for part in _in_parts(type_name, data)])

"""Where packed weights are kept: in memory, or in a file that grows as they are packed."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ov_frontend.storage import mapped_bytes
from ov_frontend.weights.blocks import Bytes
from ov_translators.toolkit import Value, core, ov

type Kept = Callable[[], Value]  # gives a constant, which borrows the values
type Pieces = Sequence[NDArray[Any]]  # whose bytes follow each other
type Store = Callable[[Pieces, str, list[int]], Kept]  # also takes a type's name and a shape

_ALIGNMENT = 64


def in_memory(pieces: Pieces, type: str, shape: list[int]) -> Kept:
    tensor = ov.Tensor(getattr(ov.Type, type), ov.Shape(shape))
    np.concatenate(list(map(_as_bytes, pieces)), out=_as_bytes(tensor.data))
    return lambda: ov.op.Constant(tensor, shared_memory=True).output(0)


class WeightFile:
    """For one model, all of whose weights are kept before the first constant is asked for."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock = file, threading.Lock()
        self._attributes: dict[int, str] = {}  # of each constant as IR spells them, by its offset

    def append(self, pieces: Pieces) -> int:
        """Returns their offset."""
        offset = self._file.seek(-self._file.tell() % _ALIGNMENT, os.SEEK_CUR)
        self._file.writelines(_as_bytes(piece).data for piece in pieces)
        return offset

    def keep(self, pieces: Pieces, type: str, shape: list[int]) -> Kept:
        sizes, n_bytes = ",".join(map(str, shape)), sum(piece.nbytes for piece in pieces)
        with self._lock:
            offset = self.append(pieces)
        self._attributes[offset] = f'element_type="{type}" shape="{sizes}" offset="{offset}" size="{n_bytes}"'
        return lambda: self.constants[offset]

    @cached_property
    def mapped(self) -> Bytes:
        self._file.flush()
        return mapped_bytes(Path(self._file.name))

    @cached_property
    def constants(self) -> dict[int, Value]:
        """By offset. They come from the IR reader, which alone marks a constant with its place in a file."""
        layers = "".join(
            f'<layer id="{2 * i}" name="weight {offset}" type="Const" version="opset1"><data {attributes}/>'
            f'<output><port id="0" precision="UNSPECIFIED"/></output></layer><layer id="{2 * i + 1}" name="{offset}" '
            f'type="Result" version="opset1"><input><port id="0"/></input></layer>'
            for i, (offset, attributes) in enumerate(sorted(self._attributes.items()))
        )
        edges = "".join(
            f'<edge from-layer="{2 * i}" from-port="0" to-layer="{2 * i + 1}" to-port="0"/>'
            for i in range(len(self._attributes))
        )
        xml = f'<net name="weights" version="11"><layers>{layers}</layers><edges>{edges}</edges></net>'
        model = core().read_model(xml.encode(), borrowed(self.mapped))
        return {int(result.friendly_name): result.input_value(0) for result in model.get_results()}


def borrowed(data: Bytes) -> ov.Tensor:
    """Even from a file that is mapped read-only."""
    return ov.Tensor(data, ov.Shape([data.size]), ov.Type.u8)


def _as_bytes(array: NDArray[Any]) -> Bytes:
    return array.reshape(-1).view(np.uint8)

"""Live ggml tensors as plain records, which can leave the process that libggml runs in."""

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .libggml import IS_INPUT, IS_OUTPUT, GgmlTensor, library
from .params import attributes

_COMPUTE_BUFFER = 2


@dataclass
class Record:
    op: str
    type: str
    sizes: tuple[int, ...]  # ne, nb and the offset, all in elements
    src: tuple[int | None, ...]  # indices of records
    view_src: int | None
    attrs: dict[str, Any]
    name: str
    is_input: bool
    is_output: bool
    address: int  # of the ggml_tensor

    @property
    def live(self) -> GgmlTensor:
        return GgmlTensor.from_address(self.address)

    @property
    def is_scratch(self) -> bool:
        return not self.live.buffer or library().ggml_backend_buffer_get_usage(self.live.buffer) == _COMPUTE_BUFFER

    def read_bytes(self) -> bytes | None:
        return ctypes.string_at(self.live.data, library().ggml_nbytes(self.live)) if self.live.data else None


def record_nodes(addresses: Iterable[int]) -> list[Record]:
    """The nodes in their order, each after the leaves and views that it reads."""
    indices: dict[int, int] = {}
    records: list[Record] = []

    def visit(address: int) -> int:
        if address not in indices:
            tensor = GgmlTensor.from_address(address)
            src = [None if source in (None, address) else visit(source) for source in tensor.src]  # a cast lists itself
            while src and src[-1] is None:
                src.pop()
            records.append(_record(address, tuple(src), visit(tensor.view_src) if tensor.view_src else None))
            indices[address] = len(records) - 1
        return indices[address]

    for address in addresses:
        visit(address)
    return records


def _record(address: int, src: tuple[int | None, ...], view_src: int | None) -> Record:
    ggml, tensor = library(), GgmlTensor.from_address(address)
    op, block, block_bytes = (
        ggml.ggml_op_name(tensor.op).decode(),
        ggml.ggml_blck_size(tensor.type),
        ggml.ggml_type_size(tensor.type),
    )
    strides = [n_bytes * block // block_bytes for n_bytes in (*tensor.nb, tensor.view_offs)]
    if block > 1:
        strides[strides.index(block)] = 1  # ggml steps from block to block
    return Record(
        op=op,
        type=ggml.ggml_type_name(tensor.type).decode().upper(),
        sizes=(*tensor.ne, *strides),
        src=src,
        view_src=view_src,
        attrs=attributes(op, ggml.ggml_op_desc(tensor).decode(), bytes(tensor.op_params)),
        name=tensor.name.decode(errors="replace"),
        is_input=bool(tensor.flags & IS_INPUT),
        is_output=bool(tensor.flags & IS_OUTPUT),
        address=address,
    )

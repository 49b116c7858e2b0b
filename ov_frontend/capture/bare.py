"""A ggml graph of this process as a cgraph."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Graph, Op, Size, Tensor

from .libggml import library
from .records import Record, record_nodes


def read_graph(cgraph: int) -> Graph:
    """From the address of a `ggml_cgraph`. Leaves not marked by `ggml_set_input` are copied as weights.

    Its outputs are the last node, and those marked by `ggml_set_output`.
    """
    ggml = library()
    records = record_nodes(ggml.ggml_graph_node(cgraph, index) for index in range(ggml.ggml_graph_n_nodes(cgraph)))

    def data(record: Record) -> NDArray[np.uint8] | None:
        stored = None if record.is_input else record.read_bytes()
        return None if stored is None else np.frombuffer(stored, np.uint8)

    tensors = to_tensors(records, [record.sizes for record in records], data)
    marked = [tensor for tensor, record in zip(tensors, records, strict=True) if record.is_output]
    return Graph(tuple(tensors), tensors[-1], tuple(tensor for tensor in marked if tensor is not tensors[-1]))


def to_tensors(
    records: Sequence[Record], sizes: Sequence[Sequence[Size]], data: Callable[[Record], NDArray[np.uint8] | None]
) -> list[Tensor]:
    tensors: list[Tensor] = []
    for record, own in zip(records, sizes, strict=True):
        absent = tuple(slot for slot, index in enumerate(record.src) if index is None)
        is_leaf = record.op == Op.NONE
        tensors.append(
            Tensor(
                op=record.op,
                type=record.type,
                ne=tuple(own[:4]),
                nb=tuple(own[4:8]),
                src=tuple(tensors[index] for index in record.src if index is not None),
                attrs=record.attrs | ({"absent": absent} if absent else {}),
                view_src=None if record.view_src is None else tensors[record.view_src],
                offset=own[8],
                name=record.name,
                data=data(record) if is_leaf else None,
                is_input=is_leaf and record.is_input,
            )
        )
    return tensors

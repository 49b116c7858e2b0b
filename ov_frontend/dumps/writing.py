"""Write a cgraph as JSON. docs/debugging.md has the format."""

import base64
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Graph, Size, Tensor
from ov_frontend.decoder.catalogue import role_to_data
from ov_frontend.decoder.roles import Role
from ov_frontend.weights.gguf_file import GgufFile

FORMAT, FORMAT_VERSION = "ov-frontend graph", 1
_SMALL_BYTES = 1 << 14  # such as norms and rope factors, for which random values would not do


def graph_to_json(
    graph: Graph,
    file: GgufFile | None,
    n_ctx: int,
    max_batch: int | None = None,
    *,
    random_weights: bool = False,
    values: Mapping[Tensor, NDArray[Any]] | None = None,
) -> str:
    """Weights of `file` are named, and any others are included. `values` are for inputs."""
    places = {tensor: place for place, tensor in enumerate(graph.tensors)}

    def describe(tensor: Tensor) -> dict[str, Any]:
        fields = {
            "name": tensor.name,
            "op": tensor.op,
            "type": tensor.type,
            "ne": list(map(_size, tensor.ne)),
            "nb": list(map(_size, tensor.nb)),
            "src": [places[source] for source in tensor.src],
            "attrs": {name: _attribute(value) for name, value in tensor.attrs.items()},
            "view_src": places[tensor.view_src] if tensor.view_src else None,
            "offset": _size(tensor.offset),
            "is_input": tensor.is_input,
        }
        if values and tensor in values:
            fields["values"] = _encoded(values[tensor].astype(np.int32 if tensor.is_integer else np.float32))
        return fields | ({} if tensor.data is None else _weight(tensor, tensor.data, file, random_weights))

    head = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "model": str(file.paths[0].absolute()) if file and not random_weights else None,
        "n_ctx": n_ctx,
        "max_batch": max_batch,
        "outputs": [places[tensor] for tensor in graph.outputs],
    }
    rows = ",\n".join(json.dumps(describe(tensor)) for tensor in graph.tensors)
    return f'{json.dumps(head)[:-1]}, "tensors": [\n{rows}\n]}}\n'


def _size(size: Size) -> int | str:
    return size if isinstance(size, int) else repr(size)


def _attribute(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no such numbers
        return {"float": repr(value)}
    return role_to_data(value) if isinstance(value, Role) else value


def _weight(leaf: Tensor, data: NDArray[np.uint8], file: GgufFile | None, is_random: bool) -> dict[str, str]:
    stored = file.tensors[leaf.name].data if file and leaf.name in file.tensors else None
    is_in_file = stored is not None and np.may_share_memory(stored, data)
    is_needed = leaf.is_integer or (data.size <= _SMALL_BYTES and leaf.type == "F32")
    if is_in_file and not (is_random and is_needed):
        return {"weight": "random" if is_random else "model"}
    return {"weight": "included", "data": _encoded(data)}


def _encoded(array: NDArray[Any]) -> str:
    return base64.b64encode(array.tobytes()).decode()

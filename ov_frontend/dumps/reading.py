"""Read a cgraph from JSON. The file may come from anyone, so nothing in it is trusted."""

import base64
import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import N_KV, N_OUTPUTS, N_TOKENS, Graph, Op, Size, Tensor
from ov_frontend.cgraph.sizes import magnitude, parse, substitute
from ov_frontend.cgraph.tensor import MAX_DIMS
from ov_frontend.decoder.catalogue import role_from_data
from ov_frontend.errors import FrontendError, last_line
from ov_frontend.options import MAX_CONTEXT
from ov_frontend.weights.gguf_file import GgufFile
from ov_frontend.weights.metadata import Metadata

from .random_weights import random_bytes
from .writing import FORMAT, FORMAT_VERSION

MAX_FILE_BYTES = 1 << 30
MAX_TENSORS = 1 << 20
MAX_RANDOM_BYTES = 1 << 40  # of all weights; they are made only when the graph is converted
MAX_ELEMENTS = 1 << 28  # of an input or a result, for one token
_MAX_SNAPSHOTS = 1024
_MAX_SIZE = 1 << 48


@dataclass(frozen=True)
class GraphDump:
    path: Path
    stored: Graph  # random weights are empty here
    n_ctx: int
    max_batch: int | None
    file: GgufFile | None
    values: dict[int, NDArray[Any]]  # of inputs, by their places

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.path, *(self.file.paths if self.file else ())

    @property
    def metadata(self) -> Metadata:
        return self.file.metadata if self.file else Metadata({})

    @property
    def graph(self) -> Graph:
        places = {tensor: place for place, tensor in enumerate(self.stored.tensors)}

        def filled(tensor: Tensor) -> Tensor:
            is_random = tensor.data is not None and not tensor.data.size and tensor.n_elements != 0
            return replace(tensor, data=random_bytes(tensor, seed=places[tensor])) if is_random else tensor

        return self.stored.rewrite(filled)


def is_dump(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(256).replace(b"\0", b"")  # whichever Unicode encoding a shell gave it
    return FORMAT.encode() in start or start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{")


def read_dump(path: Path) -> GraphDump:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise FrontendError(f"{path} is larger than a dump may be ({MAX_FILE_BYTES:,} bytes)")
    try:
        fields = json.loads(path.read_bytes())
        if fields.get("format") != FORMAT:
            raise FrontendError(f"{path} is JSON, but not a graph from `dump`; give a GGUF file or a model's folder")
        if (version := fields["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise FrontendError(f"{path} has format version {version!r}, not {FORMAT_VERSION}; upgrade ov-frontend")
        return _Reader(path, fields).read()
    except (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else last_line(error)
        raise FrontendError(f"{path} is a damaged dump: {cause}; dump the model again") from None


class _Reader:
    def __init__(self, path: Path, fields: dict[str, Any]) -> None:
        self._path, self._fields = path, fields
        self._tensors: list[Tensor] = []
        self._n_random_bytes = 0
        self._model = cache(self._open_model)

    def read(self) -> GraphDump:
        fields, values = self._fields, {}
        _require(len(fields["tensors"]) <= MAX_TENSORS, f"it has more than {MAX_TENSORS:,} tensors")
        for place, entry in enumerate(fields["tensors"]):
            self._tensors.append(tensor := self._tensor(entry))
            if "values" in entry:
                values[place] = np.frombuffer(base64.b64decode(entry["values"]), "i4" if tensor.is_integer else "f4")
                _require(values[place].size == tensor.n_elements, f"the values of {tensor!r} do not fit it")
        output, *others = map(self._earlier, fields["outputs"])
        n_ctx, max_batch = fields["n_ctx"], fields["max_batch"]
        for count in (n_ctx, max_batch or 1):
            _require(type(count) is int and 1 <= count <= MAX_CONTEXT, f"{count!r} is not a number of tokens")
        file = self._model() if self._model.cache_info().currsize else None
        return GraphDump(self._path, Graph(tuple(self._tensors), output, tuple(others)), n_ctx, max_batch, file, values)

    def _earlier(self, place: Any) -> Tensor:
        _require(type(place) is int and 0 <= place < len(self._tensors), f"{place!r} is not an earlier tensor")
        return self._tensors[int(place)]

    def _tensor(self, entry: dict[str, Any]) -> Tensor:
        ne, nb = (tuple(map(_size, entry[key])) for key in ("ne", "nb"))
        _require(len(ne) == len(nb) == MAX_DIMS, f"a tensor does not have {MAX_DIMS} sizes and strides")
        _require(all(isinstance(entry[key], str) for key in ("op", "type", "name")), "a name is not a string")
        tensor = Tensor(
            op=entry["op"],
            type=gguf.GGMLQuantizationType[entry["type"]].name,
            ne=ne,
            nb=nb,
            src=tuple(map(self._earlier, entry["src"])),
            attrs={name: _attribute(value) for name, value in entry["attrs"].items()},
            view_src=None if entry["view_src"] is None else self._earlier(entry["view_src"]).root,
            offset=_size(entry["offset"]),
            name=entry["name"],
            is_input=bool(entry["is_input"]),
        )
        _require(tensor.op != Op.NONE or not (tensor.src or tensor.view_src), f"the leaf {tensor!r} has sources")
        _require(tensor.computes or tensor.op == Op.NONE or bool(tensor.view_src), f"{tensor!r} is a view of nothing")
        _require(tensor.attrs.get("n_snapshots", 1) in range(_MAX_SNAPSHOTS + 1), f"{tensor!r} has too many snapshots")
        if tensor.root.computes or tensor.root.is_input:
            least = magnitude(substitute(tensor.n_elements, dict.fromkeys((N_TOKENS, N_KV, N_OUTPUTS), 1)))
            _require(least <= MAX_ELEMENTS, f"{tensor!r} has more than {MAX_ELEMENTS:,} elements")
        return replace(tensor, data=self._weight(tensor, entry)) if "weight" in entry else tensor

    def _weight(self, leaf: Tensor, entry: dict[str, Any]) -> NDArray[np.uint8]:
        length, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[leaf.type]]
        is_whole = isinstance(leaf.n_elements, int) and magnitude(leaf.ne[0]) % length == 0
        _require(is_whole and leaf.is_contiguous and leaf.op == Op.NONE, f"{leaf!r} cannot be a weight")
        n_bytes = magnitude(leaf.n_elements) // length * block_bytes
        if entry["weight"] == "random":
            self._n_random_bytes += n_bytes
            _require(self._n_random_bytes <= MAX_RANDOM_BYTES, "its random weights would take over a terabyte")
            return np.empty(0, np.uint8)
        if entry["weight"] == "included":
            data = np.frombuffer(base64.b64decode(entry["data"]), np.uint8)
            _require(data.size == n_bytes, f"{leaf!r} has {data.size} bytes, not {n_bytes}")
            return data
        _require(entry["weight"] == "model", f"{entry['weight']!r} is not a kind of weight")
        stored = self._model().tensors.get(leaf.name)
        if stored is None or stored.data is None or (stored.type, stored.data.size) != (leaf.type, n_bytes):
            raise FrontendError(f"{self._model().paths[0]} lacks {leaf!r}, so it is not the model of {self._path}")
        return stored.data.reshape(-1)

    def _open_model(self) -> GgufFile:
        recorded = self._fields["model"]
        name = recorded.replace("\\", "/").rpartition("/")[2]
        for path in (self._path.with_name(name), Path(recorded)):
            if path.is_file():
                return GgufFile.open(path)
        raise FrontendError(f"{self._path} needs {name}; put it beside the dump, or dump with --random-weights")


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _size(value: Any) -> Size:
    size = parse(value) if isinstance(value, str) else value
    _require(isinstance(value, str) or (type(value) is int and 0 <= value <= _MAX_SIZE), f"{value!r} is not a size")
    return size


def _attribute(value: Any) -> Any:
    if isinstance(value, dict):
        return role_from_data(value) if "role" in value else float(value["float"])
    return tuple(value) if isinstance(value, list) else value

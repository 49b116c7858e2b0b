"""The CPU plugin's saved form of a compiled model. Importing it skips the plugin's graph transformations."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Graph, Op
from ov_frontend.storage import map_file, releasing_pages
from ov_translators.toolkit import Value, ov
from ov_translators.values import fixed


def suits_blob(graph: Graph) -> bool:
    """The plugin cannot read its own op for experts."""
    return all(node.op != Op.MUL_MAT_ID for node in graph.nodes)


def write_blob(compiled: ov.CompiledModel, path: Path) -> None:
    # Not on the main thread, where Ctrl-C would become a failed write.
    with path.open("wb") as file, ThreadPoolExecutor(1) as thread:
        stream = _FileAsBytesIO(file)
        thread.submit(compiled.export_model, stream).result()
    if stream.error:
        raise stream.error


def import_blob(path: Path, properties: dict[str, Any]) -> tuple[ov.CompiledModel, NDArray[np.uint8]]:
    """With the mapped file, from which the model borrows its weights."""
    blob = np.frombuffer(map_file(path), np.uint8)
    with releasing_pages(blob):
        return _importer().import_model(ov.Tensor(blob, ov.Shape([blob.size]), ov.Type.u8), "CPU", properties), blob


class _FileAsBytesIO(io.BytesIO):
    """OpenVINO exports only into a BytesIO, which would hold a copy of the weights. It also hides write errors."""

    def __init__(self, file: io.BufferedWriter) -> None:
        self._file = file
        self.error: OSError | None = None

    def write(self, data: Any, /) -> int:
        return self._recording(self._file.write, data)

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._recording(self._file.seek, offset, whence)

    def _recording(self, call: Callable[..., int], *arguments: Any) -> int:
        try:
            return call(*arguments)
        except OSError as error:
            self.error = self.error or error
            return 0


class _PagedAttentionReader(ov.Op):  # type: ignore[misc]
    """Makes a PagedAttention for the blob's reader, with the sizes that the plugin needs but does not save."""

    def __init__(self) -> None:
        super().__init__(self)

    def get_type_info(self) -> ov.DiscreteTypeInfo:
        return ov.DiscreteTypeInfo("PagedAttentionExtension", "extension")

    def set_arguments(self, operands: list[Value]) -> None:
        _, new_keys, _, key_cache, *_ = operands
        n_heads = fixed(key_cache, 1)
        self._node = ov.op._PagedAttentionExtension(operands)
        self._node.rt_info["num_k_heads"] = n_heads
        self._node.rt_info["k_head_size"] = fixed(new_keys, 1) // n_heads

    def visit_attributes(self, visitor: object) -> bool:
        return False

    def outputs(self) -> list[Value]:
        return list(self._node.outputs())


@cache
def _importer() -> ov.Core:
    """A core takes the first reader that it is given for an op, so this one must come before the plugin's."""
    core = ov.Core()
    core.add_extension(_PagedAttentionReader)
    return core

"""The CPU plugin's saved form of a compiled model. Importing it skips the plugin's graph transformations."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Graph, Op
from ov_frontend.storage import map_file, releasing_pages
from ov_translators.toolkit import Value, core, ov
from ov_translators.values import fixed


def suits_blob(graph: Graph) -> bool:
    """The plugin cannot read its own op for experts."""
    return all(node.op != Op.MUL_MAT_ID for node in graph.nodes)


def write_blob(model: ov.Model, properties: dict[str, Any], path: Path) -> None:
    """Through OpenVINO's own cache, since `export_model` would copy each weight into a Python object."""
    try:
        core().compile_model(model, "CPU", properties | {"CACHE_DIR": str(path.parent), "CACHE_BLOB_ID": "0"})
    except RuntimeError as error:
        if "iostream" not in str(error):
            raise
        raise OSError(f"cannot write to {path.parent}, whose disk may be full") from None
    path.with_name("0.blob").rename(path)


def import_blob(path: Path, properties: dict[str, Any]) -> tuple[ov.CompiledModel, NDArray[np.uint8]]:
    """With the mapped file, from which the model borrows its weights."""
    file = map_file(path)
    blob = np.frombuffer(file, np.uint8, offset=len(file.readline()))  # past the header of OpenVINO's cache
    with releasing_pages(blob):
        return _importer().import_model(ov.Tensor(blob, ov.Shape([blob.size]), ov.Type.u8), "CPU", properties), blob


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
    importer = ov.Core()
    importer.add_extension(_PagedAttentionReader)
    return importer

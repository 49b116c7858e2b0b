"""The CPU plugin's saved form of a compiled model. Importing it skips the plugin's graph transformations."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from ov_frontend.cgraph import Graph, Op
from ov_frontend.lowering.stores import Store, borrowed
from ov_frontend.storage import mapped_bytes, releasing_pages
from ov_frontend.weights.blocks import Bytes
from ov_translators.toolkit import Value, core, ov
from ov_translators.values import fixed

from .blob_file import BlobFile

_WEIGHTLESS = {"CACHE_MODE": "OPTIMIZE_SIZE"}
_UNSCRAMBLED = {"CACHE_ENCRYPTION_CALLBACKS": [lambda xml: xml] * 2}  # by default the plugin scrambles the graph


def suits_blob(graph: Graph) -> bool:
    """The plugin cannot read its own op for experts."""
    return all(node.op != Op.MUL_MAT_ID for node in graph.nodes)


def write_blob(make_model: Callable[[Store], ov.Model], properties: dict[str, Any], path: Path) -> None:
    with path.open("w+b") as file:
        blob = BlobFile(file)
        model = make_model(blob.keep)
        with releasing_pages(blob.mapped):
            compiled = core().compile_model(model, "CPU", properties | _WEIGHTLESS | _UNSCRAMBLED)
            _off_the_main_thread(blob.complete, compiled)


def import_blob(path: Path, properties: dict[str, Any]) -> tuple[ov.CompiledModel, Bytes]:
    """With the mapped file, from which the model borrows its weights."""
    blob = mapped_bytes(path)
    with releasing_pages(blob):
        return _off_the_main_thread(_importer().import_model, borrowed(blob), "CPU", properties | _UNSCRAMBLED), blob


def _off_the_main_thread[T](call: Callable[..., T], *arguments: object) -> T:
    """For a call that comes back into Python, where the plugin would take Ctrl-C for a failure of its own."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call, *arguments).result()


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

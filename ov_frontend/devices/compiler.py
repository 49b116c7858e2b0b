"""Compiling a program's graphs for a device, through the cache."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.lowering.interface import Interface
from ov_frontend.lowering.ir import as_tensor, read_ir, write_ir
from ov_frontend.storage import FileAsBytesIO, releasing_pages
from ov_translators.toolkit import ov

from .cache import CompileCache, code_fingerprint
from .discovery import core, device_kind
from .properties import compile_properties

Inputs = dict[str, NDArray[Any]]
Adapter = Callable[[ov.Model], None]  # changes a model before it is compiled

_log = logging.getLogger(__name__)


class Source(Protocol):
    """What the compiler needs of a program."""

    interface: Interface

    @property
    def fingerprint(self) -> str: ...
    def model(self, name: str) -> ov.Model: ...
    def release(self) -> None: ...


@dataclass
class Compiled:
    model: ov.CompiledModel
    borrowed: object  # whatever holds the weights that the model points to
    _has_run: bool = False

    def infer(self, request: ov.InferRequest, inputs: Inputs) -> None:
        if self._has_run:
            request.infer(inputs, share_outputs=True)
            return
        # The first run copies each weight into its kernel's layout, and the original is not read again.
        with releasing_pages(self.borrowed):
            request.infer(inputs, share_outputs=True)
        self._has_run = True


class Compiler:
    """Caches what the device compiled."""

    def __init__(self, source: Source, device: str, properties: dict[str, Any]) -> None:
        self.device = device
        self.n_misses = 0  # times that the cache lacked what was needed
        self._source, self._properties, self._cache = source, properties, CompileCache()

    def compile(self, name: str, adapt: Adapter | None = None) -> Compiled:
        key = self._key(name, adapt and adapt.__name__, self.device, self._properties, self._hardware())
        blob = self._cache.load(key)
        if blob is not None:
            try:
                return Compiled(core().import_model(as_tensor(blob), self.device, self._properties), blob)
            except RuntimeError as error:
                _log.warning("The %s refused a cached model: %s", self.device, last_line(error))
        self.n_misses += 1
        model = self._compile(self._source.model(name), name, adapt)
        self._cache.store(key, lambda path: _export(model, path))
        return Compiled(model, self._source)

    def _compile(self, model: ov.Model, name: str, adapt: Adapter | None) -> ov.CompiledModel:
        try:
            if adapt:
                adapt(model)
            return core().compile_model(model, self.device, self._properties)
        except RuntimeError as error:
            raise FrontendError(f"the {self.device} cannot compile the graph {name}: {last_line(error)}") from None

    def _key(self, *details: object) -> str:
        return repr((self._source.fingerprint, code_fingerprint(), ov.get_version(), details))

    def _hardware(self) -> list[str]:
        supported = core().get_property(self.device, "SUPPORTED_PROPERTIES")
        names = ("FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "NPU_DRIVER_VERSION")
        return [str(core().get_property(self.device, name)) for name in names if name in supported]


class CpuCompiler(Compiler):
    """Caches the converted models, and compiles them at each start.

    The CPU plugin's own blobs are unsafe: one with PagedAttention cannot be imported, and one with a fused
    RoPE of neighbouring elements silently computes something else.
    """

    def compile(self, name: str, adapt: Adapter | None = None) -> Compiled:
        entry = self._entry
        if entry is None:
            return Compiled(self._compile(self._source.model(name), name, adapt), self._source)
        index_start = entry.size - 8 - int.from_bytes(entry[-8:].tobytes())
        xml = json.loads(entry[index_start:-8].tobytes())[name].encode()
        with releasing_pages(entry):
            return Compiled(self._compile(read_ir(core(), xml, entry[:index_start]), name, adapt), entry)

    @cached_property
    def _entry(self) -> NDArray[np.uint8] | None:
        entry = self._cache.load(self._key())
        if entry is None:
            self.n_misses += 1
            self._cache.store(self._key(), self._write_entry)
            # Even a first start reads its weights from the file, because those can be paged out.
            entry = self._cache.load(self._key())
        if entry is not None:
            self._source.release()
        return entry

    def _write_entry(self, path: Path) -> None:
        """The weights, then the graphs as JSON, then the length of that."""
        names = self._source.interface.graphs
        graphs = write_ir([self._source.model(name) for name in names], path)
        index = json.dumps({name: xml.decode() for name, xml in zip(names, graphs, strict=True)}).encode()
        with path.open("ab") as file:
            file.write(index + len(index).to_bytes(8))


def compiler_for(source: Source, device: str, exact: bool, threads: int | None = None) -> Compiler:
    kind = device_kind(device)
    return (CpuCompiler if kind == "CPU" else Compiler)(source, device, compile_properties(kind, exact, threads))


def _export(model: ov.CompiledModel, path: Path) -> None:
    with path.open("wb") as file:
        model.export_model(FileAsBytesIO(file))

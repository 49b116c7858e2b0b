"""Compiling a program's graphs for a device, through the cache."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.lowering.ir import IrFiles, write_ir
from ov_frontend.lowering.program import Program
from ov_frontend.lowering.serving import Inputs
from ov_frontend.lowering.stores import Store
from ov_frontend.storage import releasing_pages
from ov_translators.toolkit import core, ov

from .blobs import import_blob, write_blob
from .cache import CompileCache
from .discovery import device_kind
from .folding import foldable
from .properties import THREADS, compile_properties, npu_properties
from .rules import check_accepted

Adapter = Callable[[ov.Model], None]  # changes a model before it is compiled

_BLOB = "compiled.bin"
_KERNEL_CACHE_PROPERTY = {"GPU": "CACHE_DIR", "NPU": "NPUW_CACHE_DIR"}


@dataclass
class Compiled:
    model: ov.CompiledModel
    mapped_weights: object  # which the model borrows, if it has any
    _has_run: bool = False
    _unchanging: dict[str, NDArray[Any] | None] = field(default_factory=dict)
    _inputs: dict[str, tuple[ov.Tensor, NDArray[Any]]] = field(default_factory=dict)

    @cached_property
    def request(self) -> ov.InferRequest:
        return self.model.create_infer_request()

    def infer(self, inputs: Inputs) -> None:
        for name, values in inputs.items():  # the request's own way to take arrays costs a millisecond
            if values is self._unchanging.get(name):
                continue
            self._unchanging[name] = None if values.flags.writeable else values
            tensor, memory = self._inputs.get(name) or (self.request.get_tensor(name), None)
            if memory is None or memory.shape != values.shape:
                tensor.shape = ov.Shape(values.shape)
                memory = tensor.data
                self._inputs[name] = tensor, memory
            memory[...] = values
        # The first run copies each weight into its kernel's layout, and the original is not read again.
        with nullcontext() if self._has_run else releasing_pages(self.mapped_weights):
            self.request.infer(share_outputs=True)
        self._has_run = True


class Compiler:
    def __init__(self, program: Program, device: str, properties: dict[str, Any], is_cached: bool = True) -> None:
        self.device, self.kind = device, device_kind(device)
        self.cache_hits = [] if program.cache_hit is None else [program.cache_hit]
        self.while_compiling: Callable[[], object] = lambda: None  # starts work for the core that compiling leaves free
        self._program, self._properties, self._cache = program, properties, CompileCache(is_cached)

    @classmethod
    def create(
        cls,
        program: Program,
        device: str,
        exact: bool,
        threads: int | None = None,
        *,
        is_cached: bool = True,
        is_profiled: bool = False,
    ) -> Compiler:
        kind = device_kind(device)
        is_npu = kind == "NPU"
        properties = npu_properties(program.fingerprint, exact) if is_npu else compile_properties(kind, exact, threads)
        return cls(program, device, properties | ({"PERF_COUNT": "YES"} if is_profiled else {}), is_cached)

    def compile(self, name: str, adapt: Adapter | None = None) -> Compiled:
        try:
            if make := self._program.model_for_blob:
                return self._through_blob(name, adapt, lambda store: self._ready(make(name, store), adapt))
            return self._from_model(name, adapt, self._program.ir)
        except RuntimeError as error:
            raise FrontendError(f"the {self.device} cannot compile the graph {name}: {last_line(error)}") from None

    def _through_blob(self, name: str, adapt: Adapter | None, make_model: Callable[[Store], ov.Model]) -> Compiled:
        """Even a first start runs the imported blob, because its weights can be paged out."""

        def read(folder: Path) -> Compiled:
            if not (folder / _BLOB).exists():
                return self._from_model(name, adapt, IrFiles(folder, [name]))
            self.while_compiling()
            return Compiled(*import_blob(folder / _BLOB, self._properties))

        def write(folder: Path) -> Compiled:
            write_blob(make_model, self._properties, folder / _BLOB)
            with suppress(RuntimeError):  # the plugin saves some ops that it cannot read
                return read(folder)
            (folder / _BLOB).unlink()
            write_ir({name: self._program.model(name)}, folder)
            return read(folder)

        key = self._key(name)
        if entry := self._cache.find(key):
            with suppress(OSError, RuntimeError):  # it may be from a processor with other instructions
                compiled = read(entry)
                self.cache_hits.append(True)
                return compiled
            self._cache.remove(entry)
        self.cache_hits.append(False)
        return self._cache.add(key, write) or self._from_model(name, adapt)

    def _from_model(self, name: str, adapt: Adapter | None, ir: IrFiles | None = None) -> Compiled:
        weights = ir.weights if ir else None
        with releasing_pages(weights):
            model = self._ready((ir or self._program).model(name), adapt)
            return Compiled(self._compile(model, name), weights)

    def _ready(self, model: ov.Model, adapt: Adapter | None) -> ov.Model:
        check_accepted(model, self.kind)
        if adapt:
            adapt(model)
        self.while_compiling()
        return model

    def _compile(self, model: ov.Model, name: str) -> ov.CompiledModel:
        def compile_in(folder: Path | None) -> ov.CompiledModel:
            cache = {_KERNEL_CACHE_PROPERTY[self.kind]: str(folder)} if folder else {}
            try:
                return core().compile_model(model, self.device, self._properties | cache)
            except RuntimeError:
                if (
                    self.kind != "NPU"
                    or (others := foldable(self._properties, lambda _: model, [name])) == self._properties
                ):
                    raise
                return core().compile_model(model, self.device, others | cache)

        if self.kind not in _KERNEL_CACHE_PROPERTY:
            return compile_in(None)
        key = self._key(name)
        entry = self._cache.find(key)
        self.cache_hits.append(entry is not None)
        return compile_in(entry) if entry else self._cache.add(key, compile_in) or compile_in(None)

    def _key(self, name: str) -> str:
        properties = {key: value for key, value in self._properties.items() if key != THREADS}
        return repr((self._program.fingerprint, name, self.device, properties, self._hardware()))

    def _hardware(self) -> list[str]:
        facts = []
        for name in ("FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "NPU_DRIVER_VERSION", "NPU_COMPILER_VERSION"):
            with suppress(RuntimeError):  # not every device has each
                facts.append(str(core().get_property(self.device, name)))
        return facts

"""Compiling a program's graphs for a device, through the cache."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.lowering.ir import IrFiles, write_ir
from ov_frontend.lowering.program import Program
from ov_frontend.lowering.serving import Inputs
from ov_frontend.storage import releasing_pages
from ov_translators.toolkit import core, ov

from .cache import CompileCache
from .discovery import device_kind
from .folding import foldable
from .properties import compile_properties, npu_properties
from .rules import check_accepted

T = TypeVar("T")
Adapter = Callable[[ov.Model], None]  # changes a model before it is compiled

# The CPU is absent because its plugin's blobs are unsafe: one with PagedAttention cannot be imported,
# and one with a fused RoPE of neighbouring elements silently computes something else.
_KERNEL_CACHE_PROPERTY = {"GPU": "CACHE_DIR", "NPU": "NPUW_CACHE_DIR"}


@dataclass
class Compiled:
    model: ov.CompiledModel
    mapped_weights: object  # which the model borrows, if it has any
    _has_run: bool = False

    def infer(self, request: ov.InferRequest, inputs: Inputs) -> None:
        if self._has_run:
            request.infer(inputs, share_outputs=True)
            return
        # The first run copies each weight into its kernel's layout, and the original is not read again.
        with releasing_pages(self.mapped_weights):
            request.infer(inputs, share_outputs=True)
        self._has_run = True


class Compiler:
    """Caches two things: a program as IR, which saves converting it, and what a GPU or NPU compiles."""

    def __init__(self, program: Program, device: str, properties: dict[str, Any], is_cached: bool = True) -> None:
        self.device, self.kind = device, device_kind(device)
        self.cache_hits: list[bool] = []  # one for each time that the cache was asked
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
    ) -> "Compiler":
        kind = device_kind(device)
        is_npu = kind == "NPU"
        properties = npu_properties(program.fingerprint, exact) if is_npu else compile_properties(kind, exact, threads)
        return cls(program, device, properties | ({"PERF_COUNT": "YES"} if is_profiled else {}), is_cached)

    def compile(self, name: str, adapt: Adapter | None = None) -> Compiled:
        ir = self._ir
        weights = ir.weights if ir else None
        try:
            with releasing_pages(weights):
                model = ir.model(name) if ir else self._program.model(name)
                check_accepted(model, self.kind)
                if adapt:
                    adapt(model)
                return Compiled(self._compile(model, name), weights)
        except RuntimeError as error:
            raise FrontendError(f"the {self.device} cannot compile the graph {name}: {last_line(error)}") from None

    @cached_property
    def _ir(self) -> IrFiles | None:
        """Even a first start reads its weights from a file, because those can be paged out."""
        program = self._program
        if program.ir:
            return program.ir

        def write(folder: Path) -> IrFiles:
            write_ir({name: program.model(name) for name in program.interface.graphs}, folder)
            program.release()
            return read(folder)

        def read(folder: Path) -> IrFiles:
            return IrFiles(folder, program.interface.graphs)

        return self._through_cache(program.fingerprint, read, write)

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
        key = repr((self._program.fingerprint, name, self.device, self._properties, self._hardware()))
        return self._through_cache(key, compile_in, compile_in) or compile_in(None)

    def _through_cache(self, key: str, read: Callable[[Path], T], write: Callable[[Path], T]) -> T | None:
        entry = self._cache.find(key)
        self.cache_hits.append(entry is not None)
        return read(entry) if entry else self._cache.add(key, write)

    def _hardware(self) -> list[str]:
        facts = []
        for name in ("FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "NPU_DRIVER_VERSION", "NPU_COMPILER_VERSION"):
            with suppress(RuntimeError):  # not every device has each
                facts.append(str(core().get_property(self.device, name)))
        return facts

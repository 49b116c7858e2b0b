"""Compiling a program's graphs for a device, through the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.storage import releasing_pages
from ov_translators.toolkit import ov

from .cache import CompileCache, code_fingerprint
from .discovery import core, device_kind
from .properties import compile_properties


class Source(Protocol):
    """What the compiler needs of a program."""

    @property
    def fingerprint(self) -> str: ...
    def model(self, name: str) -> ov.Model: ...
    def release(self) -> None: ...


@dataclass
class Compiled:
    model: ov.CompiledModel
    blob: NDArray[np.uint8] | None = None  # the mapped cache entry that the model reads its weights from
    _has_run: bool = False

    def infer(self, request: ov.InferRequest, inputs: dict[str, NDArray[Any]]) -> None:
        if self._has_run or self.blob is None:
            request.infer(inputs, share_outputs=True)
            return
        # The first run copies each weight into its kernel's layout, and the original is not read again.
        with releasing_pages(self.blob):
            request.infer(inputs, share_outputs=True)
        self._has_run = True


class Compiler:
    def __init__(self, device: str, exact: bool, threads: int | None = None) -> None:
        self.device = device
        self.shares_weights = device_kind(device) == "NPU"  # between the graphs of a program
        self.n_compiled = 0  # graphs that were not in the cache
        self._properties = compile_properties(device_kind(device), exact, threads)
        self._cache = CompileCache()

    def compile(self, source: Source, name: str, adapt: Callable[[ov.Model], None] | None = None) -> Compiled:
        """`adapt` changes the model before it is compiled."""
        key = repr((source.fingerprint, name, adapt and adapt.__name__, self._properties, self._versions()))
        if compiled := self._import(key):
            return compiled
        self.n_compiled += 1
        model = source.model(name)
        if adapt:
            adapt(model)
        try:
            fresh = core().compile_model(model, self.device, self._properties)
        except RuntimeError as error:
            raise FrontendError(f"the {self.device} cannot compile the graph {name}: {last_line(error)}") from None
        if not self.shares_weights:
            source.release()
        self._cache.store(key, fresh.export_model)
        # A first start runs what later starts will, and its weights can be paged out like theirs.
        return self._import(key) or Compiled(fresh)

    def _import(self, key: str) -> Compiled | None:
        blob = self._cache.load(key)
        if blob is None:
            return None
        try:
            tensor = ov.Tensor(blob, ov.Shape([blob.size]), ov.Type.u8)
            return Compiled(core().import_model(tensor, self.device, self._properties), blob)
        except RuntimeError:  # the device no longer accepts it, so it is compiled again
            return None

    def _versions(self) -> list[str]:
        supported = core().get_property(self.device, "SUPPORTED_PROPERTIES")
        names = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES", "DEVICE_ARCHITECTURE", "NPU_DRIVER_VERSION")
        device = [str(core().get_property(self.device, name)) for name in names if name in supported]
        return [code_fingerprint(), ov.get_version(), self.device, *device]

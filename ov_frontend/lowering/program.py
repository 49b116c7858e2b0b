"""A program: the models of one mode, each made only when it is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from ov_frontend.weights.metadata import Metadata
from ov_frontend.weights.rotation import Kernel
from ov_translators.toolkit import ov

from .interface import Interface
from .ir import IrFiles
from .stores import Store


class Program(ABC):
    interface: Interface
    metadata: Metadata  # for the tokenizer
    ir: IrFiles | None = None  # if the models are already on disk as IR
    model_for_blob: Callable[[str, Store], ov.Model] | None = None  # if the CPU caches that in the place of IR
    cache_hit: bool | None = None  # None if the cache was not asked
    main_kernel: Kernel | None = None  # if nearly all its products are in integers

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A hash that differs whenever the models would."""

    @abstractmethod
    def model(self, name: str) -> ov.Model:
        """A new copy of one of the interface's graphs."""

"""A program: the models of one mode, each made only when it is asked for."""

from abc import ABC, abstractmethod
from functools import cached_property

from ov_translators.toolkit import ov

from . import models
from .cgraph import Graph
from .decoder import decode
from .devices.target import Target
from .lowering.assemble import check_translatable
from .lowering.constants import Weights
from .lowering.interface import Interface, Mode, describe
from .lowering.modes import lower
from .options import DEFAULT_CHUNK, DEFAULT_CONTEXT, DEFAULT_STATIC_CONTEXT, Options
from .storage import digest
from .weights.gguf_file import GgufFile
from .weights.metadata import Metadata


class Program(ABC):
    interface: Interface
    metadata: Metadata  # for the tokenizer

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Differs whenever the models would."""

    @abstractmethod
    def model(self, name: str) -> ov.Model:
        """A new copy of one of the interface's graphs."""

    @abstractmethod
    def release(self) -> None:
        """Free what is only needed to make models."""


class GraphProgram(Program):
    def __init__(self, source: GgufFile | Graph, options: Options) -> None:
        self.target = Target.of(options)
        mode = Mode(options.mode or self.target.default_mode)
        n_ctx = options.n_ctx or (DEFAULT_STATIC_CONTEXT if mode is Mode.STATIC else DEFAULT_CONTEXT)
        if isinstance(source, GgufFile):
            models.check_supported(source)
            n_ctx = options.n_ctx or min(n_ctx, models.trained_context(source))
            graph, self.metadata, self._paths = models.build(source, n_ctx), source.metadata, source.paths
        else:
            graph, self.metadata, self._paths = source, Metadata({}), ()
        self.decoded = decode(graph)
        check_translatable(self.decoded)
        self.interface = describe(self.decoded, mode, n_ctx, options.prefill_chunk or DEFAULT_CHUNK)

    @cached_property
    def fingerprint(self) -> str:
        return f"{digest(self._paths)} {self.target} {self.interface}"

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.decoded.weights, self.target.weight_policy)

    def model(self, name: str) -> ov.Model:
        extent = self.interface.graphs[name]
        return lower(self.decoded, self.weights, self.interface.mode, extent, self.target.cache_type).model

    def release(self) -> None:
        vars(self).pop("weights", None)

"""The way from a GGUF file or a graph to the models for a device."""

import logging
import uuid
from functools import cached_property

import numpy as np

from ov_translators.toolkit import ov

from . import models
from .capture.request import capture
from .cgraph import Graph
from .decoder import Decoded, decode
from .devices.half_precision import guard, scale_queries_first
from .devices.properties import accuracy_properties
from .devices.rules import check_accepted
from .devices.target import Target
from .devices.weight_plan import plan_weights
from .errors import FrontendError
from .lowering.constants import Weights
from .lowering.emitter import check_translatable
from .lowering.interface import Mode, describe
from .lowering.modes import lower
from .lowering.padding import skip_padding, tolerates_padding
from .lowering.program import Program
from .lowering.stacking import find_stacks, stack_projections
from .options import DEFAULT_CHUNK, DEFAULT_CONTEXT, DEFAULT_STATIC_CONTEXT, Options
from .storage import digest
from .text.tokenizer import Tokenizer
from .text.vocabulary import Vocabulary
from .weights.gguf_file import GgufFile
from .weights.metadata import Metadata

# First tokens, line ends and punctuation are where models keep their largest values.
_SAMPLE_TEXT = """The lighthouse was built in 1874. Who keeps it now?

"Nobody," she said, and the ferry turned north.
def total(items):
    return sum(item.price * 1.25 for item in items)  # tax
今天天气很好。 Das Wetter ist schön!
"""
_SAMPLE_LENGTH = 96
_GPU_ACTIVATION_SCALE = "8.0"

_log = logging.getLogger(__name__)


class Conversion(Program):
    """Reads no weight until a model is asked for."""

    def __init__(self, source: GgufFile | Graph, options: Options) -> None:
        self.target = Target.of(options)
        mode = self.target.mode(options.mode)
        n_ctx = options.n_ctx or (DEFAULT_STATIC_CONTEXT if mode is Mode.STATIC else DEFAULT_CONTEXT)
        self.source, self.max_context, max_batch = "builtin", None, None
        if isinstance(source, GgufFile):
            if options.source == "llama.cpp" or (options.source == "auto" and models.builder_gaps(source)):
                self.source = "llama.cpp"
            models.check_supported(source, by_builder=self.source == "builtin")
            n_ctx = options.n_ctx or min(n_ctx, models.trained_context(source))
            if self.source == "builtin":
                graph = models.build(source, n_ctx, options)
            else:
                graph, max_batch = capture(source, n_ctx, options)
            if self.source == "llama.cpp" or mode is Mode.STATIC or models.depends_on_context(source):
                self.max_context = n_ctx
            self.metadata = source.metadata
            self._paths = (*source.paths, *(adapter.path for adapter in (*options.lora, *options.control_vectors)))
        elif options.lora or options.control_vectors or options.multimodal:
            raise FrontendError("adapters and embeddings apply to a GGUF file; build them into a graph of your own")
        else:
            graph, self.metadata, self._paths = source, Metadata({}), ()
        self._decoded = decode(scale_queries_first(graph) if self.target.kind == "NPU" else graph)
        check_translatable(self._decoded.graph.nodes)
        takes_padding = tolerates_padding(self._decoded)
        if mode is Mode.STATIC and self._decoded.states and takes_padding:
            self._decoded = decode(skip_padding(self._decoded.graph))
        self.interface = describe(
            self._decoded, mode, n_ctx, options.prefill_chunk or DEFAULT_CHUNK, takes_padding, max_batch
        )
        self._adaptation = options.lora, options.control_vectors, options.control_vector_layers

    @cached_property
    def fingerprint(self) -> str:
        contents = digest(self._paths) if self._paths else uuid.uuid4()  # no file stands behind a bare graph
        return digest([], salt=f"{contents} {self.source} {self.target} {self.interface} {self._adaptation}")

    def model(self, name: str) -> ov.Model:
        target, mode, extent = self.target, self.interface.mode, self.interface.graphs[name]
        decoded, weights, is_guarded = self._prepared
        model = lower(decoded, weights, mode, extent, target.kind, target.cache_type).model
        check_accepted(model, target.kind)
        hints = accuracy_properties(target.exact) if mode is Mode.STATEFUL else {}
        if target.kind == "GPU" and is_guarded:  # its matrix kernels also sum in f16
            hints["ACTIVATIONS_SCALE_FACTOR"] = _GPU_ACTIVATION_SCALE
        for key, value in hints.items():
            model.set_rt_info(value, ["runtime_options", key])
        return model

    def release(self) -> None:
        vars(self).pop("_prepared", None)

    @cached_property
    def _prepared(self) -> tuple[Decoded, Weights, bool]:
        """The graph as the device wants it, its weights, and whether it had to be guarded."""
        decoded, target = self._decoded, self.target
        stacks = find_stacks(decoded.graph) if target.kind == "CPU" else []  # the GPU plugin stacks by itself
        weights = Weights(plan_weights(decoded, target), target.needs_f16_weights, stacks)
        if target.compact and (errors := list(weights.errors.values())):
            typical, worst = 100 * np.sqrt(np.mean(np.square(errors))), 100 * max(errors)
            _log.info("4-bit weights are %.1f%% (RMS) from the file's, at worst %.1f%%", typical, worst)
        if target.kind == "CPU":
            return decode(stack_projections(decoded.graph, weights.stacked)), weights, False
        guarded = guard(decoded, weights, self._sample()[: self.interface.max_batch])
        return guarded or decoded, weights, guarded is not None

    def _sample(self) -> list[int]:
        n_vocab = self.interface.n_vocab
        try:
            tokenizer = Tokenizer(Vocabulary.read(self.metadata))
        except FrontendError:  # such a model is only ever given token ids
            return [int(token) for token in np.random.default_rng(0).integers(n_vocab, size=_SAMPLE_LENGTH)]
        tokens = tokenizer.with_bos(tokenizer.encode(_SAMPLE_TEXT * 3))
        return [token for token in tokens if token < n_vocab][:_SAMPLE_LENGTH]

"""The way from a GGUF file or a graph to the models for a device."""

import logging
import uuid
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ov_translators.toolkit import ov

from .cgraph import Graph
from .decoder import Decoded, decode
from .devices.half_precision import guard, scale_queries_first
from .devices.properties import accuracy_properties
from .devices.rules import check_accepted
from .devices.target import Target
from .devices.weight_plan import main_kernel, plan_stacks, plan_weights
from .dumps.reading import GraphDump
from .errors import FrontendError, blamed_on
from .lowering.constants import Weights
from .lowering.emitter import check_translatable
from .lowering.interface import Mode, describe
from .lowering.modes import Lowered, lower
from .lowering.padding import skip_padding, tolerates_padding
from .lowering.program import Program
from .lowering.stacking import stack_projections
from .lowering.stores import Store, in_memory
from .lowering.tidying import share_constants
from .options import DEFAULT_CHUNK, DEFAULT_CONTEXT, DEFAULT_STATIC_CONTEXT, Options
from .origin import Origin, obtain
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


class Prepared(NamedTuple):
    """The graph as the device wants it."""

    decoded: Decoded
    weights: Weights
    is_guarded: bool


def origin_of(source: GgufFile | GraphDump | Graph, options: Options) -> Origin:
    is_static = Target.of(options).mode(options.mode) is Mode.STATIC
    return obtain(source, options, DEFAULT_STATIC_CONTEXT if is_static else DEFAULT_CONTEXT)


def sample_tokens(metadata: Metadata, n_vocab: int) -> list[int]:
    try:
        tokenizer = Tokenizer(Vocabulary.read(metadata))
    except FrontendError:  # such a model is only ever given token ids
        return [int(token) for token in np.random.default_rng(0).integers(max(n_vocab, 1), size=_SAMPLE_LENGTH)]
    tokens = tokenizer.with_bos(tokenizer.encode(_SAMPLE_TEXT * 3))
    return [token for token in tokens if token < n_vocab][:_SAMPLE_LENGTH]


class Conversion(Program):
    """Reads no weight until a model is asked for."""

    def __init__(
        self,
        source: GgufFile | GraphDump | Graph | Origin,
        options: Options,
        *,
        is_portable: bool = True,
        has_taps: bool = False,
    ) -> None:
        """Models that need not be portable suit this processor.

        With taps, the models also give out each node's result, and nodes are not merged.
        """
        self.origin = origin = source if isinstance(source, Origin) else origin_of(source, options)
        self.target, self.metadata, self._has_taps = Target.of(options, is_portable), origin.metadata, has_taps
        with blamed_on(origin.suspicion):
            mode = self.target.mode(options.mode)
            self.decoded = decode(scale_queries_first(origin.graph) if self.target.kind == "NPU" else origin.graph)
            check_translatable(self.decoded.graph.nodes)
            takes_padding = tolerates_padding(self.decoded)
            if mode is Mode.STATIC and self.decoded.states and takes_padding:
                self.decoded = decode(skip_padding(self.decoded.graph))
            chunk = options.prefill_chunk or DEFAULT_CHUNK
            self.interface = describe(
                self.decoded, mode, origin.n_ctx, chunk, takes_padding, origin.max_batch, origin.encoder_lengths
            )
            self._plan = plan_weights(self.decoded, self.target)
            self.main_kernel = main_kernel(self._plan, self.target)
        self._adaptation = options.lora, options.control_vectors, options.control_vector_layers

    @cached_property
    def fingerprint(self) -> str:
        contents = (
            digest(self.origin.paths) if self.origin.paths else uuid.uuid4()
        )  # no file stands behind a bare graph
        return digest([], salt=f"{contents} {self.origin.kind} {self.target} {self.interface} {self._adaptation}")

    def lowered(self, name: str) -> Lowered:
        with blamed_on(self.origin.suspicion):
            target, (decoded, weights, _) = self.target, self.prepared
            extent = self.interface.graphs[name]
            return lower(
                decoded,
                weights,
                self.interface.mode,
                extent,
                target.kind,
                target.cache_type,
                self._has_taps,
                target.is_portable,
            )

    def model(self, name: str) -> ov.Model:
        target, mode, model = self.target, self.interface.mode, self.lowered(name).model
        check_accepted(model, target.kind)
        if not target.is_portable and target.kind == "CPU":
            share_constants(model)
        hints = accuracy_properties(target.exact) if mode is Mode.STATEFUL else {}
        if target.kind == "GPU" and self.prepared.is_guarded:  # its matrix kernels also sum in f16
            hints["ACTIVATIONS_SCALE_FACTOR"] = _GPU_ACTIVATION_SCALE
        for key, value in hints.items():
            model.set_rt_info(value, ["runtime_options", key])
        return model

    def lone_model(self, name: str, store: Store) -> ov.Model:
        """One whose weights are packed anew, into `store`."""
        self.prepared = self._prepare(store)
        try:
            return self.model(name)
        finally:
            self.release()

    def release(self) -> None:
        """Free what is only needed to make models."""
        vars(self).pop("prepared", None)

    @cached_property
    def prepared(self) -> Prepared:
        return self._prepare(in_memory)

    def _prepare(self, store: Store) -> Prepared:
        decoded, target = self.decoded, self.target
        stacks_weights = target.kind == "CPU" and not self._has_taps  # the GPU plugin stacks by itself
        stacks = plan_stacks(decoded.graph, self._plan) if stacks_weights else []
        weights = Weights(self._plan, target.needs_f16_weights, stacks, store)
        if target.compact and (errors := list(weights.errors.values())):
            typical, worst = 100 * np.sqrt(np.mean(np.square(errors))), 100 * max(errors)
            _log.info("4-bit weights are %.1f%% (RMS) from the file's, at worst %.1f%%", typical, worst)
        if target.kind == "CPU":
            return Prepared(decode(stack_projections(decoded.graph, weights.stacked)), weights, False)
        sample = sample_tokens(self.metadata, self.interface.n_vocab)[
            : self.interface.max_batch or self.interface.n_ctx
        ]
        guarded = guard(decoded, weights, sample)
        return Prepared(guarded or decoded, weights, guarded is not None)

"""Where a model's graph comes from: a builder, llama.cpp, a dump, or the caller."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from . import models
from .capture.request import capture
from .cgraph import Graph
from .dumps.reading import GraphDump
from .errors import FrontendError
from .models import bert, whisper
from .options import Options
from .tasks import Task
from .weights.gguf_file import GgufFile
from .weights.metadata import Metadata

_WHISPER_PROMPT = 4  # tokens


@dataclass(frozen=True)
class Origin:
    graph: Graph
    kind: str  # builtin, llama.cpp, dump or graph
    n_ctx: int
    holds_for_any_context: bool = False
    max_batch: int | None = None
    file: GgufFile | None = None  # of the weights
    paths: tuple[Path, ...] = ()  # of all that the graph depends on
    metadata: Metadata = field(default_factory=lambda: Metadata({}))
    encoder_lengths: tuple[int, ...] = ()  # of an encoder's static graphs
    suspicion: str | None = None  # what to say if the graph makes no sense


def obtain(source: GgufFile | GraphDump | Graph, options: Options, default_context: int) -> Origin:
    if options.audio_encoder and not (isinstance(source, GgufFile) and Task.of(source.metadata) is Task.TRANSCRIBE):
        raise FrontendError("only a Whisper model has an audio encoder")
    if isinstance(source, GgufFile):
        is_generator = Task.of(source.metadata) is Task.GENERATE
        return (_from_file if is_generator else _with_encoder)(source, options, default_context)
    if options.lora or options.control_vectors or options.multimodal:
        raise FrontendError("adapters and embeddings apply to a GGUF file, not to a finished graph")
    if isinstance(source, Graph):
        return Origin(source, "graph", options.n_ctx or default_context)
    if (options.n_ctx or 0) > source.n_ctx:
        raise FrontendError(f"{source.path} was dumped for a context of {source.n_ctx}; dump it again with -c")
    n_ctx = options.n_ctx or min(default_context, source.n_ctx)
    origin = Origin(source.graph, "dump", n_ctx, False, source.max_batch, source.file, source.paths, source.metadata)
    return replace(origin, suspicion=f"{source.path} is not a valid graph; dump the model again")


def _from_file(file: GgufFile, options: Options, default_context: int) -> Origin:
    is_built = options.source == "builtin" or (options.source == "auto" and not models.builder_gaps(file))
    models.check_supported(file, by_builder=is_built)
    n_ctx = options.n_ctx or min(default_context, models.trained_context(file))
    paths = (*file.paths, *options.adapter_paths)
    if is_built:
        graph = models.build(file, n_ctx, options)
        return Origin(graph, "builtin", n_ctx, not models.depends_on_context(file), None, file, paths, file.metadata)
    graph, max_batch = capture(file, n_ctx, options)
    return Origin(graph, "llama.cpp", n_ctx, False, max_batch, file, paths, file.metadata)


def _with_encoder(file: GgufFile, options: Options, default_context: int) -> Origin:
    if options.adapter_paths or options.multimodal or options.source == "llama.cpp":
        raise FrontendError("adapters, embeddings as input and graphs from llama.cpp are for models that generate text")
    models.check_supported(file, by_builder=False)
    n_ctx = options.n_ctx or min(default_context, models.trained_context(file))
    lengths: tuple[int, ...] = ()
    if Task.of(file.metadata) is Task.EMBED:
        graph, lengths = bert.build(file, n_ctx), tuple({-(-n_ctx // parts): None for parts in (16, 4, 1)})
    elif options.audio_encoder:
        n_ctx = file.metadata.integer("whisper.audio.context_length", minimum=1)
        graph, lengths = whisper.build_encoder(file, n_ctx), (n_ctx,)
    else:
        graph = whisper.build_decoder(file, n_ctx)
    max_batch = None if lengths else _WHISPER_PROMPT
    return Origin(graph, "builtin", n_ctx, False, max_batch, file, file.paths, file.metadata, lengths)

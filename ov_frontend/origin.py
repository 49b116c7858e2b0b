"""Where a model's graph comes from: a builder, llama.cpp, a dump, or the caller."""

from dataclasses import dataclass, field
from pathlib import Path

from . import models
from .capture.request import capture
from .cgraph import Graph
from .dumps.reading import GraphDump
from .errors import FrontendError
from .options import Options
from .weights.gguf_file import GgufFile
from .weights.metadata import Metadata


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


def obtain(source: GgufFile | GraphDump | Graph, options: Options, default_context: int) -> Origin:
    if isinstance(source, GgufFile):
        return _from_file(source, options, default_context)
    if options.lora or options.control_vectors or options.multimodal:
        raise FrontendError("adapters and embeddings apply to a GGUF file, not to a finished graph")
    if isinstance(source, Graph):
        return Origin(source, "graph", options.n_ctx or default_context)
    if (options.n_ctx or 0) > source.n_ctx:
        raise FrontendError(f"{source.path} was dumped for a context of {source.n_ctx}; dump it again with -c")
    n_ctx = options.n_ctx or min(default_context, source.n_ctx)
    return Origin(source.graph, "dump", n_ctx, False, source.max_batch, source.file, source.paths, source.metadata)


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

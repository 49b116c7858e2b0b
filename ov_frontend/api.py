"""The functions that programs call."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ov_translators.toolkit import ov

from .cached import cached_program
from .cgraph import Graph
from .devices.compiler import Compiler
from .devices.discovery import device_kind, require_device
from .dumps.reading import GraphDump, is_dump, read_dump
from .errors import FrontendError
from .export.manifest import ENCODER_FOLDER, MANIFEST, Manifest
from .export.reader import Export
from .hub import locate
from .lowering.interface import DYNAMIC_GRAPH, Mode
from .lowering.program import Program
from .options import FORMATS, Adapters, Options, as_adapters
from .runtime.embedder import Embedder
from .runtime.loaded import Loaded
from .runtime.session import Session
from .speech.transcriber import Transcriber
from .tasks import Task
from .weights.gguf_file import GgufFile

type ModelName = str | os.PathLike[str]
type Opened = GgufFile | GraphDump | Export


def open_model(model: ModelName) -> Opened:
    path = Path(model)
    if (path / MANIFEST).is_file():
        return Export(path)
    if path.is_file() and is_dump(path):
        return read_dump(path)
    return GgufFile.open(locate(model if isinstance(model, str) else path))


def open_source(model: ModelName) -> GgufFile | GraphDump:
    opened = open_model(model)
    if isinstance(opened, Export):
        raise FrontendError(f"{model} is already converted; give the GGUF file, {opened.manifest.source}")
    return opened


def load(
    path: ModelName,
    device: str = "CPU",
    mode: str | None = None,
    source: str = "auto",
    n_ctx: int | None = None,
    prefill_chunk: int | None = None,
    exact: bool = False,
    *,
    compact: bool = False,
    multimodal: bool = False,
    lora: Adapters = (),
    control_vectors: Adapters = (),
    control_vector_layers: tuple[int, int] | None = None,
    threads: int | None = None,
    draft: ModelName | None = None,
) -> Session:
    """Load a GGUF file, an exported folder or a Hugging Face model onto a device."""
    adapters = as_adapters(lora), as_adapters(control_vectors), control_vector_layers
    options = Options(device, mode, source, n_ctx, prefill_chunk, exact, compact, multimodal, *adapters)
    return _with_draft(_session(_open_for(options, path), options, threads), draft, threads)


def load_embedder(path: ModelName, *, threads: int | None = None, **options: Any) -> Embedder:
    """Load a model of the BERT family. The options are those of `load`."""
    chosen = Options(**options)
    return _embedder(_open_for(chosen, path), chosen, threads)


def load_transcriber(path: ModelName, *, threads: int | None = None, **options: Any) -> Transcriber:
    """Load a Whisper model. The options are those of `load`."""
    chosen = Options(**options)
    return _transcriber(_open_for(chosen, path), chosen, threads)


def load_any(path: ModelName, *, threads: int | None = None, draft: ModelName | None = None, **options: Any) -> Loaded:
    """As whichever of the three the model is."""
    chosen = Options(**options)
    opened = _open_for(chosen, path)
    if (task := Task.of(opened.metadata)) is Task.GENERATE or draft:
        return _with_draft(_session(opened, chosen, threads), draft, threads)
    return (_embedder if task is Task.EMBED else _transcriber)(opened, chosen, threads)


def _open_for(options: Options, model: ModelName) -> Opened:
    require_device(options.device)  # before a download
    return open_model(model)


def _session(opened: Opened, options: Options, threads: int | None) -> Session:
    Task.GENERATE.require(opened.metadata)
    return Session(*_prepare(opened, options, threads), options.prefill_chunk)


def _with_draft(session: Session, draft: ModelName | None, threads: int | None) -> Session:
    if draft is not None:
        session.use_draft(load(draft, session.device, session.mode, n_ctx=session.n_ctx, threads=threads))
    return session


def _embedder(opened: Opened, options: Options, threads: int | None) -> Embedder:
    Task.EMBED.require(opened.metadata)
    return Embedder(*_prepare(opened, options, threads))


def _transcriber(opened: Opened, options: Options, threads: int | None) -> Transcriber:
    Task.TRANSCRIBE.require(opened.metadata)
    encoder = Export(opened.folder / ENCODER_FOLDER) if isinstance(opened, Export) else opened
    program, compiler, n_rows = _prepare(encoder, options.for_audio_encoder(), threads)
    return Transcriber(*_prepare(opened, options, threads), Loaded(program, compiler, n_rows, n_rows))


def _prepare(opened: Opened, options: Options, threads: int | None) -> tuple[Program, Compiler, int]:
    """With the size of the context."""
    if threads is not None and threads < 1:
        raise FrontendError(f"threads must be 1 or more, not {threads}")
    program: Program
    exact = options.exact
    if isinstance(opened, Export):
        opened.check_options(options)
        program, exact = opened, exact or (opened.manifest.exact and device_kind(options.device) != "NPU")
    else:
        program = cached_program(opened, options)
    return program, Compiler.create(program, options.device, exact, threads), options.n_ctx or program.interface.n_ctx


def convert(
    model: ModelName | Graph,
    device: str = "CPU",
    mode: str | None = None,
    source: str = "auto",
    n_ctx: int | None = None,
    prefill_chunk: int | None = None,
    exact: bool = False,
    *,
    compact: bool = False,
    multimodal: bool = False,
    lora: Adapters = (),
    control_vectors: Adapters = (),
    control_vector_layers: tuple[int, int] | None = None,
) -> ov.Model | dict[str, ov.Model]:
    """The OpenVINO model, for a runtime of your own. Static mode has several, by name."""
    from .conversion import Conversion  # slow to import

    adapters = as_adapters(lora), as_adapters(control_vectors), control_vector_layers
    options = Options(device, mode, source, n_ctx, prefill_chunk, exact, compact, multimodal, *adapters)
    program = Conversion(model if isinstance(model, Graph) else open_source(model), options)
    if program.interface.mode is Mode.STATIC:
        return {name: program.model(name) for name in program.interface.graphs}
    return program.model(DYNAMIC_GRAPH)


def export_folder(model: ModelName, folder: Path, options: Options, format: str = "ir") -> Manifest:
    """Convert a model into a folder that `load` opens."""
    from .conversion import Conversion
    from .export.writer import check_destination, write_export  # slow to import

    if format not in FORMATS:
        raise FrontendError(f"unknown format {format!r}; choose {', '.join(FORMATS)}")
    if format == "onnx":
        if options.mode not in (None, Mode.STATELESS) or options.device != "CPU":
            raise FrontendError("an ONNX export is stateless and for the CPU; drop --mode and --device")
        options = replace(options, mode=Mode.STATELESS)
    check_destination(folder)
    source = open_source(model)
    has_encoder = isinstance(source, GgufFile) and Task.of(source.metadata) is Task.TRANSCRIBE
    encoder = Conversion(source, options.for_audio_encoder()) if has_encoder else None
    return write_export(Conversion(source, options), folder, format, encoder)

"""The functions that programs call."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from ov_translators.toolkit import ov

from .cached import cached_program
from .cgraph import Graph
from .devices.compiler import Compiler
from .devices.discovery import device_kind, require_device
from .dumps.reading import GraphDump, is_dump, read_dump
from .errors import FrontendError
from .export.manifest import MANIFEST, Manifest
from .export.reader import Export
from .hub import locate
from .lowering.interface import DYNAMIC_GRAPH, Mode
from .lowering.program import Program
from .options import FORMATS, Adapters, Options, as_adapters
from .runtime.session import Session
from .weights.gguf_file import GgufFile

ModelName: TypeAlias = str | os.PathLike[str]


def open_model(model: ModelName) -> GgufFile | GraphDump | Export:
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
    if threads is not None and threads < 1:
        raise FrontendError(f"threads must be 1 or more, not {threads}")
    require_device(options.device)
    opened = open_model(path)
    program: Program
    if isinstance(opened, Export):
        opened.check_options(options)
        program, exact = opened, exact or (opened.manifest.exact and device_kind(options.device) != "NPU")
    else:
        program = cached_program(opened, options)
    compiler = Compiler.create(program, options.device, exact, threads)
    session = Session(program, compiler, n_ctx or program.interface.n_ctx, prefill_chunk)
    if draft is not None:
        session.use_draft(load(draft, device, session.mode, n_ctx=session.n_ctx, threads=threads))
    return session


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
    return write_export(Conversion(open_source(model), options), folder, format)

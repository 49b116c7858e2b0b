"""The functions that programs call."""

import os
from pathlib import Path
from typing import TypeAlias

from ov_translators.toolkit import ov

from .cgraph import Graph
from .devices.compiler import compiler_for
from .devices.discovery import require_device
from .errors import FrontendError
from .hub import locate
from .lowering.interface import DYNAMIC_GRAPH, Mode
from .options import Options
from .program import GraphProgram
from .runtime.session import Session
from .weights.gguf_file import GgufFile

ModelName: TypeAlias = str | os.PathLike[str]


def open_gguf(model: ModelName) -> GgufFile:
    return GgufFile.open(locate(model if isinstance(model, str) else Path(model)))


def load(
    path: ModelName,
    device: str = "CPU",
    mode: str | None = None,
    source: str = "auto",
    n_ctx: int | None = None,
    prefill_chunk: int | None = None,
    exact: bool = False,
    *,
    threads: int | None = None,
) -> Session:
    """Load a GGUF file, an exported folder or a Hugging Face model onto a device."""
    options = Options(device, mode, source, n_ctx, prefill_chunk, exact)
    if threads is not None and threads < 1:
        raise FrontendError(f"threads must be 1 or more, not {threads}")
    require_device(options.device)
    program = GraphProgram(open_gguf(path), options)
    return Session(
        program, compiler_for(program, options.device, exact, threads), program.interface.n_ctx, prefill_chunk
    )


def convert(
    model: ModelName | Graph,
    device: str = "CPU",
    mode: str | None = None,
    source: str = "auto",
    n_ctx: int | None = None,
    prefill_chunk: int | None = None,
    exact: bool = False,
) -> ov.Model | dict[str, ov.Model]:
    """The OpenVINO model for a runtime of your own. Static mode has several, by name."""
    options = Options(device, mode, source, n_ctx, prefill_chunk, exact)
    program = GraphProgram(model if isinstance(model, Graph) else open_gguf(model), options)
    models = {name: program.model(name) for name in program.interface.graphs}
    return models if program.interface.mode is Mode.STATIC else models[DYNAMIC_GRAPH]

"""Ask another process for llama.cpp's graph of a model, so that a crash in libllama is only an error."""

import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Graph, Tensor
from ov_frontend.cgraph.sizes import product
from ov_frontend.errors import FrontendError
from ov_frontend.models.adapters import read_control_vectors
from ov_frontend.models.rope import uses_long_factors
from ov_frontend.options import Adapter, Options
from ov_frontend.weights.gguf_file import GgufFile

from .libggml import check_installed

FIXED_CACHE_BATCH = 64
_TIME_LIMIT = 1800  # seconds; it includes reading a very large file once


@dataclass(frozen=True)
class Request:
    path: Path
    keys: dict[str, Any]  # those of the architecture, without its name
    tensor_names: frozenset[str]
    n_ctx: int
    loras: tuple[Adapter, ...]
    steering: NDArray[np.float32] | None  # a row for each layer from 1 on


class Captured(NamedTuple):
    graph: Graph
    max_batch: int | None  # the sizes hold only up to this many tokens


def capture(file: GgufFile, n_ctx: int, options: Options) -> Captured:
    name, prefix = file.paths[0].name, f"{file.architecture}."
    check_installed(f"the architecture {file.architecture!r} of {name}")
    if options.multimodal:
        raise FrontendError("a graph from llama.cpp takes only tokens; --multimodal needs a built-in architecture")
    keys = {key.removeprefix(prefix): value for key, value in file.metadata.values.items() if key.startswith(prefix)}
    result = _ask(Request(file.paths[0], keys, frozenset(file.tensors), n_ctx, options.lora, _steering(file, options)))
    if isinstance(result, FrontendError):
        raise FrontendError(f"{name} cannot run: {result}")
    return result._replace(graph=_with_weights(result.graph, file, n_ctx))


def _ask(request: Request) -> Captured | FrontendError:
    # The worker imports what this process would, and nothing from the working directory.
    environment = os.environ | {"GGML_NO_BACKTRACE": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", str(answer)]
        try:
            ended = subprocess.run(
                command, input=pickle.dumps(request), capture_output=True, env=environment, timeout=_TIME_LIMIT
            )
        except subprocess.TimeoutExpired:
            return FrontendError(f"llama.cpp did not finish in {_TIME_LIMIT} seconds")
        if ended.returncode:
            lines = ended.stderr.decode(errors="replace").strip().splitlines() or [f"status {ended.returncode}"]
            return FrontendError(f"llama.cpp crashed while building its graph ({lines[-1].rpartition('/')[2]})")
        result: Captured | FrontendError = pickle.loads(answer.read_bytes())
        return result


def _steering(file: GgufFile, options: Options) -> NDArray[np.float32] | None:
    if not options.control_vectors:
        return None
    keys = file.metadata.under(file.architecture)
    width, n_layers = keys.integer("embedding_length"), keys.integer("block_count")
    rows = np.zeros((n_layers, width), np.float32)
    for layer, direction in read_control_vectors(options, width, n_layers).items():
        rows[layer - 1] = direction
    return rows


def _with_weights(graph: Graph, file: GgufFile, n_ctx: int) -> Graph:
    weights: dict[tuple[object, ...], Tensor] = {}  # libllama has a second tensor for a tied head

    def change(leaf: Tensor) -> Tensor:
        if leaf.data is None or leaf.data.size:
            return leaf
        name = leaf.name
        if name.startswith("rope_factors_"):  # libllama chose by the size of the context that was traced
            is_long = uses_long_factors(file.metadata.under(file.architecture), n_ctx)
            name = f"rope_factors_{'long' if is_long else 'short'}.weight"
        stored = file.tensors[name]
        if stored.data is None or (stored.type, product(stored.ne)) != (leaf.type, leaf.n_elements):
            raise FrontendError(f"llama.cpp changes the tensor {name} as it loads it, which is not supported")
        return weights.setdefault((name, leaf.ne), replace(leaf, data=stored.data.reshape(-1)))

    return graph.rewrite(change)

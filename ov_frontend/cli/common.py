"""What the commands that load a model share."""

import io
import sys
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ov_frontend.errors import FrontendError
from ov_frontend.options import (
    DEFAULT_BATCH,
    DEFAULT_CHUNK,
    DEFAULT_CONTEXT,
    DEFAULT_STATIC_CONTEXT,
    MODES,
    SOURCES,
    Adapter,
    as_adapters,
)

if TYPE_CHECKING:
    from ov_frontend.runtime.loaded import Loaded


_CACHE_STATES = {True: "hit", False: "miss", None: "not needed"}
POSITIVE = click.IntRange(min=1)
threads_option = click.option("-t", "--threads", type=POSITIVE, help="CPU threads.  [default: one for each core]")
multimodal_option = click.option("--multimodal", is_flag=True, help="Also take embeddings and positions as input.")


def combined[Command: Callable[..., Any]](*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


class _ScaledFile(click.ParamType[Adapter]):
    name = "FILE:SCALE"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Adapter:
        path, _, scale = value.rpartition(":")
        if not path:
            self.fail(f"{value!r} is not {self.name}", param, ctx)
        return Adapter(Path(path), click.FLOAT.convert(scale, param, ctx))


def _merging_adapters(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def merged(**options: Any) -> Any:
        for name in ("lora", "control_vectors"):
            options[name] = as_adapters([*options[name], *options.pop(f"scaled_{name}")])
        return command(**options)

    return merged


_adapter_options = combined(
    click.option("--lora", metavar="FILE", multiple=True, help="A GGUF LoRA adapter. May be repeated."),
    click.option("--lora-scaled", "scaled_lora", type=_ScaledFile(), multiple=True, help="The same, with a scale."),
    click.option("--control-vector", "control_vectors", metavar="FILE", multiple=True, help="A GGUF control vector."),
    click.option(
        "--control-vector-scaled",
        "scaled_control_vectors",
        type=_ScaledFile(),
        multiple=True,
        help="The same, with a scale.",
    ),
    click.option(
        "--control-vector-layer-range",
        "control_vector_layers",
        type=(int, int),
        metavar="START END",
        help="The layers that control vectors apply to.",
    ),
    _merging_adapters,
)
speculation_options = combined(
    click.option("-md", "--draft", metavar="MODEL", help="A smaller model of the same family, which guesses ahead."),
    click.option("--speculate/--no-speculate", default=True, help="Guess ahead. The reply is the same either way."),
)
model_options = combined(
    click.argument("model"),
    click.option("--device", default="CPU", show_default=True, help="CPU, GPU, GPU.1 or NPU."),
    click.option("--mode", type=click.Choice(MODES), help="[default: static on an NPU, else stateful]"),
    click.option("--source", type=click.Choice(SOURCES), default="auto", help="Where the graph comes from."),
    click.option(
        "-c",
        "--ctx-size",
        "n_ctx",
        type=POSITIVE,
        help=f"Tokens of context.  [default: {DEFAULT_CONTEXT}; static: {DEFAULT_STATIC_CONTEXT}]",
    ),
    click.option(
        "-ub",
        "--prefill-chunk",
        type=POSITIVE,
        help=f"Prompt tokens per inference.  [default: {DEFAULT_BATCH}; static: {DEFAULT_CHUNK}]",
    ),
    click.option("--exact", is_flag=True, help="The file's own weight values, f32 arithmetic and an f32 cache."),
    click.option("--compact", is_flag=True, help="Regroup all quantised weights to 4 bits, at a cost in accuracy."),
    _adapter_options,
)


def note(text: str) -> None:
    click.echo(text, err=True)


def read_standard_input() -> str:
    """Bytes that are not UTF-8 are kept, for the tokenizer to name."""
    text = io.TextIOWrapper(io.BytesIO(sys.stdin.buffer.read()), "utf-8-sig", "surrogateescape").read()
    if not text.strip():
        raise FrontendError("standard input is empty; give the text there or on the command line")
    return text


def timed_load[Model: Loaded](load: Callable[..., Model], model: str, **options: Any) -> Model:
    start = time.perf_counter()
    loaded = load(model, **options)
    note(
        f"Loaded in {time.perf_counter() - start:.1f} s: {loaded.device}, {loaded.mode}, "
        f"context {loaded.n_ctx}, compile cache {_CACHE_STATES[loaded.cache_hit]}"
    )
    return loaded

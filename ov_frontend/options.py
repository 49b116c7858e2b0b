"""What a user can choose, and the defaults. Importing this is quick."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from .errors import FrontendError

MODES = ("stateful", "static", "stateless")
SOURCES = ("auto", "builtin", "llama.cpp")
FORMATS = ("ir", "onnx")
MAX_CONTEXT = 1 << 22
DEFAULT_CONTEXT = 4096
DEFAULT_STATIC_CONTEXT = 1024
DEFAULT_CHUNK = 256  # tokens per prefill in static mode
DEFAULT_BATCH = 512  # and in the dynamic modes


class Adapter(NamedTuple):
    """A LoRA or a control vector, and its strength."""

    path: Path
    scale: float = 1.0


type ScaledFile = str | os.PathLike[str] | tuple[str | os.PathLike[str], float]
type Adapters = ScaledFile | Sequence[ScaledFile]


def as_adapters(given: Adapters) -> tuple[Adapter, ...]:
    """From a path, a `(path, scale)` pair, or a list of those."""

    def is_pair(item: object) -> bool:
        return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], int | float)

    items: Any = [given] if isinstance(given, str | os.PathLike) or is_pair(given) else given
    adapters = tuple(Adapter(Path(item[0]), float(item[1])) if is_pair(item) else Adapter(Path(item)) for item in items)
    if not all(math.isfinite(adapter.scale) for adapter in adapters):
        raise FrontendError("an adapter's scale must be a finite number")
    return adapters


@dataclass(frozen=True)
class Options:
    """None stands for the default, which depends on the model and the device."""

    device: str = "CPU"
    mode: str | None = None
    source: str = "auto"
    n_ctx: int | None = None
    prefill_chunk: int | None = None
    exact: bool = False
    compact: bool = False
    multimodal: bool = False
    lora: tuple[Adapter, ...] = ()
    control_vectors: tuple[Adapter, ...] = ()
    control_vector_layers: tuple[int, int] | None = None  # the first and the last
    audio_encoder: bool = False  # of Whisper, and not its decoder

    def for_audio_encoder(self) -> Options:
        return replace(self, audio_encoder=True, n_ctx=None, prefill_chunk=None)

    @property
    def adapter_paths(self) -> list[Path]:
        return [adapter.path for adapter in (*self.lora, *self.control_vectors)]

    def __post_init__(self) -> None:
        object.__setattr__(self, "device", str(self.device).upper())
        if self.mode is not None and self.mode not in MODES:
            raise FrontendError(f"unknown mode {self.mode!r}; choose {', '.join(MODES)}")
        if self.source not in SOURCES:
            raise FrontendError(f"unknown source {self.source!r}; choose {', '.join(SOURCES)}")
        if (layers := self.control_vector_layers) and not (self.control_vectors and 0 <= layers[0] <= layers[1]):
            raise FrontendError("a layer range needs a control vector, and a start that is not after its end")
        if self.exact and self.compact:
            raise FrontendError("--compact changes the weights that --exact keeps; choose one")
        for name, size in (("n_ctx", self.n_ctx), ("prefill_chunk", self.prefill_chunk)):
            if size is not None and not (isinstance(size, int) and 1 <= size <= MAX_CONTEXT):
                raise FrontendError(f"{name} must be an integer from 1 to {MAX_CONTEXT}, not {size!r}")


@dataclass(frozen=True)
class Sampling:
    """The options and defaults are llama.cpp's."""

    temperature: float = 0.8  # 0 always takes the likeliest token
    top_k: int = 40  # 0 keeps all
    top_p: float = 0.95
    min_p: float = 0.05
    repeat_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repeat_last_n: int = 64  # how far back the penalties look; -1 for the whole context
    seed: int | None = -1  # -1 or None for a random one

    def __post_init__(self) -> None:
        rules = {
            "temperature must be 0 or more": self.temperature >= 0,
            "top_k must be 0 or more": self.top_k >= 0,
            "top_p must be from 0 to 1": 0 <= self.top_p <= 1,
            "min_p must be from 0 to 1": 0 <= self.min_p <= 1,
            "repeat_penalty must be above 0": self.repeat_penalty > 0,
            "penalties must be finite": math.isfinite(
                self.repeat_penalty + self.presence_penalty + self.frequency_penalty
            ),
            "repeat_last_n must be -1 or more": self.repeat_last_n >= -1,
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise FrontendError("; ".join(broken))

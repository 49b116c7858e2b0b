"""Run and convert GGUF models with OpenVINO."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import FrontendError

if TYPE_CHECKING:
    from .api import convert, load, load_embedder, load_transcriber
    from .pieces import translate, why_unsupported
    from .runtime.embedder import Embedder
    from .runtime.generation import Generation
    from .runtime.session import Session
    from .speech.transcriber import Transcriber
    from .text.tokenizer import Tokenizer

__all__ = [
    "Embedder",
    "FrontendError",
    "Generation",
    "Session",
    "Tokenizer",
    "Transcriber",
    "convert",
    "load",
    "load_embedder",
    "load_transcriber",
    "translate",
    "why_unsupported",
]

# Imported on first use, so that the command's help answers at once.
_MODULES = {
    "convert": ".api",
    "load": ".api",
    "load_embedder": ".api",
    "load_transcriber": ".api",
    "Embedder": ".runtime.embedder",
    "Transcriber": ".speech.transcriber",
    "translate": ".pieces",
    "why_unsupported": ".pieces",
    "Generation": ".runtime.generation",
    "Session": ".runtime.session",
    "Tokenizer": ".text.tokenizer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)

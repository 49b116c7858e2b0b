"""An exported folder as a program."""

import json
from functools import cached_property
from pathlib import Path

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.lowering.ir import IrFiles
from ov_frontend.lowering.program import Program
from ov_frontend.options import Options
from ov_frontend.storage import digest
from ov_frontend.weights.metadata import Metadata
from ov_translators.toolkit import core, ov

from .manifest import METADATA, Manifest

ONNX_MODEL = "model.onnx"


class Export(Program):
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, Manifest.read(folder)
        self.interface = self.manifest.interface
        try:
            self.metadata = Metadata(dict(json.loads((folder / METADATA).read_bytes())))
        except (ValueError, TypeError) as error:
            raise FrontendError(f"{folder / METADATA} is damaged: {last_line(error)}; copy it again") from None
        self.ir = IrFiles(folder, self.interface.graphs) if self.manifest.format == "ir" else None

    @cached_property
    def fingerprint(self) -> str:
        return digest((self.folder / name for name in self.manifest.files), salt=repr(self.interface))

    def model(self, name: str) -> ov.Model:
        return self.ir.model(name) if self.ir else core().read_model(self.folder / ONNX_MODEL)

    def check_options(self, options: Options) -> None:
        """Refuse to pass over a choice that was settled when the model was converted."""
        interface, limit = self.interface, self.manifest.max_context
        chunk = interface.static_chunk
        conflicts = {
            f"in {interface.mode} mode": options.mode not in (None, interface.mode),
            f"for a context of at most {limit}": limit and (options.n_ctx or 0) > limit,
            f"with a prefill chunk of {chunk}": chunk and options.prefill_chunk not in (None, chunk),
            "without --exact": options.exact and not self.manifest.exact,
            "with its weights' layout fixed": options.compact,
            "without --multimodal": options.multimodal and not interface.embedding_width,
            "with its adapters fixed": options.lora or options.control_vectors,
        }
        if found := [conflict for conflict, is_present in conflicts.items() if is_present]:
            raise FrontendError(f"{self.folder} was converted {' and '.join(found)}; convert it again to change that")

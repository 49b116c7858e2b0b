"""manifest.json, which says what a folder holds and how to run it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.lowering.interface import Interface
from ov_frontend.options import FORMATS
from ov_frontend.records import from_fields

MANIFEST = "manifest.json"
METADATA = "metadata.json"  # the GGUF file's key-value pairs
ENCODER_FOLDER = "encoder"  # Whisper's, which is an export of its own
FORMAT_VERSION = 2  # version 1 has fewer roles, and lacks the fields that have defaults


@dataclass(frozen=True)
class Manifest:
    format: str  # "ir" or "onnx"
    source: str  # the GGUF file's name
    device: str  # the kind that it was converted for
    exact: bool
    max_context: int | None  # None if the graphs hold for any context
    interface: Interface
    npu_properties: dict[str, str] | None
    files: dict[str, int]  # and their sizes

    def write(self, folder: Path) -> None:
        fields: dict[str, Any] = (
            {"format_version": FORMAT_VERSION} | asdict(self) | {"interface": self.interface.to_data()}
        )
        if not self.npu_properties:
            del fields["npu_properties"]
        (folder / MANIFEST).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        try:
            fields = json.loads((folder / MANIFEST).read_bytes())
            if (version := fields.pop("format_version")) not in range(1, FORMAT_VERSION + 1):
                raise FrontendError(
                    f"{folder} has format version {version!r}, not {FORMAT_VERSION}; upgrade ov-frontend to open it"
                )
            manifest = from_fields(
                cls, {"npu_properties": None} | fields, interface=Interface.from_data(fields["interface"])
            )
            manifest._check_files(folder)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else last_line(error)
            raise FrontendError(f"{folder / MANIFEST} is damaged: {cause}; convert the model again") from None
        return manifest

    def _check_files(self, folder: Path) -> None:
        for name in (*self.files, *self.interface.graphs):
            if Path(name).name != name:
                raise ValueError(f"{name!r} is not a plain file name")
        if self.format not in FORMATS or (
            self.format == "ir" and any(f"{name}.xml" not in self.files for name in self.interface.graphs)
        ):
            raise ValueError("its graphs are not among its files")
        for name, size in self.files.items():
            path = folder / name
            if not path.is_file():
                raise FrontendError(f"{path} is missing; copy the whole folder, or convert the model again")
            # Text files may have had their line ends changed, or been edited for another runtime.
            if path.suffix in (".bin", ".data", ".onnx") and path.stat().st_size != size:
                raise FrontendError(f"{path} has {path.stat().st_size:,} bytes, not {size:,}; copy it again")

"""Write a converted model as a folder."""

import json
from pathlib import Path

from ov_frontend.conversion import Conversion
from ov_frontend.devices.folding import foldable
from ov_frontend.devices.properties import npu_properties
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.interface import DYNAMIC_GRAPH, Mode
from ov_frontend.lowering.ir import IrFiles, write_ir
from ov_frontend.storage import releasing_pages, staged
from ov_frontend.tasks import Task

from .genai import write_genai_files
from .manifest import ENCODER_FOLDER, METADATA, Manifest
from .reader import ONNX_MODEL


def check_destination(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise FrontendError(f"{folder} already exists and is not an empty folder; choose another or remove it")


def write_export(program: Conversion, folder: Path, format: str, encoder: Conversion | None = None) -> Manifest:
    """The folder appears whole or not at all."""
    interface, target = program.interface, program.target
    with staged(folder.resolve()) as staging:
        staging.mkdir()
        if format == "onnx":
            from .onnx_model import write_onnx  # slow to import

            write_onnx(program.model(DYNAMIC_GRAPH), staging / ONNX_MODEL)
        else:
            write_ir({name: program.model(name) for name in interface.graphs}, staging)
        program.release()
        if interface.mode is Mode.STATEFUL and Task.of(program.metadata) is Task.GENERATE:
            write_genai_files(program.metadata, staging)
        (staging / METADATA).write_text(json.dumps(program.metadata.values, ensure_ascii=False), encoding="utf-8")
        is_fixed = interface.mode is Mode.STATIC or not program.origin.holds_for_any_context
        manifest = Manifest(
            format=format,
            source=program.origin.paths[0].name,
            device=target.kind,
            exact=target.exact,
            max_context=interface.n_ctx if is_fixed else None,
            interface=interface,
            npu_properties=_npu_properties(program, staging) if target.kind == "NPU" else None,
            files={path.name: path.stat().st_size for path in sorted(staging.iterdir())},
        )
        manifest.write(staging)
        if encoder:
            write_export(encoder, staging / ENCODER_FOLDER, format)
        if folder.exists():
            folder.resolve().rmdir()  # fails if anything has been put there since the check
    return manifest


def _npu_properties(program: Conversion, folder: Path) -> dict[str, str]:
    ir = IrFiles(folder, program.interface.graphs)
    with releasing_pages(ir.weights):
        return foldable(npu_properties(program.fingerprint), ir.model, program.interface.graphs)

"""`convert`: write a model as a self-contained folder."""

from pathlib import Path
from typing import Any

import click

from ov_frontend.options import FORMATS, Options

from .common import model_options, multimodal_option, note


@click.command()
@click.option("-o", "--output", type=Path, metavar="DIR", required=True, help="A new or empty folder.")
@click.option("--format", type=click.Choice(FORMATS), default="ir", show_default=True)
@multimodal_option
@model_options
def convert(model: str, output: Path, format: str, **options: Any) -> None:
    """Write a folder that runs without the GGUF file.

    The device need not be present. A static folder is for an NPU, a stateful one also loads in OpenVINO
    GenAI, and an ONNX one in onnxruntime.
    """
    from ov_frontend.api import export_folder

    manifest = export_folder(model, output, Options(**options), format)
    interface = manifest.interface
    note(
        f"Wrote {output} ({sum(manifest.files.values()) / 1e6:,.1f} MB): {manifest.device}, {interface.mode}, "
        f"context {interface.n_ctx}, graphs {', '.join(interface.graphs)}"
    )

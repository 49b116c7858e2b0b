"""The size of a model's NPU export, and the memory that converting it takes. Exits 1 past their bounds."""

import sys
import tempfile
from pathlib import Path

import click

from benchmark_worker import peak_bytes
from ov_frontend.api import export_folder
from ov_frontend.hub import locate
from ov_frontend.options import Options


@click.command(help=__doc__)
@click.argument("model")
def main(model: str) -> None:
    path = locate(model)
    with tempfile.TemporaryDirectory() as scratch:
        size = sum(export_folder(path, Path(scratch, "npu"), Options("NPU")).files.values())
    ratio, peak, bound = size / path.stat().st_size, peak_bytes(), 2 * size + 300e6
    print(f"export {size / 1e6:.0f} MB, {ratio:.2f}x the file; peak {peak / 1e6:.0f} MB (bound {bound / 1e6:.0f})")
    sys.exit(0 if ratio <= 2 and peak < bound else 1)


if __name__ == "__main__":
    main()

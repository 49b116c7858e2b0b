"""Run each model of the corpus against llama.cpp's logits, compile its NPU export, and write docs/corpus.md.

SHARED is the folder with the corpus and its two checks. This takes about an hour on two cores.
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from ov_frontend.models import BUILDERS

PAGE = Path(__file__).parents[1] / "docs" / "corpus.md"
HEADING = """# Architectures that were checked

Each row is a tiny model with random weights, run through its graph from llama.cpp. A model matches if its logits are
llama.cpp's, within rounding, in stateful and in static mode on the CPU: {n_matching} of {n_models} do. The last
column says whether Intel's compiler takes every graph of its export for the NPU 4000, as it does for {n_compiled}.
Nothing ran on an NPU. `tools/corpus_table.py` writes this page.

| Model | Also built in | Matches llama.cpp | Compiles for the NPU |
|---|---|---|---|
"""


def output_of(*command: object) -> tuple[bool, str]:
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    return not ended.returncode, ended.stdout + ended.stderr


def check(shared: Path, name: str) -> tuple[str, str, str, str]:
    matches, report = output_of(sys.executable, shared / "check_corpus.py", name, "--source", "llama.cpp")
    with tempfile.TemporaryDirectory() as folder:
        model, export = Path(folder, f"{name}.gguf"), Path(folder, "export")
        output_of(sys.executable, shared / "tiny_models.py", folder, name)
        options = "--source", "llama.cpp", "--device", "NPU", "-o", export
        converts, log = output_of(sys.executable, "-m", "ov_frontend", "convert", model, *options)
        compiles = False
        if converts:
            compiles, log = output_of(
                shared / "windows_python.sh", shared / "check_npu_compile.py", f"Z:{export}", 4000
            )
    print(report.splitlines()[0], "| NPU:", "ok" if compiles else " ".join(log.split())[-400:], flush=True)
    is_built = json.loads((shared / "corpus" / f"{name}.json").read_text())["architecture"] in BUILDERS
    npu = "yes" if compiles else "no" if converts else "refused"
    return name, "yes" if is_built else "", "yes" if matches else "WRONG" if "WRONG" in report else "refused", npu


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("-j", "n_jobs", default=2, show_default=True, help="Models at a time.")
def main(shared: Path, n_jobs: int) -> None:
    names = sorted(path.stem for path in (shared / "corpus").glob("*.json"))
    with ThreadPoolExecutor(n_jobs) as pool:
        rows = list(pool.map(lambda name: check(shared, name), names))
    n_matching, n_compiled = (sum(row[column] == "yes" for row in rows) for column in (2, 3))
    heading = HEADING.format(n_models=len(rows), n_matching=n_matching, n_compiled=n_compiled)
    PAGE.write_text(heading + "".join(f"| {' | '.join(row)} |\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    main()

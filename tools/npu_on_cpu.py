"""Run an NPU export through the NPU plugin's partitioner, NPUW, with the CPU in the place of the NPU.

Checks that the layers are folded and that the greedy text is that of the same graphs on the plain CPU.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import click

import ov_frontend
from ov_frontend.devices.compiler import Compiler
from ov_frontend.devices.properties import compile_properties
from ov_frontend.export.reader import Export
from ov_frontend.runtime.session import Session
from ov_translators.toolkit import core

PROMPT = "Explain in a few sentences why the sky is blue."


def npuw_compiler(export: Export, **extra: str) -> Compiler:
    core().set_property("CPU", compile_properties("CPU", exact=True))  # NPUW passes none of its own on
    return Compiler(export, "NPU", export.manifest.npu_properties | {"NPUW_DEVICES": "CPU"} | extra)


def npuw_session(folder: Path) -> Session:
    export = Export(folder)
    return Session(export, npuw_compiler(export), export.interface.n_ctx, None)


def folding(folder: Path, graph: str) -> tuple[list[int], float]:
    """How often each compiled function is called, and the share of the graph's nodes in those calls."""
    with tempfile.TemporaryDirectory() as scratch:
        plan = Path(scratch, "plan.xml")
        npuw_compiler(Export(folder), NPUW_ONLINE_DUMP_PLAN=str(plan)).compile(graph)
        groups = ElementTree.parse(plan).findall("partitioning/group")
    repeated = [group for group in groups if group.get("repeated")]
    n_folded, n_nodes = (sum(len(group.findall("layer")) for group in some) for some in (repeated, groups))
    return sorted(Counter(group.get("repeated") for group in repeated).values(), reverse=True), n_folded / n_nodes


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-n", "n_tokens", default=64, show_default=True, help="Tokens to generate.")
def main(folder: Path, n_tokens: int) -> None:
    shares = []
    for graph in Export(folder).interface.graphs:
        calls, share = folding(folder, graph)
        shares.append(share)
        print(f"{graph:20}{share:.0%} of the nodes are folded, into functions called {calls} times")
    npuw, plain = (
        "".join(load(folder).generate(PROMPT, temperature=0, max_tokens=n_tokens))
        for load in (npuw_session, ov_frontend.load)
    )
    print(f"NPUW: {npuw!r}\nCPU:  {'the same' if plain == npuw else repr(plain)}")
    sys.exit(0 if plain == npuw and min(shares) > 0.5 else 1)


if __name__ == "__main__":
    main()

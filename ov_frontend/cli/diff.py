"""`diff`: find the first node that departs from a reference."""

import math
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ov_frontend.errors import FrontendError, blamed_on
from ov_frontend.options import Options

from .common import model_options, note

if TYPE_CHECKING:
    from ov_frontend.debug.investigation import Findings
    from ov_frontend.debug.sample import Reference
    from ov_frontend.debug.verdict import Verdict
    from ov_frontend.origin import Origin

_N_TOKENS = 7
_N_WORST = 5


@click.command()
@click.option("-p", "--prompt", help=f"Text to run, as it is.  [default: {_N_TOKENS} tokens of a sample]")
@click.option(
    "--reference",
    "reference_name",
    type=click.Choice(["llama.cpp", "exact"]),
    help="llama.cpp's kernels, or this package's on the CPU in f32.  [default: llama.cpp if it is installed]",
)
@click.option(
    "--tolerance", type=click.FloatRange(min=0, min_open=True), help="The relative error that a node may have."
)
@click.option("--all", "lists_all", is_flag=True, help="List every node, and not only the worst.")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write the first node that departs as a reproducer.")
@model_options
def diff(
    model: str, prompt: str | None, tolerance: float | None, lists_all: bool, output: Path | None, **options: Any
) -> None:
    """Compare each node with a reference. MODEL may be a reproducer. The exit status is 1 if a node departs."""
    from tqdm import tqdm

    from ov_frontend.api import open_source
    from ov_frontend.conversion import origin_of
    from ov_frontend.debug.investigation import CHUNK, investigate, replay
    from ov_frontend.devices.discovery import require_device
    from ov_frontend.dumps.reading import GraphDump
    from ov_frontend.dumps.writing import graph_to_json
    from ov_frontend.storage import staged

    reference_name = options.pop("reference_name")
    options["prefill_chunk"] = options["prefill_chunk"] or CHUNK
    chosen = Options(**options)
    require_device(chosen.device)
    if output and output.exists():
        raise FrontendError(f"{output} already exists; choose another file or remove it")
    source = open_source(model)
    with closing(_reference(reference_name)) as reference, tqdm(unit=" nodes", leave=False, disable=None) as progress:
        if isinstance(source, GraphDump) and source.values:
            with blamed_on(f"{source.path} is not a valid reproducer"):
                findings = replay(source, chosen, reference, tolerance)
        else:
            origin = origin_of(source, chosen)
            findings = investigate(origin, chosen, _tokens(origin, prompt), reference, tolerance, progress.update)
    _report(findings, reference.name, lists_all)
    if output and findings.culprit:
        sample = findings.culprit[1]
        with staged(output) as path:
            path.write_text(graph_to_json(sample.graph, None, 1, values=sample.values), encoding="utf-8")
        note(f"Wrote {output}; `ov-frontend diff` replays it")
    if findings.culprit or findings.fused_error is not None:
        raise SystemExit(1)


def _reference(name: str | None) -> Reference:
    from ov_frontend.capture.libggml import check_installed
    from ov_frontend.debug.exact_reference import ExactReference
    from ov_frontend.debug.ggml_reference import GgmlReference

    try:
        if name != "exact":
            check_installed("a comparison with its kernels")
            return GgmlReference()
    except FrontendError as error:
        if name:
            raise
        note(f"The reference is the exact CPU run, which has any fault that a translator has: {error}")
    return ExactReference()


def _tokens(origin: Origin, prompt: str | None) -> list[int]:
    from ov_frontend.conversion import sample_tokens
    from ov_frontend.decoder import decode
    from ov_frontend.text.tokenizer import Tokenizer
    from ov_frontend.text.vocabulary import Vocabulary

    if prompt is None:
        return sample_tokens(origin.metadata, decode(origin.graph).n_vocab)[: min(_N_TOKENS, origin.n_ctx)]
    tokenizer = Tokenizer(Vocabulary.read(origin.metadata))
    tokens = tokenizer.with_bos(tokenizer.encode(prompt, parse_special=True))
    if not 0 < len(tokens) <= origin.n_ctx:
        raise FrontendError(f"the prompt has {len(tokens)} tokens; give 1 to {origin.n_ctx}, or raise -c")
    return tokens


def _report(findings: Findings, reference: str, lists_all: bool) -> None:
    from ov_frontend.debug.formats import printable
    from ov_frontend.devices.half_precision import F16_MAX

    def flag(verdict: Verdict) -> str:
        beyond = "NaN" if math.isnan(verdict.peak) else "beyond f16" if verdict.peak > F16_MAX else ""
        return " ".join(filter(None, ["DEPARTS" * verdict.departs, "not checked" * (verdict.error is None), beyond]))

    verdicts = findings.verdicts
    worst = sorted(verdicts, key=lambda verdict: -(verdict.error or 0) / verdict.tolerance)[:_N_WORST]
    flagged = [verdict for verdict in verdicts if flag(verdict)]
    shown = {id(verdict) for verdict in (*worst, *flagged[: 2 * _N_WORST])}
    click.echo(f"{'step':14}{'node':>6}  {'op':16}{'name':32}{'error':>9}{'allowed':>9}{'largest':>10}")
    for v in verdicts if lists_all else (verdict for verdict in verdicts if id(verdict) in shown):
        figures = f"{math.nan if v.error is None else v.error:9.1e}{v.tolerance:9.1e}{v.peak:10.3g}"
        click.echo(
            printable(f"{v.step:14}{v.place:6}  {v.node.op:16}{v.node.name[:31]:32}{figures}  {flag(v)}").rstrip()
        )

    n_checked = sum(verdict.error is not None for verdict in verdicts)
    if n_beyond := sum(verdict.peak > F16_MAX for verdict in verdicts):
        click.echo(f"{n_beyond} results are beyond f16's range.")
    if findings.culprit:
        first = findings.culprit[0]
        operands = ", ".join(map(repr, first.node.src))
        click.echo(
            printable(f"The first node that departs from {reference} is #{first.place}, {first.node!r}, of {operands}.")
        )
    elif findings.fused_error is not None:
        click.echo(f"Each node is right, but once the plugin fuses them the logits move by {findings.fused_error:.1e}.")
    else:
        click.echo(f"No node departs from {reference}: {n_checked} of {len(verdicts)} results were checked.")

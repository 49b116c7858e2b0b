"""`dump`: a model's graph, for reading, drawing or a bug report."""

from pathlib import Path
from typing import Any

import click

from ov_frontend.errors import blamed_on
from ov_frontend.options import Options

from .common import model_options, multimodal_option


@click.command()
@click.option("-o", "--output", type=Path, metavar="FILE", help="[default: stdout]")
@click.option(
    "--format",
    type=click.Choice(["text", "json", "dot", "html", "splits"]),
    default="text",
    show_default=True,
    help="splits: the nodes that --device cannot take.",
)
@click.option("--openvino", "of_openvino", is_flag=True, help="The OpenVINO graph, and not the cgraph.")
@click.option("--graph", "graph_name", metavar="NAME", help="Which of static mode's graphs.  [default: prefill]")
@click.option(
    "--layer", "layers", type=int, multiple=True, help="Only this layer. May be repeated, as may the next two."
)
@click.option("--op", "ops", multiple=True, help="Only this op.")
@click.option("--name", "names", multiple=True, help="Only names that match this pattern, with * and ?.")
@click.option("--random-weights", is_flag=True, help="JSON that loads without the model's file.")
@click.option("--audio-encoder", is_flag=True, help="Whisper's encoder, and not its decoder.")
@multimodal_option
@model_options
def dump(model: str, output: Path | None, format: str, of_openvino: bool, random_weights: bool, **options: Any) -> None:
    """Write a model's graph. The device need not be present."""
    from ov_frontend.api import open_source
    from ov_frontend.conversion import origin_of
    from ov_frontend.debug.dump import Dumper
    from ov_frontend.debug.listing import Filter
    from ov_frontend.storage import staged

    if random_weights and (format != "json" or of_openvino):
        raise click.UsageError("--random-weights is for the cgraph with --format json")
    wanted, graph_name = Filter(*map(options.pop, ("layers", "ops", "names"))), options.pop("graph_name")
    chosen = Options(**options)
    origin = origin_of(open_source(model), chosen)
    if output and output.exists() and any(output.samefile(path) for path in origin.paths):
        raise click.ClickException(f"{output} is the model itself; choose another file")
    with blamed_on(origin.suspicion):
        text = Dumper(origin, chosen, Path(model).name, graph_name).dump(format, of_openvino, wanted, random_weights)
    if output:
        with staged(output) as path:
            path.write_text(text, encoding="utf-8")
    else:
        click.echo(text, nl=False)

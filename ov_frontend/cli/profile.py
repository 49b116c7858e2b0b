"""`profile`: where the time goes."""

from collections import Counter
from typing import Any

import click

from ov_frontend.options import Options

from .common import POSITIVE, model_options, threads_option


@click.command()
@click.option(
    "-p", "--n-prompt", type=POSITIVE, default=1, show_default=True, help="Tokens in an inference; 1 is decoding."
)
@model_options
@threads_option
def profile(model: str, n_prompt: int, threads: int | None, **options: Any) -> None:
    """Show the time of each op and each layer, and what the plugin fused."""
    from ov_frontend.api import open_source
    from ov_frontend.conversion import Conversion
    from ov_frontend.debug import profile as profiling
    from ov_frontend.devices.discovery import require_device

    chosen = Options(**options)
    require_device(chosen.device)
    conversion = Conversion(open_source(model), chosen, is_portable=False)
    result = profiling.profile(
        conversion, chosen.device, chosen.exact, threads, min(n_prompt, conversion.interface.n_ctx)
    )
    _print_times("Op", Counter(dict(result.by_op.most_common())))
    _print_times("Layer", result.by_layer)
    click.echo("Kernels, and the ops that each one fuses")
    for kernel, groups in sorted(result.kernels.items()):
        for ops, count in groups.most_common():
            click.echo(f"{count:6} {kernel:28}{ops}")


def _print_times(heading: str, microseconds: Counter[str]) -> None:
    click.echo(f"{heading:20}{'ms':>10}{'share':>8}")
    for name, time in microseconds.items():
        click.echo(f"{name:20}{time / 1e3:10.2f}{time / max(1, microseconds.total()):8.1%}")
    click.echo()

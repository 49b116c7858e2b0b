"""The `ov-frontend` command. Each command imports what it needs only when it runs."""

import io
import logging
import os
import signal
import sys
from typing import Any

import click

from ov_frontend.errors import FrontendError

from .bench import bench
from .convert import convert
from .diff import diff
from .dump import dump
from .embed import embed
from .info import devices, info
from .profile import profile
from .run import run
from .serve import serve
from .transcribe import transcribe


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that unfinished files are removed
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click ends quietly
            raise
        except (FrontendError, OSError) as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from None
        except MemoryError:
            raise click.ClickException("out of memory; use a smaller model or context (-c)") from None


@click.group(
    cls=_Commands,
    commands=[bench, convert, devices, diff, dump, embed, info, profile, run, serve, transcribe],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="ov-frontend")
def main() -> None:
    """Run and convert GGUF models with OpenVINO.

    MODEL is a GGUF file, an exported folder, a JSON dump, or a Hugging Face repository (owner/name[:Q4_K_M]).
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A legacy console cannot show every character, but a file or a pipe can hold them all.
        is_chosen = sys.stdout.isatty() or "PYTHONIOENCODING" in os.environ
        sys.stdout.reconfigure(encoding=None if is_chosen else "utf-8", errors="replace")
    log = logging.getLogger("ov_frontend")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)

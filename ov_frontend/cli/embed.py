"""`embed`: a vector for each text."""

import json
import sys
from typing import Any

import click

import ov_frontend

from .common import model_options, read_standard_input, threads_option, timed_load


@click.command()
@model_options
@click.argument("texts", metavar="[TEXT]...", nargs=-1)
@threads_option
def embed(texts: tuple[str, ...], **options: Any) -> None:
    """Print the embedding of each TEXT, or of each line of standard input, as JSON."""
    if not texts and sys.stdin.isatty():
        raise click.UsageError("give a TEXT, or lines on standard input")
    lines = texts or read_standard_input().removesuffix("\n").split("\n")
    for row in timed_load(ov_frontend.load_embedder, **options).embed(lines):
        click.echo(json.dumps([float(str(number)) for number in row]))  # no more digits than f32 has

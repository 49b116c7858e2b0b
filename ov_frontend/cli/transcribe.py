"""`transcribe`: speech to text."""

import time
from typing import Any

import click

import ov_frontend
from ov_frontend.speech.subtitles import FORMATS, formatted

from .common import model_options, note, threads_option, timed_load


@click.command()
@model_options
@click.argument("audio", type=click.Path(allow_dash=True))
@click.option("-l", "--language", default="auto", show_default=True, help="A code such as en.")
@click.option("-tr", "--translate", is_flag=True, help="Into English.")
@click.option("--format", type=click.Choice(FORMATS), default="text", show_default=True)
@threads_option
def transcribe(audio: str, language: str, translate: bool, format: str, **options: Any) -> None:
    """Print what is said in an audio or video file, or with - in standard input."""
    with click.open_file(audio, "rb") as file:
        transcriber, start = timed_load(ov_frontend.load_transcriber, **options), time.perf_counter()
        wanted = None if language == "auto" else language
        segments = transcriber.transcribe(file, language=wanted, translate=translate, timestamps=format != "text")
        for text in formatted(segments, format):
            click.echo(text, nl=False)
    heard = f"language {transcriber.language}" if transcriber.language else "no speech"
    note(f"{transcriber.seconds_heard:.1f} s of audio in {time.perf_counter() - start:.1f} s; {heard}")

"""Segments as text or subtitles."""

import html
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .transcriber import Segment

FORMATS = ("text", "srt", "vtt")


def formatted(segments: Iterable[Segment], format: str) -> Iterator[str]:
    if format == "vtt":
        yield "WEBVTT\n\n"
    for number, segment in enumerate(segments, 1):
        line = " ".join(segment.text.split())
        times = f"{_clock(segment.start)} --> {_clock(segment.end)}"
        if format == "vtt":
            yield f"{times}\n{html.escape(line, quote=False)}\n\n"
        else:
            yield f"{number}\n{times.replace('.', ',')}\n{line}\n\n" if format == "srt" else f"{line}\n"


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"

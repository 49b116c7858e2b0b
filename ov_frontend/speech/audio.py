"""Audio files of any format, rate and length, as mono samples at Whisper's rate."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ov_frontend.errors import FrontendError

if TYPE_CHECKING:
    import av

_log = logging.getLogger(__name__)

RATE = 16_000
type Samples = NDArray[np.float32]
type Audio = str | os.PathLike[str] | IO[bytes] | NDArray[np.floating]

# FFmpeg also knows playlists, which would let a file have other files and addresses read.
_FORMATS = "aac,ac3,aiff,amr,asf,au,avi,caf,flac,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav,wv"


def read_audio(audio: Audio) -> Iterator[Samples]:
    """A part at a time. An array is taken to be at `RATE` already."""
    if isinstance(audio, np.ndarray):
        if audio.ndim != 1 or audio.dtype.kind != "f":
            raise FrontendError(f"samples must be one row of floats at {RATE} Hz, not {audio.dtype}{list(audio.shape)}")
        yield from np.array_split(audio.astype(np.float32, copy=False), len(audio) // RATE + 1)
        return
    if not find_spec("av"):
        raise FrontendError('reading audio files needs the audio extra: pip install "ov-frontend[audio]"')
    import av

    name = audio if isinstance(audio, str | os.PathLike) else "the audio"
    try:
        with ExitStack() as stack:
            file = stack.enter_context(Path(audio).open("rb")) if isinstance(audio, str | os.PathLike) else audio
            container = stack.enter_context(av.open(file, "r", options={"format_whitelist": _FORMATS}))
            if not container.streams.audio:
                raise FrontendError(f"{name} has no sound; give an audio file")
            resampler, form = None, None
            for frame in _frames(container):
                if form != (form := (frame.rate, frame.layout.name, frame.format.name)):  # joined files change midway
                    resampler = av.AudioResampler("fltp", rate=RATE)
                assert resampler
                yield from map(_mono, resampler.resample(frame))
            yield from map(_mono, resampler.resample(None) if resampler else ())
    except av.FFmpegError as error:
        raise FrontendError(f"{name} is damaged or in an unknown format ({error.strerror}); try WAV or FLAC") from None
    except OSError as error:
        raise FrontendError(f"cannot read {name}: {error.strerror}") from None


def _mono(frame: av.AudioFrame) -> Samples:
    return frame.to_ndarray().mean(axis=0, dtype=np.float32)


def _frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    """Like a player, this goes on past what it cannot decode, such as the tags within joined MP3 files."""
    import av

    seconds, gaps = 0.0, []
    for packet in container.demux(container.streams.audio[0]):
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            gaps.append((seconds, error))
            continue
        seconds += sum(frame.samples / frame.rate for frame in frames)
        yield from frames
    if gaps and not seconds:
        raise gaps[0][1]
    if gaps:
        _log.warning("Parts that are not sound were skipped: %d, the first at %.1f s", len(gaps), gaps[0][0])

"""Whisper's way through audio of any length, 30 seconds at a time."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ov_frontend.decoder.batch import Span
from ov_frontend.decoder.roles import CrossCache
from ov_frontend.devices.compiler import Compiler
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.program import Program
from ov_frontend.options import Sampling
from ov_frontend.runtime.loaded import Loaded
from ov_frontend.runtime.runner import Logits
from ov_frontend.runtime.sampling import Sampler

from .audio import RATE, Audio, Samples, read_audio
from .spectrum import HOP, log_mel
from .tokens import SpeechTokens

_SAMPLES_PER_ROW = 2 * HOP  # of the encoder, and also a timestamp's step
_TEMPERATURES = (0, 0.2, 0.4, 0.6, 0.8, 1)
_MAX_COMPRESSION = 2.4  # text that shrinks more is a loop
_SILENT_FROM, _DOUBTFUL_BELOW = 0.6, -1  # the chance of no speech, and the tokens' mean log-probability


@dataclass(frozen=True)
class Segment:
    start: float  # seconds
    end: float
    text: str  # with its leading space


class Transcriber(Loaded):
    """Not for use from several threads at once."""

    def __init__(self, program: Program, compiler: Compiler, n_ctx: int, encoder: Loaded) -> None:
        self._tokens = SpeechTokens(program.metadata, program.interface.n_vocab)
        self._n_mels, self._encoder = program.metadata.integer("whisper.audio.mel_count"), encoder
        self._caches = [role for role in program.interface.roles if isinstance(role, CrossCache)]
        self.seconds_heard = 0.0  # of the audio that was transcribed last
        self.language: str | None = None  # of its speech
        super().__init__(program, compiler, n_ctx, None)

    def transcribe(
        self, audio: Audio, *, language: str | None = None, translate: bool = False, timestamps: bool = False
    ) -> Iterator[Segment]:
        """`language` is detected in the first speech if not given. Audio that fits one window is one segment unless
        `timestamps` are asked for, which changes Whisper's words a little.
        """
        tokens = self._tokens
        if not tokens.is_multilingual and (translate or language not in (None, "en")):
            raise FrontendError("this model knows only English; use one without .en in its name")
        if language is not None and language not in tokens.languages:
            raise FrontendError(f"unknown language {language!r}; choose from {', '.join(sorted(tokens.languages))}")
        return self._segments(read_audio(audio), language, translate, timestamps)

    def _segments(
        self, parts: Iterator[Samples], language: str | None, translate: bool, has_times: bool
    ) -> Iterator[Segment]:
        tokens, size = self._tokens, self._encoder.n_ctx * _SAMPLES_PER_ROW
        pending, self.seconds_heard, self.language = np.empty(0, np.float32), 0.0, None
        while len(pending := _topped_up(pending, parts, size + 1)):
            window, has_times = pending[:size], has_times or len(pending) > size
            opening = self._listen(window)
            heard = language or self.language or self._language(opening)
            prompt = [
                tokens.languages[heard],
                tokens.translate if translate else tokens.transcribe,
            ] * tokens.is_multilingual
            said, confidence = self._decode([tokens.start, *prompt, *[tokens.no_times] * (not has_times)], has_times)
            is_silent = (
                _log_probability(opening, tokens.no_speech) > np.log(_SILENT_FROM) and confidence < _DOUBTFUL_BELOW
            )
            spans, n_used = ([], len(window)) if is_silent or not window.any() else self._split(said, len(window))
            for start, end, words in spans:
                if (text := tokens.text(words)).strip():
                    self.language = heard
                    yield Segment(self.seconds_heard + start / RATE, self.seconds_heard + end / RATE, text)
            pending, self.seconds_heard = pending[n_used:], self.seconds_heard + n_used / RATE

    def _listen(self, window: Samples) -> Logits:
        """Fill the cross-attention caches, and return the logits that follow the start token."""
        if not np.isfinite(window).all():
            raise FrontendError("the audio has NaN or infinite samples")
        n_rows, encoder = self._encoder.n_ctx, self._encoder._sequences
        frames, blank = log_mel(window, self._n_mels, 2 * n_rows), Span.of_text(np.zeros(n_rows, np.int32), 0)
        encoder.rewind(0, 0)
        encoder.checkpoint = self._sequences.checkpoint
        rows = encoder.extend({0: Span(blank.tokens, blank.planes, frames.reshape(n_rows, -1))}, True, is_text=False)[0]
        self._sequences.hold({cache.name: cache.of(rows) for cache in self._caches})
        logits: Logits = self._sequences.continue_with([self._tokens.start])[0]
        return logits

    def _language(self, opening: Logits) -> str:
        languages = self._tokens.languages
        return max(languages, key=lambda code: opening[languages[code]]) if self._tokens.is_multilingual else "en"

    def _decode(self, prompt: list[int], has_times: bool) -> tuple[list[int], float]:
        """The tokens, and their mean log-probability. A loop is tried again with more chance in it."""
        for temperature in _TEMPERATURES:
            said, confidence = self._sample(prompt, has_times, Sampler(Sampling(temperature, 0, 1, 0, seed=0)).pick)
            text = self._tokens.text(said).encode()
            if len(text) <= _MAX_COMPRESSION * len(zlib.compress(text)):
                break
        return said, confidence

    def _sample(
        self, prompt: list[int], has_times: bool, pick: Callable[[Logits, list[int]], int]
    ) -> tuple[list[int], float]:
        said: list[int] = []
        total = 0.0
        while len(prompt) + len(said) <= self.n_ctx:
            logits = self._sequences.continue_with(self._sequences.rewind_for(prompt + said))[0]
            logits = self._tokens.allowed(logits, said, has_times)
            token = pick(logits, said)
            total += _log_probability(logits, token)
            if token == self._tokens.end:
                break
            said.append(token)
        return said, total / (len(said) + 1)

    def _split(self, said: list[int], n_samples: int) -> tuple[list[tuple[int, int, list[int]]], int]:
        """Each finished text with its first and last sample, and where the next window starts."""

        def sample(token: int, otherwise: int) -> int:
            steps = token - self._tokens.first_time
            return min(steps * _SAMPLES_PER_ROW, n_samples) if steps >= 0 else otherwise

        is_time = [token >= self._tokens.first_time for token in said]
        cuts = [place for place, pair in enumerate(pairwise(is_time), 1) if all(pair)]
        is_whole = not cuts or is_time[-2:] == [False, True]  # or else the window ended within a text
        bounds = [0, *cuts, *[len(said)] * is_whole] if said else []
        spans = [(sample(said[a], 0), sample(said[b - 1], n_samples), said[a:b]) for a, b in pairwise(bounds)]
        return spans, n_samples if is_whole else spans[-1][1]


def _topped_up(samples: Samples, parts: Iterator[Samples], size: int) -> Samples:
    gathered, length = [samples], len(samples)
    while length < size and (part := next(parts, None)) is not None:
        gathered.append(part)
        length += len(part)
    return np.concatenate(gathered)


def _log_probability(logits: Logits, token: int) -> float:
    peak = logits.max()
    return float(logits[token] - peak - np.log(np.exp(logits - peak).sum()))

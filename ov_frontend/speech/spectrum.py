"""The log-mel spectrum that Whisper was trained on."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from .audio import RATE, Samples

HOP = 160  # samples from one frame to the next
_FRAME = 400
_RANGE = 8  # decades below the loudest band


def log_mel(samples: Samples, n_mels: int, n_frames: int) -> NDArray[np.float32]:
    """`[n_frames, n_mels]`, of the samples and then silence."""
    padded = np.pad(np.pad(samples, (0, n_frames * HOP - len(samples))), _FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FRAME)[::HOP][:n_frames]
    power = np.abs(np.fft.rfft(frames * np.hanning(_FRAME + 1)[:-1].astype(np.float32))) ** 2
    decades = np.log10(np.maximum(power @ mel_filters(n_mels).T, 1e-10))
    scaled: NDArray[np.float32] = (np.maximum(decades, decades.max() - _RANGE) + 4) / 4
    return scaled


@cache
def mel_filters(n_mels: int) -> NDArray[np.float32]:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz, its 15th step, and then logarithmic."""
    ratio = 6.4 ** (1 / 27)
    steps = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / np.log(ratio), n_mels + 2)
    corners = np.where(steps < 15, steps * 1000 / 15, 1000 * ratio ** (steps - 15))
    bins, triples = np.fft.rfftfreq(_FRAME, 1 / RATE), np.lib.stride_tricks.sliding_window_view(corners, 3)
    return np.array([np.interp(bins, hertz, [0, 2 / (hertz[2] - hertz[0]), 0]) for hertz in triples], np.float32)

"""Choosing the next token, in llama.cpp's order: penalties, top-k, top-p, min-p, temperature."""

from collections.abc import Sequence

import numpy as np

from ov_frontend.options import Sampling

from .grammar import Constraint
from .runner import Logits


class Sampler:
    def __init__(self, options: Sampling, constraint: Constraint | None = None) -> None:
        self._options, self._constraint = options, constraint
        is_seeded = options.seed is not None and options.seed >= 0
        self._random = np.random.default_rng(options.seed if is_seeded else None)

    def pick(self, logits: Logits, history: Sequence[int]) -> int:
        tokens, probabilities = self.candidates(logits, history)
        totals = np.cumsum(probabilities)
        token = int(tokens[np.searchsorted(totals, self._random.random() * totals[-1], side="right")])
        if self._constraint:
            self._constraint.accept(token)
        return token

    def candidates(self, logits: Logits, history: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The tokens that may come next, and their probabilities."""
        logits = self._penalised(logits, history)
        if not self._constraint:
            return self._truncated(logits)
        allowed = self._constraint.allowed()
        places, probabilities = self._truncated(logits[allowed])
        return allowed[places], probabilities

    def _truncated(self, logits: Logits) -> tuple[np.ndarray, np.ndarray]:
        options = self._options
        if options.temperature == 0:
            return np.array([logits.argmax()]), np.ones(1)
        tokens = _top(logits, options.top_k) if 0 < options.top_k < len(logits) else np.arange(len(logits))
        scores = logits[tokens] - logits.max()
        if options.top_p < 1 or options.min_p:
            kept = _nucleus(np.exp(scores), options.top_p, options.min_p)
            tokens, scores = tokens[kept], scores[kept]
        odds = np.exp(scores.astype(np.float64) / options.temperature)
        return tokens, odds / odds.sum()

    def _penalised(self, logits: Logits, history: Sequence[int]) -> Logits:
        options = self._options
        penalties = options.repeat_penalty - 1, options.presence_penalty, options.frequency_penalty
        if not (any(penalties) and options.repeat_last_n and history):
            return logits
        recent = history if options.repeat_last_n < 0 else history[-options.repeat_last_n :]
        tokens, counts = np.unique(recent, return_counts=True)
        logits = logits.copy()
        logits[tokens] *= np.where(logits[tokens] > 0, 1 / options.repeat_penalty, options.repeat_penalty)
        logits[tokens] -= options.presence_penalty + counts * options.frequency_penalty
        return logits


def _top(logits: Logits, k: int) -> np.ndarray:
    """Likeliest first. The lowest of k groups' peaks rules out most tokens without sorting them."""
    peaks = logits[: len(logits) // k * k].reshape(k, -1).max(axis=1)
    tokens = np.flatnonzero(logits >= peaks.min())
    return tokens[np.argsort(-logits[tokens], kind="stable")[:k]]


def _nucleus(odds: Logits, top_p: float, min_p: float) -> np.ndarray:
    """The places that both cuts keep, likeliest first. The highest odds are 1."""
    total = odds.sum(dtype=np.float64)
    negligible = (1 - top_p) * total / len(odds)  # all odds below this together are outside the nucleus
    places = np.flatnonzero(odds >= min(1, max(min_p, negligible)))
    places = places[np.argsort(-odds[places], kind="stable")]
    return places[: np.searchsorted(np.cumsum(odds[places], dtype=np.float64), top_p * total) + 1]

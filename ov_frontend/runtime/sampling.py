"""Choosing the next token, in llama.cpp's order: penalties, top-k, top-p, min-p, temperature."""

from collections.abc import Sequence

import numpy as np

from ov_frontend.options import Sampling

from .runner import Logits


class Sampler:
    def __init__(self, options: Sampling) -> None:
        self._options = options
        is_seeded = options.seed is not None and options.seed >= 0
        self._random = np.random.default_rng(options.seed if is_seeded else None)

    def pick(self, logits: Logits, history: Sequence[int]) -> int:
        tokens, probabilities = self.candidates(logits, history)
        return int(self._random.choice(tokens, p=probabilities))

    def candidates(self, logits: Logits, history: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The tokens that may come next, likeliest first, and their probabilities."""
        options = self._options
        logits = self._penalised(logits, history)
        if options.temperature == 0:
            return np.array([logits.argmax()]), np.ones(1)
        k = min(options.top_k or len(logits), len(logits))
        tokens = np.flatnonzero(logits >= np.partition(logits, -k)[-k])
        tokens = tokens[np.argsort(-logits[tokens], kind="stable")][:k]
        scores = logits[tokens].astype(np.float64) - logits[tokens[0]]
        odds = np.exp(scores)
        within_top_p = np.searchsorted(np.cumsum(odds), options.top_p * odds.sum()) + 1
        n_kept = min(int(within_top_p), np.count_nonzero(odds >= options.min_p))
        odds = np.exp(scores[:n_kept] / options.temperature)
        return tokens[:n_kept], odds / odds.sum()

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

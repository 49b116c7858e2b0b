"""Guessing the next tokens, so that one inference can check several."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .sequence import Sequences

_KEY_LENGTH = 3
_MIN_MATCH = 5  # a shorter repeat goes on too seldom to pay for its wrong guesses
_MIN_CONFIDENCE = 0.6


class Drafter(Protocol):
    def guess(self, history: list[int], limit: int) -> list[int]:
        """`history` extends that of the last call."""


class Lookup:
    """Guesses that text which repeats earlier text goes on as that did."""

    def __init__(self) -> None:
        self._ends: dict[tuple[int, ...], int] = {}  # where each few tokens last ended
        self._n_indexed = _KEY_LENGTH
        self._source = 0  # the end of the earlier text that is being followed

    def guess(self, history: list[int], limit: int) -> list[int]:
        n_new, size = len(history) - self._n_indexed, len(history)
        for end in range(self._n_indexed, size):
            self._ends[tuple(history[end - _KEY_LENGTH : end])] = end
        self._n_indexed = max(size, _KEY_LENGTH)
        ends = min(self._source + n_new, size - 1), self._ends.get(tuple(history[-_KEY_LENGTH:]), 0)
        length, self._source = max(
            ((_match(history, end, limit + _MIN_MATCH), end) for end in ends), key=lambda x: x[0]
        )
        if length < _MIN_MATCH:
            return []
        return history[self._source : self._source + min(limit, length - 2)]


def _match(history: Sequence[int], end: int, enough: int) -> int:
    """How many tokens before `end` equal the last ones."""
    reach = min(enough, end)
    return next((back for back in range(reach) if history[end - 1 - back] != history[-1 - back]), reach)


class DraftModel:
    """A smaller model's likeliest tokens, for as long as it is confident."""

    def __init__(self, sequences: Sequences, n_vocab: int) -> None:
        self._sequences, self._n_vocab = sequences, n_vocab  # of the ids that both models have

    def guess(self, history: list[int], limit: int) -> list[int]:
        guesses: list[int] = []
        if max(history) >= self._n_vocab:
            return guesses
        while len(guesses) < limit and len(history) + len(guesses) <= self._sequences.n_ctx:
            logits = self._sequences.continue_with(self._sequences.rewind_for(history + guesses))[0, : self._n_vocab]
            if np.exp(logits - logits.max()).sum() > 1 / _MIN_CONFIDENCE:
                break
            guesses.append(int(logits.argmax()))
        return guesses

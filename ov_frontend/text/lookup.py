"""Encoders that look tokens up in the text. No library has their rules for ties and unknown text in linear time."""

import math
import re
from collections.abc import Iterator

from gguf import TokenType

from .normalizers import bert_words
from .spelling import SPACE_MARK
from .vocabulary import Vocabulary

_ONLY_A_PREFIX = -1
_PLAMO_SCORE_SCALE = 10_000
_PLAMO_BYTES_SCORE = -1000 * _PLAMO_SCORE_SCALE
_PLAMO3_TAG = re.compile(r"(<\|plamo:[^|\s]{0,64}\|>)")
_PLAMO3_RUN = re.compile(r" {2,}|(.)\1{3,}")
_PLAMO3_BOUNDARY = "\uee00"


class _Lexicon:
    def __init__(self, ids: dict[str, int]) -> None:
        self._ids = dict(ids)
        for token in ids:
            prefix = token[:-1]
            while prefix and prefix not in self._ids:
                self._ids[prefix] = _ONLY_A_PREFIX
                prefix = prefix[:-1]

    def matches(self, text: str, start: int) -> list[tuple[int, int]]:
        """The end and id of each token that starts here, shortest first."""
        found = []
        for end in range(start + 1, len(text) + 1):
            token = self._ids.get(text[start:end])
            if token is None:
                break
            if token != _ONLY_A_PREFIX:
                found.append((end, token))
        return found

    def longest_first(self, text: str) -> list[int]:
        """Nothing, if some part of the text has no token."""
        ids, start = [], 0
        while start < len(text):
            if not (found := self.matches(text, start)):
                return []
            start, token = found[-1]
            ids.append(token)
        return ids


class WordPieceEncoder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._lexicon, self._unknown = _Lexicon(vocabulary.text_ids()), vocabulary.required_unknown()
        self._lowercases = vocabulary.keys.flag("normalizer.lowercase", True)
        self._strips_accents = vocabulary.keys.flag("normalizer.strip_accents", self._lowercases)

    def __call__(self, text: str) -> list[int]:
        words = bert_words(text, self._lowercases, self._strips_accents)
        return [i for word in words for i in self._lexicon.longest_first(SPACE_MARK + word) or [self._unknown]]


class RwkvEncoder:
    """Works on bytes, each held as the Latin-1 character of its value."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        ids = {vocabulary.token_bytes(i).decode("latin-1"): i for i in vocabulary.text_ids().values()}
        _require_every_byte({ord(token) for token in ids if len(token) == 1})
        self._lexicon = _Lexicon(ids)

    def __call__(self, text: str) -> list[int]:
        return self._lexicon.longest_first(text.encode().decode("latin-1"))


class PlamoEncoder:
    """The split with the best total score. Of two that tie, the one whose first token is longer."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        ids, types, scores = vocabulary.text_ids(), vocabulary.types, vocabulary.scores()
        self._bytes = {vocabulary.token_bytes(i)[0]: i for i in ids.values() if types[i] == TokenType.BYTE}
        _require_every_byte(set(self._bytes))
        self._lexicon = _Lexicon({token: i for token, i in ids.items() if types[i] != TokenType.BYTE})
        self._scores = [_scaled(score) for score in scores]
        self._is_segmented = vocabulary.model == "plamo3"

    def __call__(self, text: str) -> list[int]:
        segments = _plamo3_segments(text) if self._is_segmented else [text.removeprefix("\ufeff")]
        return [i for segment in segments for i in self._best_split(segment)]

    def _best_split(self, text: str) -> Iterator[int]:
        totals = [0.0] * (len(text) + 1)
        steps: dict[int, tuple[int, int]] = {}
        for start in reversed(range(len(text))):
            totals[start] = totals[start + 1] + _PLAMO_BYTES_SCORE
            for end, token in self._lexicon.matches(text, start):
                if (total := totals[end] + self._scores[token]) >= totals[start]:
                    totals[start], steps[start] = total, (end, token)
        start = 0
        while start < len(text):
            if start in steps:
                start, token = steps[start]
                yield token
            else:
                yield from (self._bytes[byte] for byte in text[start].encode())
                start += 1


def _scaled(score: float) -> float:
    """A whole number, with halves rounded away from zero."""
    return math.copysign((abs(score) * _PLAMO_SCORE_SCALE + 0.5) // 1, score)


def _plamo3_segments(text: str) -> Iterator[str]:
    for part in _PLAMO3_TAG.split(text):
        yield from _PLAMO3_RUN.sub(rf"{_PLAMO3_BOUNDARY}\g<0>{_PLAMO3_BOUNDARY}", part).split(_PLAMO3_BOUNDARY)


def _require_every_byte(present: set[int]) -> None:
    if missing := set(range(256)) - present:
        raise ValueError(f"it has no token for the byte {min(missing):#04x}")

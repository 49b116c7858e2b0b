"""Holding a reply to a grammar, with llguidance."""

import json
from collections.abc import Mapping
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.errors import FrontendError
from ov_frontend.text.tokenizer import Tokenizer

_SPECIAL = b"\xff"  # how llguidance marks a token that is not text
_SPACING = {"whitespace_pattern": r"[ ]|\n[ \t]{0,24}"}  # with free whitespace, a small model may write nothing else


def json_rule(schema: Mapping[str, Any]) -> str:
    """For a grammar in llguidance's dialect of Lark."""
    return f"%json {json.dumps({'x-guidance': _SPACING, **schema})}"


class Constraint:
    """Follows one reply."""

    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher
        self._check()

    def allowed(self) -> NDArray[np.intp]:
        bits = np.unpackbits(np.frombuffer(self._matcher.compute_bitmask(), np.uint8), bitorder="little")
        self._check()
        return np.flatnonzero(bits)

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)

    def _check(self) -> None:
        if self._matcher.is_error():
            raise FrontendError(
                f"the schema or grammar cannot be followed: {self._matcher.get_error().splitlines()[0]}"
            )


class Grammars:
    """Of one vocabulary."""

    def __init__(self, tokenizer: Tokenizer, n_vocab: int) -> None:
        if not find_spec("llguidance"):
            raise FrontendError('a schema or a grammar needs the serve extra: pip install "ov-frontend[serve]"')
        import llguidance

        if not (ends := sorted(token for token in tokenizer.end_tokens if token < n_vocab)):
            raise FrontendError("the model has no token that ends a reply, so it cannot follow a grammar")
        pieces = [tokenizer.piece(token) or _SPECIAL + b"<%d>" % token for token in range(n_vocab)]
        vocabulary = _Encoder(eos_token_id=ends[0], bos_token_id=None, tokens=pieces, tokenizer=tokenizer)
        self._tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(vocabulary), eos_token=ends)

    def start(self, grammar: str) -> Constraint:
        from llguidance import LLMatcher

        return Constraint(LLMatcher(self._tokenizer, LLMatcher.grammar_from_lark(grammar), log_level=0))


class _Encoder(SimpleNamespace):
    def __call__(self, text: bytes) -> list[int]:
        """For text in the middle of a reply. A newline takes the space that some tokenizers put first."""
        encode = self.tokenizer.encode
        start, whole = encode("\n"), encode("\n" + text.decode(errors="replace"))
        ids: list[int] = encode(text.decode(errors="replace"))
        is_spaced = self.tokenizer.vocabulary.adds_space_prefix and whole[: len(start)] == start
        return whole[len(start) :] if is_spaced else ids

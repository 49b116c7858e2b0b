"""A tokenizer whose ids equal llama.cpp's."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ov_frontend.errors import FrontendError
from ov_frontend.weights.gguf_file import GgufFile

from .markers import Special
from .normalizers import with_space_mark
from .subwords import build_encoder
from .vocabulary import Vocabulary

_SHIELD = "\ufdd0"  # a noncharacter, which Unicode reserves for a program's internal use
_ASCII_SPACES = " \t\n\v\f\r"


class Tokenizer:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.end_tokens = vocabulary.end_tokens
        self._encode_plain = build_encoder(vocabulary)

    @classmethod
    def from_gguf(cls, path: str | os.PathLike[str]) -> Tokenizer:
        return cls(Vocabulary.read(GgufFile.open(Path(path)).metadata))

    def encode(self, text: str, add_special: bool = False, parse_special: bool = False) -> list[int]:
        """`add_special` adds what the model wants around a text; `parse_special` reads control tokens."""
        ids = self._encode_fragments(self._split(text, parse_special))
        vocabulary = self.vocabulary
        if add_special and vocabulary.adds_bos and vocabulary.bos is not None:
            ids.insert(0, vocabulary.bos)
        if add_special and vocabulary.closing_token is not None:
            ids.append(vocabulary.closing_token)
        return ids

    def decode(self, tokens: Iterable[int], special: bool = False) -> str:
        return b"".join(self.piece(token, special) for token in tokens).decode(errors="replace")

    def piece(self, token: int, special: bool = False) -> bytes:
        """A token's bytes, which may be part of a character. Control tokens have none unless `special`."""
        vocabulary = self.vocabulary
        if not 0 <= token < len(vocabulary.tokens):  # the weights may be padded beyond the vocabulary
            return b""
        match = vocabulary.specials.get(vocabulary.tokens[token])
        return b"" if match and match.is_control and not special else vocabulary.token_bytes(token)

    def with_bos(self, ids: list[int]) -> list[int]:
        """Start a prompt with BOS if the model wants one and the prompt has none."""
        bos = self.vocabulary.bos
        return [bos, *ids] if self.vocabulary.adds_bos and bos is not None and ids[:1] != [bos] else ids

    def shield(self, text: str, markers: Iterable[str]) -> str:
        """Mark text so that `encode_shielded` will not read these special tokens in it."""
        present = "|".join(re.escape(marker) for marker in markers if marker in text)
        return re.sub(f"(?={present}).", rf"\g<0>{_SHIELD}", text, flags=re.DOTALL) if present else text

    def encode_shielded(self, text: str) -> list[int]:
        parts = self._split(text, parse_special=True)
        return self._encode_fragments(part.replace(_SHIELD, "") if isinstance(part, str) else part for part in parts)

    def _split(self, text: str, parse_special: bool) -> list[str | int]:
        """Plain text and special tokens. Where two overlap, the longer wins."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise FrontendError(f"the text is not valid Unicode at character {error.start}; use UTF-8") from None
        fragments: list[str | int] = [text]
        for marker, special in self.vocabulary.specials.items():
            if (parse_special or not special.is_control) and marker in text:
                fragments = [part for fragment in fragments for part in _split_at(fragment, marker, special)]
        return fragments

    def _encode_fragments(self, fragments: Iterable[str | int]) -> list[int]:
        ids = []
        for position, fragment in enumerate(fragments):
            if isinstance(fragment, int):
                ids.append(fragment)
            elif fragment:
                is_marked = position == 0 and self.vocabulary.marks_first_word
                ids += self._encode_plain(with_space_mark(fragment) if is_marked else fragment)
        return ids


def _split_at(fragment: str | int, marker: str, special: Special) -> Iterator[str | int]:
    if isinstance(fragment, int):
        yield fragment
        return
    texts = fragment.split(marker)
    for position, text in enumerate(texts):
        if position > 0:
            yield special.id
            text = text.lstrip(_ASCII_SPACES) if special.swallows_spaces_after else text
        yield text.rstrip(_ASCII_SPACES) if special.swallows_spaces_before and position + 1 < len(texts) else text

"""How vocabularies write the bytes that a token stands for."""

import re
from enum import Enum, auto

from gguf.vocab import bytes_to_unicode

SPACE_MARK = "\u2581"  # SentencePiece's space
_CHARACTER_OF_BYTE = bytes_to_unicode()
_BYTE_OF_CHARACTER = {character: byte for byte, character in _CHARACTER_OF_BYTE.items()}
_ESCAPE = re.compile(rb"\\(x[0-9a-f]{2}|.)", re.DOTALL)
_ESCAPED_SPACES = {b"t": b"\t", b"n": b"\n", b"r": b"\r"}


class Spelling(Enum):
    BYTE_LEVEL = auto()  # a printable character for each byte
    SPACE_MARKS = auto()
    BACKSLASHES = auto()  # as in a bytes literal
    VERBATIM = auto()

    def to_bytes(self, token: str) -> bytes:
        if self is Spelling.BYTE_LEVEL:
            return b"".join(bytes([_BYTE_OF_CHARACTER[c]]) if c in _BYTE_OF_CHARACTER else c.encode() for c in token)
        if self is Spelling.BACKSLASHES:
            return _ESCAPE.sub(_unescape, token.encode())
        return (token.replace(SPACE_MARK, " ") if self is Spelling.SPACE_MARKS else token).encode()


def in_byte_level(data: bytes) -> str:
    return data.decode("latin-1").translate(_CHARACTER_OF_BYTE)


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code[1:], 16)]) if len(code) > 1 else _ESCAPED_SPACES.get(code, code)

"""What some vocabularies do to text before they split it."""

import re
import string
import unicodedata
from functools import lru_cache

from .spelling import SPACE_MARK

SPACES = re.compile(r"[^\S\x1c-\x1f]+")  # Unicode's white space, to which Python adds four separators
# BERT's own list, which starts Extension E 256 characters late.
_IDEOGRAPH = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U00020000-\U0002a6df\U0002a700-\U0002b81f\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f]"
)


def with_space_mark(text: str) -> str:
    return text if text.startswith((" ", SPACE_MARK)) else SPACE_MARK + text


def drop_non_joiners_after_brackets(text: str) -> str:
    return re.sub("(?<=[<[])\u200c", "", text)


def lower_with_single_spaces(text: str) -> str:
    return "".join(map(str.lower, SPACES.sub(" ", text)))  # one by one, so that a final sigma is like any other


def lower(text: str) -> str:
    """One character for each, whatever its neighbours."""
    return "".join(character.lower()[0] for character in text)


def bert_words(text: str, lowercases: bool, strips_accents: bool) -> list[str]:
    return "".join(_bert_character(character, lowercases, strips_accents) for character in text).split()


@lru_cache(maxsize=2**16)
def _bert_character(character: str, lowercases: bool, strips_accents: bool) -> str:
    if strips_accents:  # llama.cpp keeps only the first part, even of a Hangul syllable
        character = unicodedata.normalize("NFD", character)[0]
    if SPACES.match(character):
        return " "
    category = unicodedata.category(character)
    if category in ("Cc", "Cf", "Co") or character == "\ufffd" or (strips_accents and category[0] == "M"):
        return ""
    is_word = category[0] == "P" or character in string.punctuation or _IDEOGRAPH.match(character)
    character = lower(character) if lowercases else character
    return f" {character} " if is_word else character

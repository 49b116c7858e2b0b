"""Byte-pair encoding, on the `tokenizers` library."""

import re
from dataclasses import replace

from ov_frontend.errors import FrontendError

from .normalizers import SPACES, lower
from .pretokenizers import PreTokenizer
from .spelling import SPACE_MARK, Spelling
from .vocabulary import Vocabulary

_BROKEN_UTF8 = re.compile(r"[\udc80-\udcff]")


def merge_pairs(vocabulary: Vocabulary, ids: dict[str, int]) -> list[tuple[str, str]]:
    """The merges in order, less those that some files hold for tokens they lack."""
    parts = (merge.partition(" ") for merge in vocabulary.keys.texts("merges"))
    return [(left, right) for left, _, right in parts if left in ids and right in ids and left + right in ids]


def words_that_merges_miss(vocabulary: Vocabulary) -> dict[str, int]:
    """The words that are one token only because the pre-tokenizer prefers them whole."""
    rules, ids = vocabulary.pre_tokenizer, vocabulary.text_ids()
    assert rules is not None
    if rules.prefers_whole_words:
        words = {vocabulary.token_bytes(i).decode(errors="surrogateescape"): i for i in ids.values()}
    elif rules.prefers_whole_newlines:
        words = _newline_runs(ids)
    else:
        return {}
    merge = BytePairEncoder(replace(vocabulary, pre_tokenizer=PreTokenizer(("(?s).+",), spelling=rules.spelling)))
    texts = (word for word in words if word and word not in vocabulary.specials and not _BROKEN_UTF8.search(word))
    return {word: words[word] for word in texts if merge(word) != [words[word]]}


def _newline_runs(ids: dict[str, int]) -> dict[str, int]:
    return {token: i for token, i in ids.items() if not token.strip("\n")}


class BytePairEncoder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers

        assert vocabulary.pre_tokenizer is not None
        self._rules = rules = vocabulary.pre_tokenizer
        ids, is_byte_level = vocabulary.text_ids(), rules.spelling is Spelling.BYTE_LEVEL
        self._newlines = _newline_runs(ids) if rules.prefers_whole_newlines else {}
        merges, unknown = merge_pairs(vocabulary, ids), None
        if not rules.has_byte_tokens:
            unknown = "\ufdd0 "  # which no word equals
            ids.pop(vocabulary.tokens[vocabulary.required_unknown()], None)
            ids[unknown] = vocabulary.required_unknown()
        model = models.BPE(
            ids,
            merges,
            unk_token=unknown,
            ignore_merges=rules.prefers_whole_words,
            byte_level=is_byte_level,
            byte_fallback=not is_byte_level and rules.has_byte_tokens and "<0x00>" in ids,
        )
        tokenizer = Tokenizer(model)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(p)) for p in rules.patterns])
        self._compiled = tokenizer.compile()

    def __call__(self, text: str) -> list[int]:
        if not self._rules.prefers_whole_newlines:
            return self._merge(self._normalize(text))
        ids = []
        for part in re.findall("\n+|.+", text):
            if part in self._newlines:
                ids.append(self._newlines[part])
            else:
                ids += self._merge(part if part[0] == "\n" else self._normalize(part))
        return ids

    def _normalize(self, text: str) -> str:
        rules = self._rules
        text = text.replace(" ", SPACE_MARK) if rules.spelling is Spelling.SPACE_MARKS else text
        return rules.normalize(text) if rules.normalize else text

    def _merge(self, text: str) -> list[int]:
        try:
            return self._compiled.encode(text, add_special_tokens=False).ids
        except ValueError as error:  # the regex engine gives up on about a million spaces in a row
            raise FrontendError(f"the text has a run of spaces or symbols too long to split: {error}") from None


class WhitespaceEncoder(BytePairEncoder):
    """Encodes the words, and drops the spaces between them."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self._lowercases = vocabulary.keys.flag("normalizer.lowercase", vocabulary.keys.text("pre", "") != "whitespace")

    def __call__(self, text: str) -> list[int]:
        encode = super().__call__
        return [i for word in SPACES.split(lower(text) if self._lowercases else text) for i in encode(word)]

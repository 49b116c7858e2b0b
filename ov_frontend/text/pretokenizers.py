"""How each family of BPE vocabularies splits text into words, by its name in GGUF.

The patterns keep to the syntax that Rust's engine and PCRE2 share, since a tokenizer IR uses the latter.
"""

from collections.abc import Callable
from dataclasses import dataclass

from . import normalizers
from .spelling import SPACE_MARK, Spelling


@dataclass(frozen=True)
class PreTokenizer:
    patterns: tuple[str, ...]  # applied in turn; each match and each gap is a word
    prefers_whole_words: bool = False  # a word that is in the vocabulary skips the merges
    adds_bos: bool = False  # if the file does not say
    spelling: Spelling = Spelling.BYTE_LEVEL
    normalize: Callable[[str], str] | None = None  # before the patterns
    prefers_whole_newlines: bool = False  # a run of them that is in the vocabulary skips the merges
    has_byte_tokens: bool = True  # or else a character outside the vocabulary is the unknown token


_CONTRACTIONS = r"(?:'[sSdDmMtT]|'[rRvV][eE]|'[lL][lL])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LINES = r"[^\n]+"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"
_CJK_AND_HANGUL = r"(?:(?!\s)[\x{800}-\x{9fa5}\x{ac00}-\x{d7ff}])+"
_HAN_AND_KANA = "[\u4e00-\u9fa5\u3040-\u30ff]+"
_NOT_PUNCTUATION = " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"


def _symbols(then: str = r"[\r\n]*", letters: str = r"\p{L}") -> str:
    return rf" ?[^\s{letters}\p{{N}}]+{then}"


def _either(*patterns: str) -> str:
    return "|".join(patterns)


def _gpt4(numbers: str, letters: str = r"\p{L}", after_symbols: str = r"[\r\n]*") -> str:
    return _either(_CONTRACTIONS, f"{_LEAD}[{letters}]+", numbers, _symbols(after_symbols, letters), _SPACES)


def _gpt4o(words: str, numbers: str) -> str:
    return _either(words, numbers, _symbols(r"[\r\n/]*"), _SPACES)


def _cased_words(suffix: str = "") -> str:
    # llama.cpp tells case apart in ASCII only: any other letter counts as both upper and lower.
    upper, lower = r"(?:(?![a-z])[\p{L}\p{M}])", r"(?:(?![A-Z])[\p{L}\p{M}])"
    return _either(f"{_LEAD}{upper}*{lower}+{suffix}", f"{_LEAD}{upper}+{lower}*{suffix}")


def _short_first_group(digit: str) -> str:
    """The 12 of 12345678. Only the start of a number looks ahead, which keeps the time linear."""
    return f"(?<!{digit}){digit}{{1,2}}(?=(?:{digit}{{3}})*(?!{digit}))"


_GPT4O = _gpt4o(_cased_words(f"{_CONTRACTIONS}?"), _THREE_DIGITS)
_TEKKEN = _gpt4o(_cased_words(), _DIGIT)
_UNCASED_WORDS = rf"{_LEAD}[\p{{L}}\p{{M}}]+{_CONTRACTIONS}?"  # llama.cpp reads \p{Lu} and \p{Ll} as \p{L}
_THOUSANDS = rf"(?:{_short_first_group(_DIGIT)}|\p{{N}}{{3}})"
# Cuts after each group of digits, and not before the first. The atomic group spares the engine's stack.
_UP_TO_THOUSANDS = rf"(?>\P{{N}}*){_THOUSANDS}|\P{{N}}+"
_OUTSIDE_THOUSANDS = f"(?:[^0-9]|{_short_first_group('[0-9]')})"
_FROM_THOUSANDS = rf"(?=\p{{N}})(?:{_OUTSIDE_THOUSANDS}+|[0-9]{{3}}{_OUTSIDE_THOUSANDS}*)"  # cuts before each

_DEEPSEEK3_START = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"
_DEEPSEEK3_SYMBOLS = r" ?[\p{P}\p{S}]+[\r\n]*"
_DEEPSEEK3_WORDS = _either(_DEEPSEEK3_START, _DEEPSEEK3_SYMBOLS, _SPACES)
_SPARK_WORDS = _either(_DEEPSEEK3_START, r" ?[\p{P}\p{S}]+|[\r\n]|\s+(?!\S)|\s+")
_FLINT_WORDS = _either(_UNCASED_WORDS, _DEEPSEEK3_SYMBOLS, _SPACES)

_HAN = r"[\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{20000}-\x{2a6df}\x{2a700}-\x{2ebef}\x{2f800}-\x{2fa1f}]"
_KIMI = _either(f"{_HAN}+", rf"{_LEAD}(?:(?!{_HAN})\p{{L}})+{_CONTRACTIONS}?", _THREE_DIGITS, _symbols(), _SPACES)
_K2_HORIZON = _either(
    _CONTRACTIONS, r"'\x{17f}", _LEAD + r"[\p{L}\p{M}\x{200c}\x{200d}]+", _THREE_DIGITS, _symbols(), _SPACES
)
_EXAONE_PHRASES = _either(_CONTRACTIONS, _LEAD + r"\p{L}(?:\p{M}| ?\p{L})*", _DIGIT, _symbols(r"[\r\n/]?"), _SPACES)
_JAIS2 = _either(
    *(_CONTRACTIONS, _LEAD + r"\p{L}+", _THREE_DIGITS, _symbols(), r"\s*[\r\n]+"),
    *(rf"\s{{{count}}}(?!\S)" for count in (512, 256, 128, 64, 32, 16, 8, 4, "1,2")),
    r"\s",
)
_CHAMELEON = ("<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]| {4}| {2}", _DIGIT, r"[\p{P}!-/:-@\[-`{-~]", _GPT2)
_AFMOE_SCRIPTS = (
    r"[\x{e40}-\x{eff}\x{1000}-\x{109f}\x{1100}-\x{11ff}\x{1780}-\x{17ff}\x{2f00}-\x{2fdf}\x{3040}-\x{30ff}"
    r"\x{3400}-\x{4dbf}\x{4e00}-\x{faff}\x{ff65}-\x{ff9f}]+"
)
_YOUTU_SCRIPTS = _either(
    r"[\x{ac00}-\x{d7a3}\x{3131}-\x{318e}]+",
    "[\u2014\u2018\u2019\u201c\u201d\u2026\u3001-\u303f\ufe30-\ufe4f\uff01\uff0c\uff1a\uff1b]+",
    r"[\x{3105}-\x{312f}]+",
    _HAN_AND_KANA,
)

# Letters that have case, less the blocks that DeepSeek's own list leaves out.
_DEEPSEEK_WORDS = (
    r"\s?(?:(?![\x{560}-\x{588}\x{10c7}-\x{10ff}\x{1c80}-\x{1c8a}\x{2d00}-\x{2d2d}\x{a790}-\x{a7fa}\x{ab30}-\x{ab6d}"
    r"\x{10570}-\x{105bc}\x{10d50}-\x{10d85}\x{16e40}-\x{1df96}])[\p{Lu}\p{Ll}\p{Lt}\x{295}])+"
)
_DEEPSEEK_PUNCTUATION = "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3001\u3002]+"

_FAMILIES = {
    "default": PreTokenizer((r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", "[0-9][0-9][0-9]")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat a.x-4.0 mellum exaone4 modern-bert roberta-bpe "
    "jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code": PreTokenizer((_GPT2,)),
    "smollm starcoder refact command-r codeshell exaone minerva-7b mellum2": PreTokenizer((_DIGIT, _GPT2)),
    "falcon": PreTokenizer((r"[\p{P}$+<=>^~|`]+", _GPT2, "[0-9][0-9][0-9]")),
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano": PreTokenizer(
        (_gpt4(_THREE_DIGITS),), True, True
    ),
    "dbrx smaug-bpe chatglm-bpe": PreTokenizer((_gpt4(_THREE_DIGITS),)),
    "glm4 glm5": PreTokenizer((_gpt4(_THREE_DIGITS),), True),
    "qwen2 deepseek-r1-qwen kormo megrez stablelm2 hunyuan solar-open grok-2 f2llmv2 domyn-edge "
    "bailingmoe bailingmoe2 llada-moe": PreTokenizer((_gpt4(_DIGIT),)),
    "qwen35": PreTokenizer((_gpt4(_DIGIT, letters=r"\p{L}\p{M}"),)),
    "minicpm5": PreTokenizer((_THREE_DIGITS, _gpt4(r"\p{N}+")), True),
    "seed-coder": PreTokenizer((_gpt4(_DIGIT, after_symbols=""),)),
    "tekken pixtral": PreTokenizer((_TEKKEN,), True, True),
    "tekken-num3": PreTokenizer((_gpt4o(_cased_words(), _THOUSANDS),), True, True),
    "nemotron-3.5-embed": PreTokenizer((_TEKKEN,), True, True, normalize=normalizers.drop_non_joiners_after_brackets),
    "gpt-4o llama4 kanana2 minimax-m2 talkie": PreTokenizer((_GPT4O,)),
    "inkling2 granite-embed-multi-97m": PreTokenizer((_GPT4O,), True),
    "deepseek-coder": PreTokenizer((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _CJK_AND_HANGUL, _DIGIT)),
    "deepseek-llm": PreTokenizer(
        (r"[\r\n]", _DEEPSEEK_WORDS, _DEEPSEEK_PUNCTUATION, r"\s+$", _CJK_AND_HANGUL, r"\p{N}+")
    ),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": PreTokenizer((_THREE_DIGITS, _HAN_AND_KANA, _DEEPSEEK3_WORDS)),
    "bloom poro-chat gpt3-finnish": PreTokenizer((_NOT_PUNCTUATION,)),
    "viking": PreTokenizer((_NOT_PUNCTUATION, _DIGIT)),
    "spark2_5": PreTokenizer((_THREE_DIGITS, _HAN_AND_KANA, _SPARK_WORDS, _DIGIT)),
    "flint": PreTokenizer((_THREE_DIGITS, _HAN_AND_KANA, _FLINT_WORDS)),
    "youtu": PreTokenizer((_YOUTU_SCRIPTS, _gpt4o(_UNCASED_WORDS, _DIGIT)), True),
    "tiny_aya cohere2moe": PreTokenizer((_UP_TO_THOUSANDS, _gpt4o(_UNCASED_WORDS, _THREE_DIGITS))),
    "afmoe": PreTokenizer((_UP_TO_THOUSANDS, _AFMOE_SCRIPTS, _DEEPSEEK3_WORDS)),
    "superbpe": PreTokenizer((r"\p{N}+", _FROM_THOUSANDS)),
    "zonos3": PreTokenizer((r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)",)),
    "kimi-k2": PreTokenizer((_KIMI,)),
    "k2-horizon": PreTokenizer((_K2_HORIZON,)),
    "exaone-moe": PreTokenizer((_EXAONE_PHRASES,)),
    "jais-2": PreTokenizer((_JAIS2,)),
    "laguna": PreTokenizer((_LINES, _gpt4(_DIGIT))),
    "ufakzeka": PreTokenizer((_either(_LEAD + r"\p{L}+", _DIGIT, _symbols(), _SPACES),)),
    "chameleon": PreTokenizer(_CHAMELEON, adds_bos=True),
    "gemma4 granite-embed-multi-311m": PreTokenizer(
        (_LINES,), spelling=Spelling.SPACE_MARKS, prefers_whole_newlines=True
    ),
    "sarvam-moe domyn-small": PreTokenizer((_LINES,), spelling=Spelling.SPACE_MARKS),
    "mmbert": PreTokenizer(
        (f"{SPACE_MARK}[^{SPACE_MARK}]*",),
        spelling=Spelling.SPACE_MARKS,
        normalize=normalizers.with_space_mark,
        prefers_whole_newlines=True,
    ),
    "whitespace": PreTokenizer((r"\S+",), spelling=Spelling.VERBATIM),
    "soprano": PreTokenizer(
        (_DIGIT, r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"),
        spelling=Spelling.VERBATIM,
        normalize=normalizers.lower_with_single_spaces,
        has_byte_tokens=False,
    ),
}
PRE_TOKENIZERS = {name: family for names, family in _FAMILIES.items() for name in names.split()}

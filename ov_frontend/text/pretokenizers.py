"""How each family of byte-level BPE vocabularies splits text into words, by its name in GGUF.

The patterns keep to the syntax that Rust's engine and PCRE2 share, since a tokenizer IR uses the latter.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class PreTokenizer:
    patterns: tuple[str, ...]  # applied in turn; each match and each gap is a word
    prefers_whole_words: bool = False  # a word that is in the vocabulary skips the merges
    adds_bos: bool = False  # if the file does not say


_CONTRACTIONS = r"(?:'[sSdDmMtT]|'[rRvV][eE]|'[lL][lL])"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"
_CJK_AND_HANGUL = r"(?:(?!\s)[\x{800}-\x{9fa5}\x{ac00}-\x{d7ff}])+"
_HAN_AND_KANA = "[\u4e00-\u9fa5\u3040-\u30ff]+"
_NOT_PUNCTUATION = " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"


def _gpt4(numbers: str, letters: str = r"\p{L}", after_symbols: str = r"[\r\n]*") -> str:
    word, symbols = rf"[^\r\n\p{{L}}\p{{N}}]?[{letters}]+", rf" ?[^\s{letters}\p{{N}}]+{after_symbols}"
    return "|".join([_CONTRACTIONS, word, numbers, symbols, _SPACES])


def _cased(numbers: str, suffix: str = "") -> str:
    # llama.cpp tells case apart in ASCII only: any other letter counts as both upper and lower.
    lead, upper, lower = r"[^\r\n\p{L}\p{N}]?", r"(?:(?![a-z])[\p{L}\p{M}])", r"(?:(?![A-Z])[\p{L}\p{M}])"
    words = [f"{lead}{upper}*{lower}+{suffix}", f"{lead}{upper}+{lower}*{suffix}"]
    return "|".join([*words, numbers, r" ?[^\s\p{L}\p{N}]+[\r\n/]*", _SPACES])


_DEEPSEEK3_WORDS = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES

# Letters that have case, less the blocks that DeepSeek's own list leaves out.
_DEEPSEEK_WORDS = (
    r"\s?(?:(?![\x{560}-\x{588}\x{10c7}-\x{10ff}\x{1c80}-\x{1c8a}\x{2d00}-\x{2d2d}\x{a790}-\x{a7fa}\x{ab30}-\x{ab6d}"
    r"\x{10570}-\x{105bc}\x{10d50}-\x{10d85}\x{16e40}-\x{1df96}])[\p{Lu}\p{Ll}\p{Lt}\x{295}])+"
)
_DEEPSEEK_PUNCTUATION = "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3001\u3002]+"

_FAMILIES = {
    "default": PreTokenizer((r"[\p{P}$+<=>^~|]+", _GPT2, r"\p{N}+", "[0-9][0-9][0-9]")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat a.x-4.0 mellum exaone4": PreTokenizer((_GPT2,)),
    "smollm starcoder refact command-r codeshell exaone minerva-7b mellum2": PreTokenizer((_DIGIT, _GPT2)),
    "falcon": PreTokenizer((r"[\p{P}$+<=>^~|`]+", _GPT2, "[0-9][0-9][0-9]")),
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2": PreTokenizer((_gpt4(_THREE_DIGITS),), True, True),
    "dbrx smaug-bpe chatglm-bpe": PreTokenizer((_gpt4(_THREE_DIGITS),)),
    "glm4 glm5": PreTokenizer((_gpt4(_THREE_DIGITS),), True),
    "qwen2 deepseek-r1-qwen kormo megrez stablelm2 hunyuan solar-open grok-2": PreTokenizer((_gpt4(_DIGIT),)),
    "qwen35": PreTokenizer((_gpt4(_DIGIT, letters=r"\p{L}\p{M}"),)),
    "minicpm5": PreTokenizer((_THREE_DIGITS, _gpt4(r"\p{N}+")), True),
    "seed-coder": PreTokenizer((_gpt4(_DIGIT, after_symbols=""),)),
    "tekken pixtral": PreTokenizer((_cased(_DIGIT),), True, True),
    "gpt-4o llama4 kanana2 minimax-m2": PreTokenizer((_cased(_THREE_DIGITS, f"{_CONTRACTIONS}?"),)),
    "deepseek-coder": PreTokenizer((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _CJK_AND_HANGUL, _DIGIT)),
    "deepseek-llm": PreTokenizer(
        (r"[\r\n]", _DEEPSEEK_WORDS, _DEEPSEEK_PUNCTUATION, r"\s+$", _CJK_AND_HANGUL, r"\p{N}+")
    ),
    "deepseek-v3 hunyuan-dense joyai-llm": PreTokenizer((_THREE_DIGITS, _HAN_AND_KANA, _DEEPSEEK3_WORDS)),
    "bloom poro-chat gpt3-finnish": PreTokenizer((_NOT_PUNCTUATION,)),
    "viking": PreTokenizer((_NOT_PUNCTUATION, _DIGIT)),
}
PRE_TOKENIZERS = {name: family for names, family in _FAMILIES.items() for name in names.split()}

"""A file's vocabulary, with llama.cpp's defaults and corrections applied."""

from dataclasses import dataclass

from gguf import TokenType

from ov_frontend.errors import FrontendError
from ov_frontend.weights.metadata import Metadata

from .markers import Special, find_specials, settle_roles
from .pretokenizers import PRE_TOKENIZERS, PreTokenizer
from .spelling import Spelling

_BYTE_PAIR_MODELS = ("gpt2", "gemma4", "whitespace")
_SPELLINGS = {"rwkv": Spelling.BACKSLASHES, "plamo2": Spelling.VERBATIM, "plamo3": Spelling.VERBATIM}
_DEFAULT_IDS: dict[str, dict[str, int]] = {
    **{model: {"unknown": 0, "bos": 1, "eos": 2} for model in ("llama", "plamo2", "plamo3")},
    **{model: {"bos": 11, "eos": 11} for model in ("gpt2", "whitespace")},
    "bert": {"unknown": 100, "bos": 101, "seperator": 102},  # the key is misspelt in GGUF
    "t5": {"eos": 1, "unknown": 2},
    "gemma4": {},
    "rwkv": {},
}
_NO_DEFAULT_BOS = {"chatglm-bpe", "glm4", "glm5", "inkling2"}
_CONTROL = int(TokenType.CONTROL)


@dataclass(frozen=True)
class Vocabulary:
    model: str
    keys: Metadata  # for the settings that only one model reads
    tokens: list[str]
    types: list[int]
    spelling: Spelling
    pre_tokenizer: PreTokenizer | None  # BPE only
    specials: dict[str, Special]  # longest first
    bos: int | None
    eos: int | None
    unknown: int | None
    end_tokens: frozenset[int]
    adds_bos: bool
    closing_token: int | None  # EOS or SEP, if the model wants one after a text
    adds_space_prefix: bool  # to the text after each special token too
    marks_first_word: bool  # with a space mark, unless a special token comes before it

    @classmethod
    def read(cls, metadata: Metadata) -> Vocabulary:
        keys = metadata.under("tokenizer.ggml")
        model = _read_model(keys)
        pre_name = _read_pre_name(keys, model)
        pre_tokenizer = PRE_TOKENIZERS.get(pre_name)
        tokens = [token or f"[EMPTY_{i}]" for i, token in enumerate(keys.texts("tokens"))]

        def token_id(name: str) -> int | None:
            default = None if name == "bos" and pre_name in _NO_DEFAULT_BOS else _DEFAULT_IDS[model].get(name)
            candidates = (keys.integer(f"{name}_token_id", len(tokens), minimum=-1), default)
            return next((i for i in candidates if i is not None and 0 <= i < len(tokens)), None)

        types = keys.numbers("token_type", len(tokens), TokenType.NORMAL)
        end_tokens, corrections = settle_roles(tokens, token_id, pre_name)
        for i, kind in corrections.items():
            types[i] = kind
        adds_eos = model != "rwkv" and keys.flag("add_eos_token", model == "t5")
        return cls(
            model=model,
            keys=keys,
            tokens=tokens,
            types=types,
            spelling=pre_tokenizer.spelling if pre_tokenizer else _SPELLINGS.get(model, Spelling.SPACE_MARKS),
            pre_tokenizer=pre_tokenizer,
            specials=find_specials(tokens, types, metadata),
            bos=token_id("bos"),
            eos=token_id("eos"),
            unknown=token_id("unknown"),
            end_tokens=end_tokens,
            adds_bos=_read_adds_bos(keys, model, pre_tokenizer),
            closing_token=token_id("seperator") if model == "bert" else token_id("eos") if adds_eos else None,
            adds_space_prefix=model in ("llama", "t5") and keys.flag("add_space_prefix", model == "llama"),
            marks_first_word=pre_tokenizer is not None and _read_marks_first_word(keys),
        )

    def scores(self) -> list[float]:
        return self.keys.numbers("scores", len(self.tokens), 0.0)

    def text_ids(self) -> dict[str, int]:
        """Without the control tokens, so that no encoder can make one out of text."""
        return {token: i for i, token in enumerate(self.tokens) if self.types[i] != _CONTROL}

    def required_unknown(self) -> int:
        if self.unknown is None:
            raise ValueError("tokenizer.ggml.unknown_token_id names no token")
        return self.unknown

    def token_bytes(self, token: int) -> bytes:
        """What a token stands for. A special one stands for its own text."""
        text, kind = self.tokens[token], self.types[token]
        if kind == TokenType.BYTE:
            return bytes.fromhex(text[3:5])
        if kind == TokenType.NORMAL or self.model in _SPELLINGS:  # those models show even their unused tokens
            return self.spelling.to_bytes(text)
        return text.encode() if text in self.specials else b""


def _read_model(keys: Metadata) -> str:
    model = keys.text("model")
    if model in ("no_vocab", "none"):
        raise FrontendError("the model has no vocabulary; it can evaluate token ids, but not text")
    if model not in _DEFAULT_IDS:
        raise FrontendError(f"the tokenizer {model!r} is not supported; the model can evaluate only token ids")
    return model


def _read_pre_name(keys: Metadata, model: str) -> str:
    if model not in _BYTE_PAIR_MODELS:
        return ""
    name = "gemma4" if model == "gemma4" else keys.text("pre", "") or "default"
    if name not in PRE_TOKENIZERS:
        raise FrontendError(f"the pre-tokenizer {name!r} is not supported; the model can evaluate only token ids")
    return name


def _read_adds_bos(keys: Metadata, model: str, pre_tokenizer: PreTokenizer | None) -> bool:
    if model == "bert" or pre_tokenizer is PRE_TOKENIZERS["gemma4"]:  # whatever the file says
        return True
    return model != "rwkv" and keys.flag("add_bos_token", pre_tokenizer.adds_bos if pre_tokenizer else model == "llama")


def _read_marks_first_word(keys: Metadata) -> bool:
    scheme = keys.text("metaspace.prepend_scheme", "never")
    if scheme not in ("never", "first"):
        raise FrontendError(f"the prepend scheme {scheme!r} is not supported; the model can evaluate only token ids")
    return scheme == "first"

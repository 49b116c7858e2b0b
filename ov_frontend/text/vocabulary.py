"""A file's vocabulary, with llama.cpp's defaults and corrections applied."""

from dataclasses import dataclass

from gguf import TokenType

from ov_frontend.errors import FrontendError
from ov_frontend.weights.metadata import Metadata

from .pretokenizers import PRE_TOKENIZERS, PreTokenizer

# Files often name only one of their end-of-turn tokens, or mark these as ordinary text.
_END_OF_TURN = {
    *("</s>", "<eos>", "<EOT>", "_<EOT>", "[EOT]", "[EOS]", "<end_of_turn>", "<end_of_utterance>", "<turn|>"),
    *("<|end|>", "<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot|>", "<|eot_id|>", "<|eom_id|>"),
    *("<|return|>", "<|call|>", "<|fim_pad|>", "<fim_pad>", "<|repo_name|>", "<reponame>", "<|file_sep|>"),
    "<｜end▁of▁sentence｜>",
}
_INFILL = {
    *("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    *("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>", "▁<PRE>", "▁<SUF>", "▁<MID>"),
}
_KEEP_FOLLOWING_SPACE = {"<unk>", "<s>", "<|endoftext|>"}  # of Phi-3's special tokens


@dataclass(frozen=True)
class Special:
    """A token that is matched whole, before the text around it is split."""

    id: int
    is_control: bool  # matched only on request
    swallows_spaces: bool  # those that follow it


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    types: list[int]
    scores: list[float]  # SentencePiece only
    merges: list[str]  # BPE only
    pre_tokenizer: PreTokenizer | None  # None for SentencePiece
    specials: dict[str, Special]  # longest first
    bos: int | None
    eos: int | None
    end_tokens: frozenset[int]
    adds_bos: bool
    adds_eos: bool
    adds_space_prefix: bool

    @classmethod
    def read(cls, metadata: Metadata) -> "Vocabulary":
        keys = metadata.under("tokenizer.ggml")
        pre_tokenizer = _read_pre_tokenizer(keys)
        tokens = [token or f"[EMPTY_{i}]" for i, token in enumerate(keys.texts("tokens"))]
        types = keys.numbers("token_type", len(tokens), TokenType.NORMAL)
        named = {token: i for i, token in enumerate(tokens) if token in _END_OF_TURN or token in _INFILL}
        for i in named.values():
            types[i] = TokenType.CONTROL

        def token_id(name: str, default: int | None = None) -> int | None:
            candidates = (keys.integer(f"{name}_token_id", len(tokens), minimum=-1), default)
            return next((i for i in candidates if i is not None and 0 <= i < len(tokens)), None)

        bos, eos = token_id("bos", 11 if pre_tokenizer else 1), token_id("eos", 11 if pre_tokenizer else 2)
        ends = {eos, token_id("eot"), token_id("eom"), *map(named.get, _END_OF_TURN)}
        is_phi3 = any(name in metadata.text("general.name", "").lower() for name in ("phi-3", "phi3"))
        return cls(
            tokens=tokens,
            types=types,
            scores=[] if pre_tokenizer else keys.numbers("scores", len(tokens), 0.0),
            merges=keys.texts("merges") if pre_tokenizer else [],
            pre_tokenizer=pre_tokenizer,
            specials=_find_specials(tokens, types, is_phi3),
            bos=bos,
            eos=eos,
            end_tokens=frozenset(i for i in ends if i is not None),
            adds_bos=keys.flag("add_bos_token", pre_tokenizer.adds_bos if pre_tokenizer else True),
            adds_eos=keys.flag("add_eos_token", False),
            adds_space_prefix=not pre_tokenizer and keys.flag("add_space_prefix", True),
        )


def _read_pre_tokenizer(keys: Metadata) -> PreTokenizer | None:
    model, name = keys.text("model"), keys.text("pre", "") or "default"
    if model == "llama":
        return None
    if model in ("no_vocab", "none"):
        raise FrontendError("the model has no vocabulary; it can evaluate token ids, but not text")
    if model != "gpt2":
        raise FrontendError(f"the tokenizer {model!r} is not supported, only byte-level BPE and SentencePiece")
    if name not in PRE_TOKENIZERS:
        raise FrontendError(f"the pre-tokenizer {name!r} is not supported; the model can evaluate only token ids")
    return PRE_TOKENIZERS[name]


def _find_specials(tokens: list[str], types: list[int], is_phi3: bool) -> dict[str, Special]:
    kinds = {int(TokenType.CONTROL), int(TokenType.UNKNOWN), int(TokenType.USER_DEFINED)}
    ids = sorted((i for i, kind in enumerate(types) if kind in kinds), key=lambda i: -len(tokens[i].encode()))
    return {
        tokens[i]: Special(i, types[i] != TokenType.USER_DEFINED, is_phi3 and tokens[i] not in _KEEP_FOLLOWING_SPACE)
        for i in ids
    }

"""A checkpoint's tokenizer as GGUF metadata."""

import json
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType

from ov_frontend.errors import FrontendError

_GPT4_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_PRE_TOKENIZERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_GPT4_PATTERN % r"\p{N}{1,3}",): "llama-bpe",
    (_GPT4_PATTERN % r"\p{N}",): "qwen2",
}


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, n_vocab: int) -> None:
    definition = json.loads((folder / "tokenizer.json").read_bytes())
    is_sentencepiece = definition["model"].get("byte_fallback", False)
    entries = {i: (token, 0.0, TokenType.NORMAL) for token, i in definition["model"]["vocab"].items()}
    if is_sentencepiece:
        scored = gguf.SentencePieceVocab(folder).sentencepiece_tokens()
        entries = {i: (token.decode(), score, kind) for i, (token, score, kind) in enumerate(scored)}
    for added in definition.get("added_tokens", []):
        is_control = added["special"] or (added["content"].startswith("<|") and added["content"].endswith("|>"))
        if added["id"] not in entries or entries[added["id"]][2] == TokenType.NORMAL:
            entries[added["id"]] = (
                added["content"],
                0.0,
                TokenType.CONTROL if is_control else TokenType.USER_DEFINED,
            )
    padded = (entries.get(i, (f"[PAD{i}]", 0.0, TokenType.UNUSED)) for i in range(n_vocab))
    tokens, scores, types = zip(*padded, strict=True)

    writer.add_tokenizer_model("llama" if is_sentencepiece else "gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if is_sentencepiece:
        writer.add_token_scores(scores)
    else:
        writer.add_tokenizer_pre(_identify(definition["pre_tokenizer"]))
    gguf.SpecialVocab(folder, load_merges=not is_sentencepiece, n_vocab=n_vocab).add_to_gguf(writer, quiet=True)


def _identify(pre_tokenizer: dict[str, Any]) -> str:
    """GGUF's name for a way of splitting words."""
    steps = [step for step in pre_tokenizer.get("pretokenizers", [pre_tokenizer]) if step.get("use_regex", True)]
    signature = tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in steps)
    is_plain = all(step.get("individual_digits", True) and not step.get("add_prefix_space") for step in steps)
    if signature not in _PRE_TOKENIZERS or not is_plain:
        raise FrontendError("cannot tell which pre-tokenizer the checkpoint uses; use a GGUF of the model")
    return _PRE_TOKENIZERS[signature]

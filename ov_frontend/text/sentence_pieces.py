"""SentencePiece's two algorithms: merging by score (`llama`) and the unigram model (`t5`)."""

import unicodedata
from collections.abc import Callable
from typing import Any

from gguf import TokenType

from .spelling import SPACE_MARK
from .vocabulary import Vocabulary

_CONTROL = int(TokenType.CONTROL)


class SentencePieceEncoder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        from sentencepiece import SentencePieceProcessor

        model = _model_that_keeps_spaces()
        model.trainer_spec.model_type = model.trainer_spec.BPE
        model.trainer_spec.byte_fallback = TokenType.BYTE in vocabulary.types
        # GGUF numbers its token types as SentencePiece does. The library wants exactly one unknown token.
        types = [kind if kind in (TokenType.NORMAL, TokenType.BYTE) else _CONTROL for kind in vocabulary.types]
        for token, score, kind in zip(vocabulary.tokens, vocabulary.scores(), types, strict=True):
            model.pieces.add(piece=token, score=score, type=kind)
        kinds = (TokenType.UNKNOWN, _CONTROL)
        stand_ins = (i for kind in kinds for i, own in enumerate(vocabulary.types) if own == kind)
        model.pieces[next(stand_ins, 0)].type = TokenType.UNKNOWN
        self._encode: Callable[[str], list[int]] = SentencePieceProcessor(model_proto=model.SerializeToString()).encode
        self._prefix = " " if vocabulary.adds_space_prefix else ""

    def __call__(self, text: str) -> list[int]:
        return self._encode(self._prefix + text)


class UnigramEncoder:
    """On `tokenizers`, which adds up scores in double precision as llama.cpp does."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        from tokenizers import Tokenizer, models

        kinds = {int(TokenType.NORMAL), int(TokenType.UNUSED)}
        entries = zip(vocabulary.tokens, vocabulary.scores(), vocabulary.types, strict=True)
        # No space reaches the model, so a token that starts with one is never made out of text.
        pieces = [(token, score) if kind in kinds else (f" {token}", 0.0) for token, score, kind in entries]
        self._compiled = Tokenizer(models.Unigram(pieces, vocabulary.required_unknown())).compile()
        self._map_characters = _character_map(vocabulary)
        self._composes = vocabulary.keys.flag("normalizer.nfc", False)
        self._merges_spaces = vocabulary.keys.flag("remove_extra_whitespaces", False)
        self._adds_prefix = vocabulary.adds_space_prefix

    def __call__(self, text: str) -> list[int]:
        text = self._map_characters(unicodedata.normalize("NFC", text) if self._composes else text)
        if self._merges_spaces:
            text = "".join(f" {word}" for word in text.split(" ") if word)
        elif self._adds_prefix and text.strip(" "):
            text = f" {text}"
        return self._compiled.encode(text.replace(" ", SPACE_MARK), add_special_tokens=False).ids


def _character_map(vocabulary: Vocabulary) -> Callable[[str], str]:
    from sentencepiece import SentencePieceNormalizer

    table = vocabulary.keys.values.get("tokenizer.ggml.precompiled_charsmap")
    if not table:
        return str
    vocabulary.keys.numbers("precompiled_charsmap", 1, 0)  # checks the type
    model = _model_that_keeps_spaces()
    model.normalizer_spec.escape_whitespaces = False
    model.normalizer_spec.precompiled_charsmap = bytes(int(byte) & 0xFF for byte in table)  # signed in some files
    normalize: Callable[[str], str] = SentencePieceNormalizer(model_proto=model.SerializeToString()).normalize
    return normalize


def _model_that_keeps_spaces() -> Any:
    from sentencepiece import sentencepiece_model_pb2 as schema

    model = schema.ModelProto()
    model.normalizer_spec.name = "identity"
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    return model

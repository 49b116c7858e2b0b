"""The two ways to split plain text into tokens, each built on its own library."""

from collections.abc import Callable
from typing import TypeAlias

from gguf import TokenType
from gguf.vocab import bytes_to_unicode

from ov_frontend.errors import FrontendError, last_line

from .vocabulary import Vocabulary

Encoder: TypeAlias = Callable[[str], list[int]]

SPACE_MARK = "\u2581"  # SentencePiece's space
_CONTROL = int(TokenType.CONTROL)
_BYTE_OF_CHARACTER = {character: byte for byte, character in bytes_to_unicode().items()}


def build_encoder(vocabulary: Vocabulary) -> Encoder:
    try:
        return _byte_pair_encoder(vocabulary) if vocabulary.pre_tokenizer else _sentencepiece_encoder(vocabulary)
    except (ValueError, RuntimeError) as error:
        raise FrontendError(f"the vocabulary is damaged: {last_line(error)}; convert the model again") from None


def token_bytes(vocabulary: Vocabulary, token: int) -> bytes:
    """What a token stands for. A special one stands for its own text."""
    text, kind = vocabulary.tokens[token], vocabulary.types[token]
    if kind == TokenType.BYTE:
        return bytes.fromhex(text[3:5])
    if kind != TokenType.NORMAL:
        return text.encode() if text in vocabulary.specials else b""
    return raw_bytes(text) if vocabulary.pre_tokenizer else text.replace(SPACE_MARK, " ").encode()


def raw_bytes(text: str) -> bytes:
    """Undo byte-level BPE's spelling of each byte as a printable character."""
    return b"".join(bytes([_BYTE_OF_CHARACTER[c]]) if c in _BYTE_OF_CHARACTER else c.encode() for c in text)


def merge_pairs(vocabulary: Vocabulary, ids: dict[str, int]) -> list[tuple[str, str]]:
    """The merges in order, less those that some files hold for tokens they lack."""
    parts = (merge.partition(" ") for merge in vocabulary.merges)
    return [(left, right) for left, _, right in parts if left in ids and right in ids and left + right in ids]


def _byte_pair_encoder(vocabulary: Vocabulary) -> Encoder:
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers

    rules = vocabulary.pre_tokenizer
    assert rules is not None
    # Without its control tokens, the library cannot make one out of text.
    ids = {token: i for i, token in enumerate(vocabulary.tokens) if vocabulary.types[i] != _CONTROL}
    model = models.BPE(ids, merge_pairs(vocabulary, ids), ignore_merges=rules.prefers_whole_words, byte_level=True)
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(p)) for p in rules.patterns])
    compiled = tokenizer.compile()

    def encode(text: str) -> list[int]:
        try:
            return compiled.encode(text, add_special_tokens=False).ids
        except ValueError as error:  # the regex engine gives up on about a million spaces in a row
            raise FrontendError(f"the text has a run of spaces or symbols too long to split: {error}") from None

    return encode


def sentencepiece_model(vocabulary: Vocabulary) -> bytes:
    """A serialised model for text that has no special tokens and already has its leading space."""
    from sentencepiece import sentencepiece_model_pb2 as schema

    model = schema.ModelProto()
    model.trainer_spec.model_type = schema.TrainerSpec.BPE
    model.trainer_spec.byte_fallback = TokenType.BYTE in vocabulary.types
    model.normalizer_spec.name = "identity"
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    # GGUF numbers its token types as SentencePiece does. The library wants exactly one unknown token.
    types = [kind if kind in (TokenType.NORMAL, TokenType.BYTE) else _CONTROL for kind in vocabulary.types]
    for token, score, kind in zip(vocabulary.tokens, vocabulary.scores, types, strict=True):
        model.pieces.add(piece=token, score=score, type=kind)
    stand_ins = (i for kind in (TokenType.UNKNOWN, _CONTROL) for i, own in enumerate(vocabulary.types) if own == kind)
    model.pieces[next(stand_ins, 0)].type = TokenType.UNKNOWN
    return bytes(model.SerializeToString())


def _sentencepiece_encoder(vocabulary: Vocabulary) -> Encoder:
    from sentencepiece import SentencePieceProcessor

    encoder: Encoder = SentencePieceProcessor(model_proto=sentencepiece_model(vocabulary)).encode
    return encoder

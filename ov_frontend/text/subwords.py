"""The encoder of plain text for each tokenizer model."""

from collections.abc import Callable

from ov_frontend.errors import FrontendError, last_line

from .byte_pairs import BytePairEncoder, WhitespaceEncoder
from .lookup import PlamoEncoder, RwkvEncoder, WordPieceEncoder
from .sentence_pieces import SentencePieceEncoder, UnigramEncoder
from .vocabulary import Vocabulary

type Encoder = Callable[[str], list[int]]

_ENCODERS: dict[str, Callable[[Vocabulary], Encoder]] = {
    "gpt2": BytePairEncoder,
    "gemma4": BytePairEncoder,
    "whitespace": WhitespaceEncoder,
    "llama": SentencePieceEncoder,
    "t5": UnigramEncoder,
    "bert": WordPieceEncoder,
    "rwkv": RwkvEncoder,
    "plamo2": PlamoEncoder,
    "plamo3": PlamoEncoder,
}


def build_encoder(vocabulary: Vocabulary) -> Encoder:
    try:
        return _ENCODERS[vocabulary.model](vocabulary)
    except (ValueError, RuntimeError) as error:
        raise FrontendError(f"the vocabulary is damaged: {last_line(error)}; convert the model again") from None

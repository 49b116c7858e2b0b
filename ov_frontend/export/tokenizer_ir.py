"""A vocabulary as OpenVINO's tokenizer and detokenizer models. Needs the `genai` extra."""

from typing import Any

from gguf import TokenType

from ov_frontend.text.subwords import SPACE_MARK, merge_pairs, raw_bytes, token_bytes
from ov_frontend.text.vocabulary import Vocabulary
from ov_translators.toolkit import ov  # first, so that openvino_tokenizers does not start OpenVINO's telemetry

# isort: split
import openvino_tokenizers
from openvino_tokenizers import tokenizer_pipeline as steps
from openvino_tokenizers.constants import UTF8ReplaceMode
from openvino_tokenizers.utils import change_inputs_type, change_outputs_type

_NO_LIMIT = 2**31 - 65  # the largest length that the truncation step takes


def tokenizer_models(vocabulary: Vocabulary) -> dict[str, ov.Model]:
    models = {
        "tokenizer": change_outputs_type(_pipeline(_encoding(vocabulary)).get_tokenizer_ov_subgraph(), ov.Type.i64),
        "detokenizer": change_inputs_type(_pipeline(_decoding(vocabulary)).get_detokenizer_ov_subgraph(), ov.Type.i64),
    }
    for model in models.values():  # GenAI takes a model without it for one that is too old
        model.set_rt_info(openvino_tokenizers.__version__, "openvino_tokenizers_version")
    return models


def _pipeline(stages: list[Any]) -> Any:
    pipeline = steps.TokenizerPipeline()
    pipeline.add_steps(stages)
    return pipeline


def _encoding(vocabulary: Vocabulary) -> list[Any]:
    specials = vocabulary.specials
    markers = [steps.SpecialToken(text, strip_right=special.swallows_spaces) for text, special in specials.items()]
    segments = [steps.Sequence(token_type_id=0)]
    if vocabulary.adds_bos and vocabulary.bos is not None:
        segments.insert(0, steps.AddToken(_token_id=vocabulary.bos, token_type_id=0))
    return [
        # The later steps need this one to be there, even with nothing to find.
        steps.SpecialTokensSplit(markers or [steps.SpecialToken("\ufdd0")]),
        *(_byte_pairs(vocabulary) if vocabulary.pre_tokenizer else _sentence_pieces(vocabulary)),
        steps.TruncationStep(max_length=_NO_LIMIT),
        steps.CombineSegmentsStep(segments),
        steps.PaddingStep(_token_id=vocabulary.eos, pad_right=False),
    ]


def _byte_pairs(vocabulary: Vocabulary) -> list[Any]:
    assert vocabulary.pre_tokenizer
    ids = {token: i for i, token in enumerate(vocabulary.tokens)}
    merges = [(raw_bytes(left), raw_bytes(right)) for left, right in merge_pairs(vocabulary, ids)]
    words = [token.encode() if token in vocabulary.specials else raw_bytes(token) for token in vocabulary.tokens]
    splits = [steps.RegexSplitStep(p, behaviour="isolate", mergeable=False) for p in vocabulary.pre_tokenizer.patterns]
    return [*splits, _merging(vocabulary, words, merges)]


def _sentence_pieces(vocabulary: Vocabulary) -> list[Any]:
    """SentencePiece joins any two pieces that make a third, the best score first."""
    kinds = zip(vocabulary.tokens, vocabulary.scores, vocabulary.types, strict=True)
    scores = {token: score for token, score, kind in kinds if kind == TokenType.NORMAL}
    merges = [
        (token[:cut].encode(), token[cut:].encode())
        for token in sorted(scores, key=lambda token: -scores[token])
        for cut in range(len(token) - 1, 0, -1)
        if token[:cut] in scores and token[cut:] in scores
    ]
    words = [token.encode() for token in vocabulary.tokens]
    return [
        *([steps.RegexNormalizationStep.prepend_regex(" ")] if vocabulary.adds_space_prefix else []),
        steps.RegexNormalizationStep.replace_spaces_metaspace(SPACE_MARK),
        _merging(vocabulary, words, merges),
    ]


def _merging(vocabulary: Vocabulary, words: list[bytes], merges: list[tuple[bytes, bytes]]) -> Any:
    # The op matches any token that no merge makes wherever it occurs, so spell those as no text does.
    made = {left + right for left, right in merges}
    for i, (token, kind) in enumerate(zip(vocabulary.tokens, vocabulary.types, strict=True)):
        if kind == TokenType.NORMAL and len(token) > 1 and words[i] not in made:
            words[i] = b"\xff" + words[i]
    added = {text.encode(): special.id for text, special in vocabulary.specials.items()}
    return steps.BPETokenizationStep(words, merges, byte_fallback=not vocabulary.pre_tokenizer, added_tokens=added)


def _decoding(vocabulary: Vocabulary) -> list[Any]:
    pieces = [token_bytes(vocabulary, token) for token in range(len(vocabulary.tokens))]
    controls = [special.id for special in vocabulary.specials.values() if special.is_control]
    return [
        steps.VocabDecoderStep(pieces, skip_tokens=controls),
        steps.FuseStep(),
        steps.UTF8ValidateStep(UTF8ReplaceMode.REPLACE),
    ]

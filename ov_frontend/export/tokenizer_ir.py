"""A vocabulary as OpenVINO's tokenizer and detokenizer models. Needs the `genai` extra."""

from dataclasses import dataclass
from typing import Any

from gguf import TokenType

from ov_frontend.text.byte_pairs import merge_pairs, words_that_merges_miss
from ov_frontend.text.spelling import SPACE_MARK, Spelling
from ov_frontend.text.vocabulary import Vocabulary
from ov_translators.toolkit import ov  # first, so that openvino_tokenizers does not start OpenVINO's telemetry

# isort: split
import openvino_tokenizers
from openvino_tokenizers import tokenizer_pipeline as steps
from openvino_tokenizers.constants import UTF8ReplaceMode
from openvino_tokenizers.utils import change_inputs_type, change_outputs_type

_NO_LIMIT = 2**31 - 65  # the largest length that the truncation step takes
_NONCHARACTER = "\ufdd0"  # which Unicode reserves for a program's internal use
_WORDS_PER_PATTERN = 100  # PCRE2 limits the size of a pattern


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
    markers = [
        steps.SpecialToken(text, strip_left=special.swallows_spaces_before, strip_right=special.swallows_spaces_after)
        for text, special in vocabulary.specials.items()
    ]
    segments = [steps.Sequence(token_type_id=0)]
    if vocabulary.adds_bos and vocabulary.bos is not None:
        segments.insert(0, steps.AddToken(_token_id=vocabulary.bos, token_type_id=0))
    if vocabulary.closing_token is not None:
        segments.append(steps.AddToken(_token_id=vocabulary.closing_token, token_type_id=0))
    return [
        # The later steps need this one to be there, even with nothing to find.
        steps.SpecialTokensSplit(markers or [steps.SpecialToken(_NONCHARACTER)]),
        *(_byte_pairs(vocabulary) if vocabulary.pre_tokenizer else _sentence_pieces(vocabulary)),
        steps.TruncationStep(max_length=_NO_LIMIT),
        steps.CombineSegmentsStep(segments),
        steps.PaddingStep(_token_id=vocabulary.eos, pad_right=False),
    ]


@dataclass
class _MarkWords(steps.PreTokenizatinStep):  # type: ignore[misc]
    """Puts a noncharacter before each of these words, once the text is split."""

    words: list[str]

    def get_ov_subgraph(self, input_nodes: list[Any]) -> list[Any]:
        spelt = ("".join(c if c.isalpha() else rf"\x{{{ord(c):x}}}" for c in word) for word in self.words)
        marking = steps.RegexNormalizationStep(rf"\A({'|'.join(spelt)})\z", f"{_NONCHARACTER}$1")
        rows, strings = input_nodes[:2], input_nodes[2:]
        return [*rows, *marking.get_ov_subgraph(strings)]


def _byte_pairs(vocabulary: Vocabulary) -> list[Any]:
    assert vocabulary.pre_tokenizer
    is_byte_level = vocabulary.spelling is Spelling.BYTE_LEVEL
    spell = vocabulary.spelling.to_bytes if is_byte_level else str.encode
    # The op cannot skip the merges for a whole word, but it does match a token that no merge makes.
    whole = words_that_merges_miss(vocabulary)
    whole_ids, whole_words = set(whole.values()), list(whole)
    ids = {token: i for token, i in vocabulary.text_ids().items() if i not in whole_ids}
    merges = [(spell(left), spell(right)) for left, right in merge_pairs(vocabulary, ids)]
    words = [token.encode() if token in vocabulary.specials else spell(token) for token in vocabulary.tokens]
    for word, i in whole.items():
        words[i] = (_NONCHARACTER + word).encode()
    return [
        *([] if is_byte_level else [steps.RegexNormalizationStep.replace_spaces_metaspace(SPACE_MARK)]),
        *(steps.RegexSplitStep(p, behaviour="isolate", mergeable=False) for p in vocabulary.pre_tokenizer.patterns),
        *(_MarkWords(whole_words[i : i + _WORDS_PER_PATTERN]) for i in range(0, len(whole), _WORDS_PER_PATTERN)),
        *_merging(vocabulary, words, merges, {words[i] for i in whole_ids}),
    ]


def _sentence_pieces(vocabulary: Vocabulary) -> list[Any]:
    """SentencePiece joins any two pieces that make a third, the best score first."""
    kinds = zip(vocabulary.tokens, vocabulary.scores(), vocabulary.types, strict=True)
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
        *_merging(vocabulary, words, merges, set()),
    ]


def _merging(
    vocabulary: Vocabulary, words: list[bytes], merges: list[tuple[bytes, bytes]], whole: set[bytes]
) -> list[Any]:
    # The op matches any token that no merge makes wherever it occurs, so spell those as no text does.
    made = whole | {left + right for left, right in merges}
    for i, (token, kind) in enumerate(zip(vocabulary.tokens, vocabulary.types, strict=True)):
        if kind == TokenType.NORMAL and len(token) > 1 and words[i] not in made:
            words[i] = b"\xff" + words[i]
    added = {text.encode(): special.id for text, special in vocabulary.specials.items()}
    has_byte_tokens = vocabulary.spelling is not Spelling.BYTE_LEVEL
    merging = steps.BPETokenizationStep(words, merges, byte_fallback=has_byte_tokens, added_tokens=added)
    # Byte tokens must keep their names, so break up text that reads like one, at a digit: those seldom merge.
    breaking = steps.RegexSplitStep("(?<=<)0(?=x[0-9A-F]{2}>)", behaviour="isolate", mergeable=False)
    return [breaking, merging] if has_byte_tokens else [merging]


def _decoding(vocabulary: Vocabulary) -> list[Any]:
    pieces = [vocabulary.token_bytes(token) for token in range(len(vocabulary.tokens))]
    controls = [special.id for special in vocabulary.specials.values() if special.is_control]
    return [
        steps.VocabDecoderStep(pieces, skip_tokens=controls),
        steps.FuseStep(),
        steps.UTF8ValidateStep(UTF8ReplaceMode.REPLACE),
    ]

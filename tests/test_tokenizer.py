"""Token ids against libllama's, on vocabularies made so that any wrong split shows."""

import itertools
import random

import pytest

import tiny
from check_vocab import FRAGMENTS, random_texts
from llama_reference import Llama
from ov_frontend import FrontendError, Tokenizer
from ov_frontend.text.pretokenizers import PRE_TOKENIZERS

CHARACTERS = sorted(set("".join(FRAGMENTS)))
MARKERS = {"<unk>": 2, "<s>": 3, "</s>": 3, "<|endoftext|>": 3, "<|im_end|>": 1, "<|user|>": 3, "<tool>": 4, "\t\t": 4}
TEXTS = random_texts(150, list(MARKERS))


def byte_pairs(**keys):
    """Any two characters merge, in a random order, unless the pre-tokenizer has parted them."""
    merges = {}
    for data in (character.encode() for character in CHARACTERS):
        merges |= {data[: n + 1]: (data[:n], data[n : n + 1]) for n in range(1, len(data))}
    pairs = [(a.encode(), b.encode()) for a, b in itertools.product(CHARACTERS, repeat=2) if a + b != "\t\t"]
    merges |= {a + b: (a, b) for a, b in random.Random(0).sample(pairs, len(pairs))}
    words = [*tiny.byte_level(range(256)), *map(tiny.byte_level, merges), "the"]  # no merges lead to the last
    values = {"model": "gpt2", "tokens": [*MARKERS, *words], "token_type": [*MARKERS.values()] + [1] * len(words)}
    values["merges"] = [" ".join(map(tiny.byte_level, pair)) for pair in merges.values()]
    return values | {"bos_token_id": 1, "eos_token_id": 2} | keys


def sentence_pieces(distinct=False, **keys):
    """Many pieces have equal scores unless `distinct`, and some characters exist only as bytes."""
    draw, characters = random.Random(0), [c for c in CHARACTERS[3:-3] if c != " "]
    words = {a + b for a, b in itertools.product(characters, repeat=2) if draw.random() < 0.7 or "▁" in a + b}
    words = [*characters, *sorted(words), "the", "▁▁▁", "▁▁▁▁"]
    tokens = [*MARKERS, *(f"<0x{byte:02X}>" for byte in range(256)), *words]
    types = [*MARKERS.values()] + [6] * 256 + [1] * len(words)
    return {
        "model": "llama",
        "tokens": tokens,
        "token_type": types,
        "scores": [-float(draw.randrange(2**24 if distinct else 9)) for _ in tokens],
    } | keys


@pytest.fixture
def both(write):
    def load(keys, name="tiny"):
        model = tiny.Model("llama", layers=0, vocabulary={f"tokenizer.ggml.{k}": v for k, v in keys.items()})
        model.tensors.clear()
        model.keys["general.name"] = name
        path = write(model)
        return Tokenizer.from_gguf(path), Llama(path, vocabulary_only=True)

    return load


def assert_same(ours, theirs):
    for text, flags in itertools.product(TEXTS, [(False, False), (True, True)]):
        assert ours.encode(text, *flags) == theirs.tokenize(text, *flags), ascii(text)


@pytest.mark.parametrize("name", [*PRE_TOKENIZERS, None])
def test_pre_tokenizer(both, name):
    assert_same(*both(byte_pairs(pre=name)))


@pytest.mark.parametrize("keys", [{}, {"add_space_prefix": False}, {"add_bos_token": False, "add_eos_token": True}])
def test_sentencepiece(both, keys):
    assert_same(*both(sentence_pieces(**keys)))


def test_phi3_drops_spaces_after_its_markers(both):
    assert_same(*both(sentence_pieces(), name="Phi-3 Mini"))


@pytest.mark.parametrize("vocabulary", [byte_pairs, sentence_pieces])
def test_pieces_and_end_tokens(both, vocabulary):
    ours, theirs = both(vocabulary())
    for token, special in itertools.product(range(theirs.n_vocab), (False, True)):
        assert ours.piece(token, special) == theirs.piece(token, special)
    assert ours.end_tokens == theirs.end_tokens() >= {2, 3, 4}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"pre": "brand-new"}, "'brand-new'"), ({"model": "rwkv"}, "'rwkv'"), ({"merges": None}, "tokenizer.ggml.merges")],
)
def test_what_is_unknown_is_named_and_not_guessed(both, keys, cause):
    with pytest.raises(FrontendError, match=cause):
        both(byte_pairs(**keys))


def test_invalid_unicode_is_refused(chat_model):
    with pytest.raises(FrontendError, match="character 2"):
        Tokenizer.from_gguf(chat_model).encode("ab\udce9")


def test_an_absurd_run_of_spaces_is_refused(chat_model):
    with pytest.raises(FrontendError, match="too long to split"):
        Tokenizer.from_gguf(chat_model).encode(" " * 3_000_000)

"""Token ids against libllama's, on vocabularies made so that any wrong split shows."""

import functools
import io
import itertools
import random
import re

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

import tiny
from check_vocab import FRAGMENTS, random_texts
from llama_reference import Llama
from ov_frontend import FrontendError, Tokenizer
from ov_frontend.text.pretokenizers import PRE_TOKENIZERS
from ov_frontend.text.spelling import Spelling

CHARACTERS = sorted(set("".join(FRAGMENTS)))
MARKERS = {"<unk>": 2, "<s>": 3, "</s>": 3, "<|endoftext|>": 3, "<|im_end|>": 1, "<|user|>": 3, "<tool>": 4, "\t\t": 4}
TEXTS = random_texts(150, list(MARKERS))
TEXTS += ["a<sentinel:12>IMGIMGABZ", "a" + " " * 23 + "b", "a 1234 ٣12345٣ 123456 b", "the<0x41>", "a<|plamo:aa|>>>>"]
NEIGHBOURS = sorted({pair for text in TEXTS for pair in itertools.pairwise(text)} - {("\t", "\t")})
LONG_TEXT = re.sub("|".join(map(re.escape, MARKERS)), "", "\n".join(TEXTS))
FAMILIES = list({family: name for name, family in PRE_TOKENIZERS.items()}.values())  # a name for each
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def vocabulary(model, words, has_bytes=False, markers=MARKERS):
    byte_tokens = BYTE_TOKENS if has_bytes else []
    types = [*markers.values()] + [6] * len(byte_tokens) + [1] * len(words)
    return {"model": model, "tokens": [*markers, *byte_tokens, *words], "token_type": types}


def byte_pairs(**keys):
    spelling = PRE_TOKENIZERS.get(keys.get("pre"), PRE_TOKENIZERS["default"]).spelling
    values = _byte_level_pairs() if spelling is Spelling.BYTE_LEVEL else _character_pairs(spelling)
    return values | {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2} | keys


@functools.cache
def _byte_level_pairs():
    """Any two neighbours merge, in a random order, unless the pre-tokenizer has parted them."""
    merges = {}
    for data in (character.encode() for character in sorted(set("".join(TEXTS)))):
        merges |= {data[: n + 1]: (data[:n], data[n : n + 1]) for n in range(1, len(data))}
    pairs = [(a.encode(), b.encode()) for a, b in NEIGHBOURS]
    merges |= {a + b: (a, b) for a, b in random.Random(0).sample(pairs, len(pairs))}
    words = [*tiny.byte_level(range(256)), *map(tiny.byte_level, merges), "the"]  # no merges lead to the last
    return vocabulary("gpt2", words) | {"merges": [" ".join(map(tiny.byte_level, pair)) for pair in merges.values()]}


@functools.cache
def _character_pairs(spelling):
    """Some characters exist only as bytes, and no merges lead to three newlines."""
    characters = [c for c in CHARACTERS[1:-3] if c != " "]
    neighbours = set(NEIGHBOURS)
    pairs = [pair for pair in itertools.product(characters, repeat=2) if "▁" in pair or pair in neighbours]
    random.Random(0).shuffle(pairs)
    words = [*characters, *map("".join, pairs), "\n\n\n", *([" "] if spelling is Spelling.VERBATIM else [])]
    return vocabulary("gpt2", words, has_bytes=True) | {"merges": [" ".join(pair) for pair in pairs]}


def sentence_pieces(distinct=False, **keys):
    """Many pieces have equal scores unless `distinct`, and some characters exist only as bytes."""
    draw, characters = random.Random(0), [c for c in CHARACTERS[3:-3] if c != " "]
    words = {a + b for a, b in itertools.product(characters, repeat=2) if draw.random() < 0.7 or "▁" in a + b}
    words = [*characters, *sorted(words), "the", "▁▁▁", "▁▁▁▁"]
    values = vocabulary("llama", words, has_bytes=True)
    return values | {"scores": [-float(draw.randrange(2**24 if distinct else 9)) for _ in values["tokens"]]} | keys


def unigram(**keys):
    return sentence_pieces(model="t5", unknown_token_id=0, bos_token_id=1) | keys


def plamo(model="plamo2"):
    values = sentence_pieces(model=model)
    return values | {"tokens": [token.replace("▁", " ") for token in values["tokens"]]}


def word_pieces(**keys):
    characters = sorted({*CHARACTERS[3:-3], *"hprstvilσ\u1112\u1100"} - {"▁"})
    words = [*characters, *("▁" + c for c in characters), "▁the", "▁th", "▁http", "serv", "aaa", "▁123"]
    return vocabulary("bert", words) | {"unknown_token_id": 0, "bos_token_id": 1, "seperator_token_id": 2} | keys


def rwkv():
    words = {bytes([byte]) for byte in range(256)} | {text.encode()[:5] for text in FRAGMENTS}
    return vocabulary("rwkv", [repr(word)[2:-1] for word in sorted(words)]) | {"add_bos_token": True}


def nfkc_character_map():
    trained, model = io.BytesIO(), sentencepiece_model_pb2.ModelProto()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a"]), model_writer=trained, model_type="char", vocab_size=5, minloglevel=2
    )
    model.ParseFromString(trained.getvalue())
    return model.normalizer_spec.precompiled_charsmap, "ARRAY"


def write_vocabulary(write, keys, name="tiny"):
    model = tiny.Model("llama", layers=0, vocabulary={f"tokenizer.ggml.{k}": v for k, v in keys.items()})
    model.tensors.clear()
    model.keys["general.name"] = name
    return write(model)


@pytest.fixture
def both(write):
    def load(keys, name="tiny"):
        path = write_vocabulary(write, keys, name)
        return Tokenizer.from_gguf(path), Llama(path, vocabulary_only=True)

    return load


def assert_same(ours, theirs, texts=TEXTS):
    controls = {special.id for special in ours.vocabulary.specials.values() if special.is_control}
    for text in texts:
        assert ours.encode(text, True, True) == theirs.tokenize(text, True, True), ascii(text)
        plain = theirs.tokenize(text)
        if controls.isdisjoint(set(plain) - {0}):  # llama.cpp can make a control token out of text
            assert ours.encode(text) == plain, ascii(text)


@pytest.mark.parametrize("name", [*sorted(PRE_TOKENIZERS.keys() - {"whitespace"}), None])  # that one has its own model
def test_pre_tokenizer(both, name):
    # libllama compiles its patterns for every fragment, so most names get the texts as one.
    ours, theirs = both(byte_pairs(pre=name))
    for text in [*TEXTS[::3], LONG_TEXT] if name in FAMILIES else [LONG_TEXT]:
        assert ours.encode(text, True, True) == theirs.tokenize(text, True, True), ascii(text[:200])


@pytest.mark.parametrize(
    "keys",
    [
        {"pre": "qwen2", "add_eos_token": True},
        {"model": "gemma4", "pre": "sarvam-moe", "add_bos_token": False},
        {"pre": "domyn-small", "metaspace.prepend_scheme": "first"},
        {"model": "whitespace", "pre": "whitespace"},
        {"model": "whitespace", "pre": "whitespace", "normalizer.lowercase": True},
    ],
)
def test_byte_pair_settings(both, keys):
    assert_same(*both(byte_pairs(**keys)))


@pytest.mark.parametrize("keys", [{}, {"normalizer.lowercase": False}, {"normalizer.strip_accents": False}])
def test_word_pieces(both, keys):
    assert_same(*both(word_pieces(**keys)))


@pytest.mark.parametrize("keys", [{}, {"add_space_prefix": True, "normalizer.nfc": True, "add_bos_token": True}])
def test_unigram(both, keys):
    assert_same(*both(unigram(**keys)))


def test_unigram_with_a_character_map(both):
    keys = unigram(precompiled_charsmap=nfkc_character_map(), remove_extra_whitespaces=True)
    # llama.cpp leaves a tab unmapped here, because a user-defined token starts with one.
    assert_same(*both(keys), [text.replace("\t", "") for text in TEXTS])


@pytest.mark.parametrize("keys", [rwkv(), plamo(), plamo("plamo3")], ids=lambda keys: keys["model"])
def test_tokens_that_are_looked_up(both, keys):
    ours, theirs = both(keys)
    assert_same(ours, theirs)
    assert ours.vocabulary.tokens.index("<|user|>") not in ours.encode("<|user|>")


@pytest.mark.parametrize("keys", [{}, {"add_space_prefix": False}, {"add_bos_token": False, "add_eos_token": True}])
def test_sentencepiece(both, keys):
    assert_same(*both(sentence_pieces(**keys)))


def test_phi3_drops_spaces_after_its_markers(both):
    assert_same(*both(sentence_pieces(), name="Phi-3 Mini"))


def assert_same_tokens(ours, theirs):
    for token, special in itertools.product(range(theirs.n_vocab), (False, True)):
        assert ours.piece(token, special) == theirs.piece(token, special)
    assert ours.end_tokens == theirs.end_tokens()


@pytest.mark.parametrize(
    "keys",
    [byte_pairs(), byte_pairs(pre="gemma4"), sentence_pieces(), unigram(), word_pieces(), rwkv(), plamo()],
    ids=lambda keys: keys.get("pre", keys["model"]),
)
def test_pieces_and_end_tokens(both, keys):
    ours, theirs = both({**keys, "tokens": [token.replace("\0", "NUL") for token in keys["tokens"]]})
    assert_same_tokens(ours, theirs)
    assert ours.end_tokens >= {2, 3, 4}


@pytest.mark.parametrize(
    ("markers", "keys"),
    [
        ("<|return|> <|call|> <|end|> <|start|> <|channel|> <|message|> <|constrain|>", {"pre": "gpt-4o"}),
        ("<|flush|> <|calls|> <|end|>", {"pre": "solar-open"}),
        ("<|return|> <|end|> <|user|>", {}),
        ("<eos> <turn|> <|tool_response> </s>", {}),
        ("<|plamo:eos|> </s> <|plamo:file_separator|> <|plamo:fim_prefix|>", {}),
        ("[EOS] [EOT] [PAD] [e~[ <|ifm|im_end|> <PRE> <fim-repo>", {}),
        ("<eos> <|fim_pad|> <pad> <PRE>", {"fim_pad_token_id": 2, "prefix_token_id": 2}),
        ("<eos> <|user|> <|observation|>", {"pre": "flint"}),
        ("<eos> <mask>", {"pre": "jina-v2-code"}),
    ],
)
@pytest.mark.parametrize("kind", [1, 3])
def test_markers_that_are_known_by_their_text(both, markers, keys, kind):
    values = vocabulary("gpt2", [*tiny.byte_level(range(256)), "ab"], markers=dict.fromkeys(markers.split(), kind))
    ours, theirs = both(values | {"merges": ["a b"], "eos_token_id": 0} | keys)
    assert_same_tokens(ours, theirs)
    assert_same(ours, theirs, [f"a {markers} b"])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"pre": "brand-new"}, "'brand-new'"),
        ({"model": "hybriddna"}, "'hybriddna'"),
        ({"metaspace.prepend_scheme": "always"}, "'always'"),
        ({"merges": None}, "tokenizer.ggml.merges"),
        ({"model": "plamo2"}, "no token for the byte"),
    ],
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


@pytest.mark.parametrize("name", ["afmoe", "superbpe", "tekken-num3"])
def test_grouping_digits_copes_with_a_megabyte(write, name):
    tokenizer = Tokenizer.from_gguf(write_vocabulary(write, byte_pairs(pre=name)))
    for text in ("no digits " * 110_000, "1" * 200_000):
        assert tokenizer.decode(tokenizer.encode(text)[-20:]) in text

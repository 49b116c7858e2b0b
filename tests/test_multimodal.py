"""Embeddings in the place of tokens, with deepstack features and four planes of positions, against libllama."""

import numpy as np
import pytest

import ov_frontend
import tiny
from harness import exported
from llama_reference import Context, Llama
from ov_frontend import FrontendError
from ov_frontend.options import MODES

TOLERANCE = 1e-6
ROWS, COLUMNS = np.divmod(np.arange(12), 4)
PLANES = np.array([np.full(12, 5), 5 + ROWS, 5 + COLUMNS, np.arange(12) % 7])


def image(width):
    return np.random.default_rng(0).standard_normal((12, width), np.float32)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("architecture", ["qwen3vl", "qwen3vlmoe", "qwen35"])
def test_an_image_between_texts(write, architecture, mode):
    n_deepstack = 0 if architecture == "qwen35" else 2
    path = write(tiny.Model(architecture, layers=3).set({"n_deepstack_layers": n_deepstack}))
    session = ov_frontend.load(path, mode=mode, n_ctx=64, prefill_chunk=8, exact=True, multimodal=True)
    assert session.embedding_width == 128 * (1 + n_deepstack)
    before, embeddings, after = tiny.tokens(5), image(session.embedding_width), tiny.tokens(4)
    llama = Context(Llama(path), 64)
    assert tiny.error(session.eval(before, True), llama.eval(before)) < TOLERANCE
    seen = session.eval(embeddings=embeddings, positions=PLANES, all_logits=True)
    assert tiny.error(seen, llama.eval(embeddings, PLANES)) < TOLERANCE
    expected = llama.eval(after, 9 + np.arange(4))
    assert tiny.error(session.eval(after, True), expected) < TOLERANCE

    session.rewind(11)  # into the image, which a recurrent model has to run again
    assert tiny.error(session.eval(embeddings=embeddings[6:], positions=PLANES[:, 6:]), seen[-1:]) < TOLERANCE
    assert tiny.error(np.concatenate([session.eval([token]) for token in after]), expected) < TOLERANCE


def test_embeddings_are_not_scaled_as_tokens_are(write):
    path = write(tiny.Model("gemma3"))
    session, llama = ov_frontend.load(exported(path, "--multimodal", "--exact")), Context(Llama(path), 64)
    assert tiny.error(session.eval([1, 2], True), llama.eval([1, 2])) < TOLERANCE
    assert tiny.error(session.eval(embeddings=image(128), all_logits=True), llama.eval(image(128))) < TOLERANCE


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"embeddings": image(64)}, "rows of 128"),
        ({"embeddings": image(128) * np.inf}, "infinite"),
        ({"embeddings": image(128), "tokens": [1]}, "either"),
        ({"embeddings": image(128), "positions": PLANES.T}, r"\(4, 12\)"),
        ({"embeddings": image(128), "positions": -PLANES}, "from 0"),
        ({"embeddings": image(128), "positions": PLANES + 600}, "context"),
    ],
)
def test_bad_embeddings_are_refused(write, arguments, cause):
    with pytest.raises(FrontendError, match=cause):
        ov_frontend.load(write(tiny.Model("qwen3vl", layers=1)), multimodal=True).eval(**arguments)


def test_a_model_for_text_alone_says_what_is_needed(write):
    with pytest.raises(FrontendError, match="multimodal"):
        ov_frontend.load(write(tiny.Model("qwen3vl", layers=1))).eval(embeddings=image(128))

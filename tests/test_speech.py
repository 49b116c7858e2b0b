"""Whisper against a forward pass in NumPy. tools/check_encoders.py compares the trained model with its reference."""

import io
import math

import av
import numpy as np
import pytest

import ov_frontend
import tiny_encoders
from harness import command, exported
from ov_frontend import FrontendError
from ov_frontend.options import MODES
from ov_frontend.speech.audio import read_audio
from ov_frontend.speech.spectrum import log_mel
from ov_frontend.speech.subtitles import formatted
from ov_frontend.speech.transcriber import Segment
from tiny_encoders import HEADS, MELS, POSITIONS, ROWS, chirp, whisper_text, write_wav

END, START, ENGLISH, TRANSCRIBE, NO_TIMES, TIME = 50257, 50258, 50259, 50359, 50363, 50364
WEIGHTS = {name: x.astype(np.float64) for (name, _), x in tiny_encoders.whisper_weights().items()}


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


def linear(name, x):
    return x @ WEIGHTS[f"{name}.weight"].T + WEIGHTS.get(f"{name}.bias", 0)


def norm(name, x):
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return x * WEIGHTS[f"{name}.weight"] + WEIGHTS[f"{name}.bias"]


def attended(name, x, others=None, mask=0):
    x = norm(f"{name}_layer_norm", x)
    sources = zip("qkv", (x, *[x if others is None else others] * 2), strict=True)
    q, k, v = (linear(f"{name}.{kind}_proj", rows).reshape(len(rows), HEADS, -1) for kind, rows in sources)
    shares = np.exp(np.einsum("thd,shd->hts", q, k) / q.shape[-1] ** 0.5 + mask)
    return linear(
        f"{name}.out_proj", np.einsum("hts,shd->thd", shares / shares.sum(-1, keepdims=True), v).reshape(x.shape)
    )


def stack(part, x, audio=None):
    x = x + WEIGHTS[f"{part}.embed_positions.weight"][: len(x)]
    for layer in (f"{part}.layers.{i}" for i in range(2)):
        x = x + attended(
            f"{layer}.self_attn", x, mask=0 if audio is None else np.triu(np.full((len(x),) * 2, -np.inf), 1)
        )
        x = x if audio is None else x + attended(f"{layer}.encoder_attn", x, audio)
        x = x + linear(f"{layer}.fc2", gelu(linear(f"{layer}.fc1", norm(f"{layer}.final_layer_norm", x))))
    return norm(f"{part}.layer_norm", x)


def reference_text(samples):
    x = log_mel(samples, MELS, 2 * ROWS)
    for stride, name in enumerate(("encoder.conv1", "encoder.conv2"), 1):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(1, 1), (0, 0)]), 3, axis=0)[::stride]
        x = gelu(np.einsum("tck,ock->to", windows, WEIGHTS[f"{name}.weight"]) + WEIGHTS[f"{name}.bias"])
    audio, table, tokens = stack("encoder", x), WEIGHTS["decoder.embed_tokens.weight"], [START]
    while len(tokens) <= POSITIONS:
        logits = table @ stack("decoder", table[tokens], audio)[-1]
        is_first = len(tokens) == 1
        tokens += (
            [ENGLISH + logits[ENGLISH : ENGLISH + 99].argmax(), TRANSCRIBE, NO_TIMES]
            if is_first
            else [logits[:END].argmax()]
        )
    return "".join(map(whisper_text, tokens[4:]))


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return tiny_encoders.whisper_cpp_file(tmp_path_factory.mktemp("whisper") / "ggml-tiny.bin")


@pytest.fixture
def never_retrying(monkeypatch):
    """Random weights repeat themselves."""
    monkeypatch.setattr("ov_frontend.speech.transcriber._MAX_COMPRESSION", 1000)


@pytest.mark.parametrize("mode", MODES)
def test_two_recordings_in_turn(whisper, mode, never_retrying):
    model, recordings = ov_frontend.load_transcriber(whisper, mode=mode, exact=True), [chirp(0.9), chirp(3)[-6000:]]
    expected = [[Segment(0, len(samples) / 16000, reference_text(samples))] for samples in recordings]
    assert [list(model.transcribe(samples)) for samples in recordings] == expected
    assert expected[0][0].text != expected[1][0].text


@pytest.mark.parametrize("options", [None, ["--exact"], ["--device", "NPU"]])
def test_a_checkpoint_and_its_exports(tmp_path, options, never_retrying):
    model, audio = tiny_encoders.whisper_checkpoint(tmp_path / "model"), write_wav(tmp_path / "a.wav", chirp(0.9))
    result = command("transcribe", model if options is None else exported(model, *options), audio)
    assert result.stdout.split()[:5] == reference_text(np.concatenate(list(read_audio(audio)))).split()[:5]


def test_a_window_that_ends_within_a_text_is_heard_again_from_that_text(whisper, monkeypatch):
    windows = iter(
        [[TIME, 1, TIME + 20, TIME + 20, 2, TIME + 30, TIME + 30, 3], [TIME + 5, 3, 4, TIME + 45], [TIME, 5]]
    )
    model = ov_frontend.load_transcriber(whisper)
    monkeypatch.setattr(model, "_decode", lambda *_: (next(windows), 0))
    segments = [(round(s.start, 2), round(s.end, 2), s.text) for s in model.transcribe(chirp(2))]
    assert segments == [(0, 0.4, " 1"), (0.4, 0.6, " 2"), (0.7, 1.5, " 3 4"), (1.6, 2, " 5")]


def test_long_audio_is_covered_in_order_and_silence_says_nothing(whisper):
    model = ov_frontend.load_transcriber(whisper)
    times = [time for segment in model.transcribe(chirp(3.3)) for time in (segment.start, segment.end)]
    assert len(times) > 4 and np.diff(times).min() > -1e-9 and model.seconds_heard == pytest.approx(3.3)
    assert [list(model.transcribe(np.zeros(length))) for length in (0, 20000)] == [[], []]


@pytest.mark.parametrize(("rate", "n_channels"), [(8000, 1), (16000, 2), (44100, 2), (96000, 6)])
def test_any_rate_and_channels_give_the_same_samples(tmp_path, rate, n_channels):
    samples = np.concatenate(list(read_audio(write_wav(tmp_path / "a", chirp(1, rate), rate, n_channels))))
    assert len(samples) == pytest.approx(16000, abs=40)
    assert samples[100:15900] == pytest.approx(chirp(1)[100:15900], abs=2e-3)


def test_tags_in_any_encoding_change_nothing(tmp_path):
    clean = write_wav(tmp_path / "a.wav", chirp(1)).read_bytes()
    tagged = clean.replace(b"data", b"LIST\x10\0\0\0INFOINAM\4\0\0\0\xe9t\xe9\0data", 1)
    assert np.array_equal(*(np.concatenate(list(read_audio(io.BytesIO(x)))) for x in (clean, tagged)))


def test_joined_mp3_files_are_heard_whole(caplog):
    file = io.BytesIO()
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream("mp3", rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(chirp(2)[None].astype(np.float32), "fltp", "mono")
        frame.rate = 16000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert sum(map(len, read_audio(io.BytesIO(file.getvalue() * 3)))) == pytest.approx(6 * 16000, rel=0.05)
    assert "skipped: 2, the first at 2." in caplog.text


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    write_wav(tmp_path / "secret.wav", chirp(1))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FrontendError, match="unknown format"):
        list(read_audio(io.BytesIO(b"ffconcat version 1.0\nfile secret.wav\n")))


def test_subtitles():
    segments = [Segment(3661.5, 3662.0004, " a <b>\nc")]
    assert "".join(formatted(segments, "srt")) == "1\n01:01:01,500 --> 01:01:02,000\na <b> c\n\n"
    assert "".join(formatted(segments, "vtt")) == "WEBVTT\n\n01:01:01.500 --> 01:01:02.000\na &lt;b&gt; c\n\n"


def test_what_cannot_be_transcribed_is_named(whisper, tmp_path, chat_model):
    audio, cut = write_wav(tmp_path / "a.wav", chirp(0.1)), tmp_path / "cut.bin"
    cut.write_bytes(whisper.read_bytes()[:-9])
    for arguments, cause in [
        ([whisper, "missing.wav"], "missing.wav"),
        ([whisper, chat_model], "unknown format"),
        ([whisper, audio, "-l", "English"], "unknown language 'English'"),
        ([cut, audio], "damaged or incomplete"),
        ([chat_model, audio], "use `ov-frontend run`"),
    ]:
        result = command("transcribe", *arguments)
        assert result.exit_code == 1 and cause in result.stderr

"""A warm start never differs from a cold one."""

import subprocess
import sys

import numpy as np
import pytest

import ov_frontend
import tiny
from harness import command

TOKENS = tiny.tokens(9)
pytestmark = pytest.mark.parametrize("mode", ["stateful", "static"])


@pytest.fixture
def model(write):
    return write(tiny.Model("llama").quantise("Q5_1"))


def start(path, mode, **options):
    session = ov_frontend.load(path, mode=mode, **options)
    return session.cache_hit, session.eval(TOKENS).tobytes()


def files(cache_home, pattern="*"):
    return list(cache_home.glob(f"**/compiled/*/{pattern}"))


def test_a_new_process_hits_and_gives_equal_logits(model, mode):
    hit, cold = start(model, mode)
    script = f"""
import ov_frontend
session = ov_frontend.load({str(model)!r}, mode={mode!r})
print(session.cache_hit, session.eval({TOKENS}).tobytes().hex())
"""
    assert not hit
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", cold.hex()]


def test_only_a_static_model_is_converted_again_for_another_context(model, mode):
    sessions = [ov_frontend.load(model, mode=mode, n_ctx=n_ctx) for n_ctx in (64, 128, None)]
    assert [session.n_ctx for session in sessions] == [64, 128, 512]
    assert [session.cache_hit for session in sessions] == [False, mode != "static", mode != "static"]


def test_a_second_start_reports_a_hit(chat_model, mode):
    notes = [command("run", chat_model, "-p", "hi", "-n", 1, "--mode", mode).stderr for _ in range(2)]
    assert "cache miss" in notes[0] and "cache hit" in notes[1]


def test_the_key_is_the_content_and_the_options(model, mode):
    _, first = start(model, mode)
    copy = model.with_name("copy")
    copy.write_bytes(model.read_bytes())
    assert start(copy, mode) == (True, first)
    assert not start(model, mode, exact=True)[0]
    data = bytearray(model.read_bytes())
    data[len(data) // 2 // 8 * 8 + 4] ^= 0x01
    (changed := model.with_name("changed")).write_bytes(data)
    assert not start(changed, mode)[0]


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:40] + bytes([b[40] ^ 1]) + b[41:]])
def test_a_damaged_entry_is_made_again(model, mode, cache_home, damage):
    _, first = start(model, mode)
    names = sorted(path.name for path in files(cache_home))
    assert {".bin", ".json"} <= {path.suffix for path in files(cache_home)}
    for name in set(names):
        path = files(cache_home, name)[0]
        damaged = damage(path.read_bytes())
        path.unlink()
        path.write_bytes(damaged)
        assert [start(model, mode) for _ in range(2)] == [(False, first), (True, first)], name
        assert sorted(path.name for path in files(cache_home)) == names


def test_a_cache_that_cannot_be_written_changes_nothing(model, mode, monkeypatch):
    _, first = start(model, mode)
    for variable in ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(model))  # not even root can make a folder in a file
    assert start(model, mode) == (False, first)


def test_the_entries_used_longest_ago_make_room(write, mode, cache_home, monkeypatch):
    a, b, c = (write(tiny.Model("llama").set({"rope.freq_base": base})) for base in (1e3, 1e4, 1e5))
    start(a, mode)
    monkeypatch.setenv("OV_FRONTEND_CACHE_GB", str(2.5 * sum(path.stat().st_size for path in files(cache_home)) / 1e9))
    hits = [start(path, mode)[0] for path in (b, a, c, a, b)]
    assert (hits, len(files(cache_home, "*.bin"))) == ([False, True, False, True, False], 2)


@pytest.mark.parametrize("gigabytes", ["0", "0.000001"])
def test_a_model_beyond_the_bound_runs_uncached(model, mode, cache_home, monkeypatch, gigabytes):
    monkeypatch.setenv("OV_FRONTEND_CACHE_GB", gigabytes)
    assert np.isfinite(np.frombuffer(start(model, mode)[1], np.float32)).all()
    assert files(cache_home, "*.bin") == []

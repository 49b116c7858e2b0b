"""Damaged files, interrupts, full disks, and processes that share the cache."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tiny
import tiny_encoders

COMMAND = [sys.executable, "-m", "ov_frontend"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.mark.parametrize(("kind", "count"), [("header", 300), ("manifest", 120), ("dump", 120), ("whisper", 20)])
def test_mutated_files_run_or_are_refused(write, tmp_path, kind, count):
    model = tiny.Model(
        "qwen3", layers=1, width=32, heads=2, kv_heads=1, head=16, ff=32, vocabulary=tiny.chat_vocabulary()
    )
    path = tiny_encoders.whisper_cpp_file(tmp_path / "w") if kind == "whisper" else write(model.quantise("Q8_0"))
    script = Path(__file__).parents[1] / "tools" / "fuzz.py"
    ended = subprocess.run([sys.executable, script, kind, path, "-n", str(count)], capture_output=True, text=True)
    assert ended.returncode == 0 and "refused" in ended.stdout, ended.stdout + ended.stderr[-2000:]


@pytest.fixture
def large(write):
    return write(tiny.Model("llama", layers=24, vocabulary=tiny.chat_vocabulary()))


def leftovers(folder):
    return [path for path in folder.rglob("*") if path.is_file() or path.name.startswith(".incomplete")]


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_export_leaves_nothing(large, tmp_path, stop):
    (parent := tmp_path / "out").mkdir()
    arguments = [*COMMAND, "convert", large, "--mode", "static", "-o", parent / "export"]
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not list(parent.glob("*/*/weights.bin")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode and list(parent.iterdir()) == []


def on_a_full_disk(*arguments):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, preexec_fn=limit)


@posix_only
@pytest.mark.parametrize("arguments", [["convert"], ["convert", "--format", "onnx"], ["dump", "--format", "html"]])
def test_a_full_disk_is_one_line_and_leaves_nothing(large, tmp_path, arguments):
    (parent := tmp_path / "out").mkdir()
    ended = on_a_full_disk(*arguments, large, "-o", parent / "result")
    assert (ended.returncode, ended.stderr.count("\n"), list(parent.iterdir())) == (1, 1, [])


@posix_only
def test_a_full_cache_changes_no_answer(large, cache_home):
    arguments = "run", large, "-p", "hi", "-n", "8", "--temp", "0"
    ended = on_a_full_disk(*arguments)
    assert "not cached" in ended.stderr
    assert sorted(path.name for path in leftovers(cache_home)) == ["program.json", "seal.json"]  # these fitted
    assert ended.stdout == subprocess.check_output([*COMMAND, *arguments], text=True) != ""


def test_processes_share_the_cache(large):
    arguments = [*COMMAND, "run", large, "-p", "hi", "-n", "8", "--temp", "0"]
    together = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(3)]
    answers = {process.communicate()[0] for process in together}
    later = subprocess.run(arguments, capture_output=True)
    assert answers == {later.stdout} and b"cache hit" in later.stderr

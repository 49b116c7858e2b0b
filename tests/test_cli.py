"""The command, as a user meets it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ov_frontend
import tiny
from harness import command
from ov_translators.toolkit import core


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, timeout=120, **options)


@pytest.fixture
def model(write):
    return write(tiny.reciting([*"Oké世".encode(), tiny.IM_END]))


def test_the_answer_alone_goes_to_stdout(model):
    result = command("run", model, "-p", "hi")
    assert (result.exit_code, result.stdout) == (0, "Oké世\n")
    assert "context 512" in result.stderr and "tokens/s" in result.stderr


def test_a_prompt_on_stdin_may_start_with_a_bom(model):
    result = command("run", model, "--raw", input=b"\xef\xbb\xbfO")
    assert result.stdout == "ké世\n"
    assert "Prompt: 1 tokens" in result.stderr


def test_running_out_is_reported(model):
    assert "length: the limit of -n" in command("run", model, "-p", "hi", "-n", 1).stderr
    assert "length: the context is full" in command("run", model, "-p", "z", "--raw", "-c", 2).stderr


def test_a_broken_template_still_allows_raw(write):
    path = write(tiny.reciting([*b"ok", tiny.EOS], template="{% for"))
    assert "--raw" in command("run", path, "-p", "hi").stderr
    assert command("run", path, "-p", "hi", "--raw").stdout == "ok\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.gguf", "-p", "hi"], "missing.gguf does not exist"),
        (["models/missing.gguf", "-p", "hi"], "does not exist"),
        (["{}", "-p", "hi", "--device", "TPU"], "unknown device"),
        (["{}", "-p", "hi", "--temp", "-1"], "temperature"),
        (["{}", "-p", "hi", "-c", "99999999999"], "n_ctx"),
        (["{}"], "standard input is empty"),
    ],
)
def test_bad_input_is_one_line_and_status_1(model, arguments, cause):
    result = command("run", *(argument.format(model) for argument in arguments), input="")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr


def test_bad_usage_is_status_2(model):
    assert command("run", model, "--mode", "fast").exit_code == 2


def test_an_absent_device_is_never_replaced_by_another(model):
    absent = "NPU.7" if "NPU" in core().available_devices else "NPU"
    result = command("run", model, "-p", "hi", "--device", absent)
    assert result.exit_code == 1
    assert "only CPU" in result.stderr and "driver" in result.stderr


def test_info_devices_and_bench(model):
    info = dict(line.split(maxsplit=1) for line in command("info", model).stdout.splitlines())
    assert (info["Architecture"], info["Runs"], info["Chat"]) == ("llama", "yes", "yes")
    assert "llama.block_count" in command("info", model, "--metadata").stdout
    assert command("devices").stdout.startswith("CPU")
    rows = [line.split() for line in command("bench", model, "-p", 8, "-n", 2, "-r", 1).stdout.splitlines()]
    assert [row[:2] for row in rows] == [["prefill", "8"], ["decode", "2"]]


def test_a_legacy_console_gets_what_it_can_show(model):
    result = python("-m", "ov_frontend", "run", model, "-p", "hi", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert result.stdout.strip() == b"Ok\xe9?"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_chat_on_a_terminal_reuses_its_cache(model):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"one\ntwo\n/clear\n" + b"x" * 200 + b"\nthree\n/exit\n")
    result = python("-m", "ov_frontend", "run", model, "-c", 100, stdin=terminal, encoding="utf-8")
    assert (result.returncode, result.stdout) == (0, "Oké世\n" * 3)
    assert "Prompt: 24 tokens and 29 cached" in result.stderr
    assert "do not fit the context" in result.stderr


def test_help_imports_nothing_heavy():
    imported = python("-X", "importtime", "-m", "ov_frontend", "run", "--help", text=True)
    assert "--temp" in imported.stdout
    assert not {"numpy", "openvino"} & set(imported.stderr.split())


WATCHED_RUN = """
import sys, ov_frontend
events = []
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.", "os.fork")) and events.append(event))
print("".join(ov_frontend.load(sys.argv[1]).generate("hi", max_tokens=2)))
print(events, [name for name in sys.modules if "telemetry" in name or name.startswith("openvino.tools")])
"""


def test_nothing_is_sent_anywhere(model):
    assert python("-c", WATCHED_RUN, model, text=True).stdout.splitlines() == ["Ok", "[] []"]


def test_imports_point_one_way():
    lint = "import sys; from importlinter.cli import lint_imports; sys.exit(lint_imports(no_cache=True))"
    result = python("-c", lint, cwd=Path(__file__).parents[1], text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("saved", [b"a\nb\n", b"a\r\nb\r\n", b"a\rb \r\r"])
def test_a_prompt_file_from_any_editor(chat_model, saved):
    run = [sys.executable, "-m", "ov_frontend", "run", chat_model, "--temp", "0", "-n", "12"]
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    answer = subprocess.check_output(run, input=saved, env=ascii_locale).decode()
    assert answer == "".join(ov_frontend.load(chat_model).generate("a\nb", temperature=0, max_tokens=12)) + "\n"

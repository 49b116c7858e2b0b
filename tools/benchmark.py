"""Run ov-frontend, OpenVINO GenAI and llama.cpp in turn on one GGUF file, on the CPU.

Each figure is the median over the rounds. A ratio above 1 means that ov-frontend is ahead.
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil

from ov_frontend.hub import locate

WORKER = Path(__file__).with_name("benchmark_worker.py")
ROWS = {  # label, and whether more is better
    "prefill": ("prefill, tokens/s", True),
    "decode": ("decode, tokens/s", True),
    "start": ("start to first token, s", False),
    "cold start": ("  with an empty cache", False),
    "memory": ("peak memory, MB", False),
    "cold memory": ("  to convert and start", False),
}


def measure(arguments: list[str], environment: dict[str, str]) -> dict[str, float]:
    start = time.perf_counter()
    command = [sys.executable, str(WORKER), *arguments]
    figures = {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as worker:
        for line in worker.stdout:
            if line.startswith("first token"):
                figures["start"] = time.perf_counter() - start
            elif line.startswith("{"):
                figures |= json.loads(line)
    return {} if worker.returncode else figures


def print_table(rounds: dict[str, list[dict[str, float]]]) -> None:
    peers = list(rounds)[1:]
    print(f"{'':26}" + "".join(f"{name:>14}" for name in [*rounds, *(f"vs {peer}" for peer in peers)]))
    for key, (label, more_is_better) in ROWS.items():
        # The peers keep no cache, so all their starts are alike.
        ours, *theirs = (
            statistics.median(run.get(key, run.get(key.removeprefix("cold "), float("nan"))) for run in runs)
            for runs in rounds.values()
        )
        ratios = [ours / value if more_is_better else value / ours for value in theirs]
        cells = [f"{value:14.1f}" for value in (ours, *theirs)] + [f"{ratio:13.2f}x" for ratio in ratios]
        print(f"{label:26}" + "".join(cells).replace("nanx", "   -").replace("  nan", "fails"))


@click.command(help=__doc__)
@click.argument("model")
@click.option("-p", "n_prompt", default=512, show_default=True, help="Tokens of prompt.")
@click.option("-n", "n_decode", default=64, show_default=True, help="Tokens to decode after it.")
@click.option("-t", "threads", default=psutil.cpu_count(logical=False), show_default=True, help="Threads.")
@click.option("--rounds", "n_rounds", default=3, show_default=True)
@click.option("--no-genai", is_flag=True, help="For a model that it cannot load.")
@click.option("-g", "properties", multiple=True, metavar="PROPERTY=VALUE", help="For GenAI: GGUF_READER=FRONTEND.")
@click.option("-o", "options", multiple=True, metavar="OPTION=VALUE", help="For `load`, such as mode=static.")
def main(
    model: str,
    n_prompt: int,
    n_decode: int,
    threads: int,
    n_rounds: int,
    no_genai: bool,
    properties: list[str],
    options: list[str],
) -> None:
    def arguments(engine: str, n_tokens: int = n_prompt) -> list[str]:
        return [
            engine,
            str(locate(model)),
            str(n_tokens),
            str(n_decode),
            str(threads),
            *{"ours": options, "genai": properties}.get(engine, ()),
        ]

    compileall.compile_dir(Path(__file__).parents[1] / "ov_frontend", quiet=1)  # as installing it would
    peers = ["llama.cpp"] if no_genai else ["genai", "llama.cpp"]
    rounds: dict[str, list[dict[str, float]]] = {name: [] for name in ("ours", *peers)}
    for _ in range(n_rounds):
        with tempfile.TemporaryDirectory() as folder:
            cache = {"XDG_CACHE_HOME": folder, "WIN_PD_OVERRIDE_LOCAL_APPDATA": folder}
            cold, warm = (measure(arguments("ours", n_tokens), cache) for n_tokens in (0, n_prompt))
        rounds["ours"].append(warm | {f"cold {key}": value for key, value in cold.items()})
        for name in peers:
            rounds[name].append(measure(arguments(name), {}))
    print_table(rounds)


if __name__ == "__main__":
    main()

"""Load `serve` from several clients at once, some of which leave midway, and time it beside a bare session.

Exits 1 unless each reply equals a fresh run's, memory stays flat, and serving costs under 5% of the decode speed.
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import click
import psutil

import ov_frontend
from running_server import running_server

TOPICS = ["rivers", "the moon", "bread", "chess", "bicycles", "autumn", "owls"]
MAX_GROWTH = 0.02  # of the server's memory, over the last three quarters of the requests


def request(number: int) -> tuple[str, int]:
    return f"Tell me about {TOPICS[number % len(TOPICS)]}.", number % 3


@click.command(help=__doc__)
@click.argument("model", default="HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0")
@click.option("-n", "n_requests", default=200, show_default=True)
@click.option("--clients", "n_clients", default=8, show_default=True)
def main(model: str, n_requests: int, n_clients: int) -> None:
    session = ov_frontend.load(model, exact=True)

    @cache
    def fresh(prompt: str, seed: int) -> str:
        session.reset()
        return "".join(session.generate(prompt, seed=seed, max_tokens=16))

    with running_server(model, "--exact") as (client, server):

        def stream(prompt: str, seed: int, length: int):
            messages = [{"role": "user", "content": prompt}]
            return client.chat.completions.create(
                model="", messages=messages, seed=seed, max_tokens=length, stream=True
            )

        def ask(number: int) -> tuple[str, int]:
            pieces = []
            with stream(*request(number), 16) as chunks:
                for chunk in chunks:
                    pieces.append(chunk.choices[0].delta.content or "")
                    if number % 5 == 4 and len(pieces) > 3:
                        break
            return "".join(pieces), psutil.Process(server.pid).memory_info().rss

        with ThreadPoolExecutor(n_clients) as pool:
            replies, memory = zip(*pool.map(ask, range(n_requests)), strict=True)
        wanted = [fresh(*request(number)) for number in range(n_requests)]
        n_right = sum(
            whole.startswith(reply) if number % 5 == 4 else reply == whole
            for number, (reply, whole) in enumerate(zip(replies, wanted, strict=True))
        )

        def seconds(pieces) -> float:
            times = [time.perf_counter() for _ in pieces]
            return times[-1] - times[-40]

        prompt = "Write a long story about a fox."
        pairs = [
            (seconds(stream(prompt, 1, 48)), seconds(session.generate(prompt, seed=1, max_tokens=49)))
            for _ in range(15)
        ]
    # The stream's last chunk only says why it ended, so it times one step fewer.
    cost = 1 - statistics.median(bare / 39 / (served / 38) for served, bare in pairs)
    early, late = memory[n_requests // 4], memory[-1]
    print(f"{n_right} of {n_requests} replies are right; memory went from {early / 1e6:.0f} to {late / 1e6:.0f} MB")
    print(f"Serving costs {cost:.1%} of the decode speed")
    sys.exit(0 if n_right == n_requests and late < early * (1 + MAX_GROWTH) and cost < 0.05 else 1)


if __name__ == "__main__":
    main()

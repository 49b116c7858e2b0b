"""`bench`: how fast a model runs here."""

import statistics
import time
from typing import Any

import click

import ov_frontend

from .common import POSITIVE, model_options, threads_option, timed_load


@click.command()
@click.option("-p", "--n-prompt", type=POSITIVE, default=512, show_default=True, help="Tokens of prompt.")
@click.option("-n", "--n-gen", type=POSITIVE, default=64, show_default=True, help="Tokens to decode after it.")
@click.option("-r", "--repetitions", type=POSITIVE, default=3, show_default=True, help="Runs to take the median of.")
@model_options
@threads_option
def bench(n_prompt: int, n_gen: int, repetitions: int, **options: Any) -> None:
    """Measure prefill and decode speed on random tokens."""
    import numpy as np

    session = timed_load(ov_frontend.load, **options)
    if n_prompt + n_gen > session.n_ctx:
        raise click.ClickException(
            f"{n_prompt} + {n_gen} tokens do not fit the context of {session.n_ctx}; lower -p or -n, or raise -c"
        )
    tokens = np.random.default_rng(0).integers(session.n_vocab, size=n_prompt + n_gen).tolist()

    def measure() -> tuple[float, float]:
        session.reset()
        start = time.perf_counter()
        session.eval(tokens[:n_prompt])
        middle = time.perf_counter()
        for token in tokens[n_prompt:]:
            session.eval([token])
        return n_prompt / (middle - start), n_gen / (time.perf_counter() - middle)

    measure()  # the first run prepares kernels
    prefill, decode = zip(*(measure() for _ in range(repetitions)), strict=True)
    for label, n_tokens, speeds in (("prefill", n_prompt, prefill), ("decode", n_gen, decode)):
        spread = f"{min(speeds):.1f} to {max(speeds):.1f}"
        click.echo(f"{label:8}{n_tokens:5} tokens {statistics.median(speeds):8.1f} tokens/s  ({spread})")

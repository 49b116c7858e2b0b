"""Time tokenizing a megabyte and sampling from 250,000 logits, beside llama.cpp, and generating with guesses."""

import ctypes
import timeit
from collections.abc import Callable
from pydoc_data.topics import topics

import click
import llama_cpp as lib
import numpy as np

import ov_frontend
from llama_reference import Llama
from ov_frontend.hub import locate
from ov_frontend.options import Sampling
from ov_frontend.runtime.sampling import Sampler

N_LOGITS = 250_000
PASSAGE = (
    "The lighthouse on the northern cape was built in 1828. It stands on a clif more than a hundred metres above the "
    "sea, and its light can be seen for twenty miles. For a long time the keepers lived beside it with their families, "
    "and suplies came by boat once a month. The last keeper left in 1998, when the light was automated. Today visitors "
    "reach it by ferry and minibus, and a small cafe serves tea all year round."
)
TASKS = {
    "editing a text": f"Fix the spelling mistakes in this text and write it out in full:\n\n{PASSAGE}",
    "writing a story": "Write a story about a fox who learns to sail.",
}


def compare(label: str, ours: Callable[[], object], theirs: Callable[[], object], repeat: int) -> None:
    a, b = (1e3 * min(timeit.repeat(run, number=1, repeat=repeat)) for run in (ours, theirs))
    print(f"{label:40}{a:9.2f} ms{b:9.2f} ms in llama.cpp{b / a:7.2f}x")


def compare_sampling(options: Sampling) -> None:
    logits = 3 * np.random.default_rng(0).standard_normal(N_LOGITS, np.float32)
    chain = lib.llama_sampler_chain_init(lib.llama_sampler_chain_default_params())
    for step in (
        lib.llama_sampler_init_top_k(options.top_k),
        lib.llama_sampler_init_top_p(options.top_p, 0),
        lib.llama_sampler_init_min_p(options.min_p, 0),
        lib.llama_sampler_init_temp(options.temperature),
        lib.llama_sampler_init_dist(0),
    ):
        lib.llama_sampler_chain_add(chain, step)
    fresh = np.rec.fromarrays([np.arange(N_LOGITS, dtype=np.int32), logits, np.zeros_like(logits)])
    used, sampler = fresh.copy(), Sampler(options)

    def theirs() -> None:
        ctypes.memmove(used.ctypes.data, fresh.ctypes.data, fresh.nbytes)
        candidates = lib.llama_token_data_array(used.ctypes.data_as(lib.llama_token_data_p), N_LOGITS, -1, False)
        lib.llama_sampler_apply(chain, ctypes.byref(candidates))

    compare(f"sampling, top-k {options.top_k}, top-p {options.top_p}", lambda: sampler.pick(logits, []), theirs, 20)


def compare_guessing(session: ov_frontend.Session, task: str) -> None:
    def speed(speculate: bool) -> float:
        reply = session.generate(TASKS[task], temperature=0, max_tokens=110, speculate=speculate)
        list(reply)
        return (len(reply.tokens) - 1) / reply.decode_seconds

    guessing, plain = np.median([(speed(True), speed(False)) for _ in range(9)], axis=0)
    print(f"{task:40}{guessing:9.1f} /s{plain:9.1f} /s without guesses{guessing / plain:6.2f}x")


@click.command(help=__doc__)
@click.argument("model", default="HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0")
def main(model: str) -> None:
    session, llama = ov_frontend.load(model), Llama(locate(model), vocabulary_only=True)
    text = ("".join(topics.values()) * 3)[:1_000_000]
    compare("tokenizing 1 MB", lambda: session.tokenizer.encode(text), lambda: llama.tokenize(text), 3)
    for options in (Sampling(), Sampling(1, 0, 0.9, 0), Sampling(1, 0, 1, 0)):
        compare_sampling(options)
    for task in TASKS:
        compare_guessing(session, task)


if __name__ == "__main__":
    main()

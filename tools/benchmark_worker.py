"""One engine's part in benchmark.py. Each imports only what it needs, since that counts towards its start.

Usage: benchmark_worker.py ENGINE MODEL N_PROMPT N_DECODE THREADS [OPTION=VALUE ...]
An N_PROMPT of 0 only starts. Prints a line at the first token, and at the end a line of JSON.
"""

import json
import random
import sys
import time
from collections.abc import Callable, Iterator

OPENING = "Once upon a time there was"

# An engine loads the model, answers OPENING with one token, and returns a function that generates
# greedily after a prompt of ids and yields the time of each token.
Generate = Callable[[list[int], int], Iterator[float]]


def ours(path: str, threads: int, n_ctx: int, **options: str) -> Generate:
    import ov_frontend

    session = ov_frontend.load(path, threads=threads, n_ctx=n_ctx, **options)
    list(session.generate(OPENING, raw=True, max_tokens=1))

    def generate(tokens: list[int], count: int) -> Iterator[float]:
        session.reset()
        for _ in range(count):
            tokens = [int(session.eval(tokens).argmax())]
            yield time.perf_counter()

    return generate


def genai(path: str, threads: int, n_ctx: int, **properties: str) -> Generate:
    sys.modules["openvino.tools.ovc"] = None  # it sends a usage event
    import numpy as np
    import openvino  # noqa: TID251
    import openvino_genai

    pipeline = openvino_genai.LLMPipeline(path, "CPU", INFERENCE_NUM_THREADS=threads, **properties)
    pipeline.generate(OPENING, max_new_tokens=1, apply_chat_template=False)

    def generate(tokens: list[int], count: int) -> Iterator[float]:
        ids = np.array([tokens])
        inputs = openvino_genai.TokenizedInputs(openvino.Tensor(ids), openvino.Tensor(np.ones_like(ids)))
        start = time.perf_counter()
        metrics = pipeline.generate(inputs, max_new_tokens=count, ignore_eos=True, do_sample=False).perf_metrics
        for step in range(count):  # by its own clock, which leaves out the cost of calling back into Python
            yield start + (metrics.get_ttft().mean + step * metrics.get_tpot().mean) / 1e3

    return generate


def llama_cpp(path: str, threads: int, n_ctx: int) -> Generate:
    import llama_cpp
    import numpy as np

    model = llama_cpp.Llama(
        path, n_ctx=n_ctx, n_threads=threads, n_threads_batch=threads, flash_attn=True, verbose=False
    )
    model.create_completion(OPENING, max_tokens=1)

    def generate(tokens: list[int], count: int) -> Iterator[float]:
        model.reset()
        for _ in range(count):
            model.eval(tokens)
            logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),))
            tokens = [int(logits.argmax())]
            yield time.perf_counter()

    return generate


def peak_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main() -> None:
    engine, path = sys.argv[1:3]
    n_prompt, n_decode, threads = map(int, sys.argv[3:6])
    options = dict(option.split("=") for option in sys.argv[6:])
    n_ctx = max(1024 if options.get("mode") == "static" else 4096, n_prompt + n_decode)
    generate = {"ours": ours, "genai": genai, "llama.cpp": llama_cpp}[engine](path, threads, n_ctx, **options)
    print("first token", flush=True)
    speeds = {}
    # The first run prepares kernels. The prompts differ, so that no prefix is reused.
    for n_tokens, n_steps in ((min(n_prompt, 512), 4), (n_prompt, n_decode)) if n_prompt else ():
        tokens = [random.randrange(256) for _ in range(n_tokens)]
        start = time.perf_counter()
        times = list(generate(tokens, n_steps + 1))
        speeds = {"prefill": n_tokens / (times[0] - start), "decode": n_steps / (times[-1] - times[0])}
    print(json.dumps(speeds | {"memory": peak_bytes() / 1e6}))


if __name__ == "__main__":
    main()

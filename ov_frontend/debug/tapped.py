"""A model that also gives out what each of its nodes computes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Tensor
from ov_frontend.conversion import Conversion
from ov_frontend.decoder.batch import Batch, Span, Step
from ov_frontend.devices.compiler import Compiler
from ov_frontend.lowering.ports import tap_name
from ov_frontend.runtime.loaded import start_runner
from ov_frontend.runtime.runner import Logits, Runner


class Inference(NamedTuple):
    batch: Batch
    logits: Logits


def start(conversion: Conversion, device: str, exact: bool, chunk: int) -> Runner:
    """Without the cache, so that what runs is what the code emits now."""
    compiler = Compiler.create(conversion, device, exact, is_cached=False)
    return start_runner(conversion, compiler, conversion.interface.n_ctx, chunk)


def infer(runner: Runner, tokens: Sequence[int]) -> Iterator[Inference]:
    """All tokens but the last as a prompt, and then that one."""
    n_past = 0
    while n_past < len(tokens):
        size = runner.step_size(max(1, len(tokens) - 1 - n_past))
        span = Span.of_text(np.array(tokens[n_past : n_past + size], np.int32), n_past)
        step = Step(span, n_past, np.array([size - 1], np.int32), tokens)
        logits = runner.run({0: step})
        yield Inference(Batch.of(step, runner.extent_of(step)), logits)
        n_past += size


def read_taps(runner: Runner, nodes: Sequence[Tensor]) -> dict[Tensor, NDArray[Any]]:
    request = runner.last_request
    names = {name for port in request.model_outputs for name in port.names}
    return {node: -request.get_tensor(tap_name(i)).data for i, node in enumerate(nodes) if tap_name(i) in names}

"""libggml's CPU backend as the reference, in a process of its own, because it aborts on what it does not take."""

import multiprocessing
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.capture.execution import execute, silence
from ov_frontend.cgraph import Op, Tensor
from ov_frontend.decoder.cells import PINNED
from ov_frontend.decoder.classify import MASK_SLOTS
from ov_frontend.weights.blocks import to_floats

from .sample import Sample

_ONLY_IN_IK_LLAMA = (Op.ROPE_CACHE, Op.ROPE_FAST)


class GgmlReference:
    name = "llama.cpp"

    def __init__(self) -> None:
        self._worker = _start()

    def compute(self, sample: Sample) -> NDArray[Any] | None:
        if sample.graph.output.op in _ONLY_IN_IK_LLAMA:
            return None
        try:
            return self._worker.submit(_compute, sample).result()
        except BrokenExecutor:
            self._worker = _start()
            return None

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)


def _start() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=silence)


def _compute(sample: Sample) -> NDArray[Any]:
    """In f32 wherever ggml allows it: with quantised weights, it would also round the activations."""
    node, values = sample.graph.output, {}
    masks = {x.root for slot, x in enumerate(node.operands) if x and (node.op, slot) in MASK_SLOTS}
    keeps_weights = node.op in (Op.GET_ROWS, Op.MUL_MAT_ID)  # of which only a small part is read
    types: dict[Tensor, str] = {}
    for leaf in sample.graph.leaves:
        is_kept = leaf.is_integer or leaf in masks or (keeps_weights and leaf.data is not None)
        types[leaf] = leaf.type if is_kept else "F32"
        if leaf.data is not None:
            values[leaf] = leaf.data if is_kept else to_floats(leaf.type, leaf.data)
        elif leaf in masks or (node.op == Op.TOP_K_MASK and not leaf.is_integer):
            values[leaf] = np.where(sample.values[leaf] <= -PINNED, -np.inf, sample.values[leaf])
        else:
            values[leaf] = sample.values[leaf]
    own = node.type if node.is_integer or node.op == Op.TOP_K_MASK else "F32"
    return execute(node, values, lambda tensor: types.get(tensor.root, own))

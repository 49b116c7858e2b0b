"""How far a node's result is from the reference's, given the same inputs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Op, Tensor
from ov_frontend.decoder.cells import PINNED

from .sample import Sample, strided

F32_TOLERANCE = 2e-3  # ggml's own GELU and late rotations are no closer than this
F16_TOLERANCE = 2e-2
ROUNDED_INPUT_ERROR = 2e-2  # where either side rounds activations to 8 bits, or a cache to f16


@dataclass(frozen=True)
class Verdict:
    node: Tensor
    place: int  # in the graph
    step: str
    error: float | None  # the RMS of the difference over that of the reference; None if that could not run
    tolerance: float
    peak: float

    @property
    def departs(self) -> bool:
        return self.error is not None and not self.error <= self.tolerance


def relative_error(sample: Sample, actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """Of two arrays in the node's shape."""
    node = sample.graph.output
    if node.op in (Op.ARGSORT, Op.TOP_K):
        return _ranking_error(sample, actual, expected)
    if node.is_integer:
        return float(np.mean(actual != expected) > 0)
    is_masked = np.isneginf(expected) & (actual <= -PINNED)
    return _distance(*(np.where(is_masked, 0, values) for values in (actual, expected)))


def _ranking_error(sample: Sample, actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """Ties may go either way, so the scores are compared, and not their indices."""
    node = sample.graph.output
    scores = strided(sample.values[node.src[0].root], node.src[0])
    if actual.min() < 0 or actual.max() >= scores.shape[-1]:
        return math.inf
    picked = [np.take_along_axis(np.maximum(scores, -PINNED), indices, -1) for indices in (actual, expected)]
    return _distance(*(np.sort(x, -1) if node.op == Op.TOP_K else x for x in picked))


def _distance(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    with np.errstate(all="ignore"):
        difference = np.where(actual == expected, 0, actual.astype(np.float64) - expected)
        size = np.linalg.norm(np.nan_to_num(expected.astype(np.float64), posinf=0, neginf=0))
        return float(np.linalg.norm(difference) / max(float(size), 1e-30))

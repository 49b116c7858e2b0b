"""One node with values for its inputs: what a reference computes, and what a reproducer holds."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Graph, Tensor
from ov_frontend.cgraph.sizes import magnitude


@dataclass(frozen=True)
class Sample:
    graph: Graph  # of plain sizes, and with the node as its output
    values: dict[Tensor, NDArray[Any]]  # flat, for each input


class Reference(Protocol):
    name: str

    def compute(self, sample: Sample) -> NDArray[Any] | None:
        """The memory of the node's root once the node has run, or None if the reference cannot run it."""

    def close(self) -> None: ...


def strided(memory: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    """A tensor of plain sizes within its root's memory."""
    shape, strides = ([magnitude(size) for size in sizes[::-1]] for sizes in (tensor.ne, tensor.nb))
    offset, step = magnitude(tensor.offset), memory.itemsize
    return np.ndarray(shape, memory.dtype, memory, offset * step, [stride * step for stride in strides])

"""What a session needs from each way of keeping state."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.decoder.batch import Extent, Step
from ov_translators.toolkit import ov

type Logits = NDArray[np.float32]
type States = Mapping[str, NDArray[Any]]

# For batches of these sizes the CPU plugin makes and keeps a second copy of every weight, in another layout.
AWKWARD_ON_CPU = range(7, 81)


class Runner(ABC):
    has_slots = False  # for more than the one sequence in slot 0
    is_batched = False  # whether it runs several slots at once
    rewinds_freely = True
    last_request: ov.InferRequest

    def __init__(self, chunk: int) -> None:
        self.chunk = chunk
        self.held: States = {}  # inputs that no role fills

    def step_size(self, n_remaining: int) -> int:
        """How many tokens to run at once."""
        return min(n_remaining, self.chunk)

    def extent_of(self, step: Step) -> Extent:
        """The sizes that a step runs at."""
        return Extent(len(step.span), step.n_past, len(step.outputs))

    @abstractmethod
    def run(self, steps: Mapping[int, Step]) -> Logits:
        """Run a step in each slot, and forget what followed its past. The steps have equal sizes and outputs.

        Returns `[slots, outputs, n_vocab]`. Recurrent states must be those that belong to each past.
        """

    def save_states(self, slot: int) -> States:
        """The recurrent states, which later runs leave as they are."""
        return {}

    def restore_states(self, slot: int, states: States) -> None:  # noqa: B027 (most models have none)
        pass

    def release(self, slot: int) -> None:  # noqa: B027 (a lone sequence keeps its memory)
        """Free what an empty slot holds."""

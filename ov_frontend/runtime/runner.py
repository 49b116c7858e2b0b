"""What a session needs from each way of keeping state."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Tokens: TypeAlias = NDArray[np.int32]
Logits: TypeAlias = NDArray[np.float32]


class Runner(ABC):
    def __init__(self, chunk: int) -> None:
        self._chunk = chunk

    def step_size(self, n_remaining: int) -> int:
        """How many tokens to run at once."""
        return min(n_remaining, self._chunk)

    @abstractmethod
    def run(self, tokens: Tokens, n_past: int, outputs: Tokens) -> Logits:
        """Run tokens on top of the first `n_past` that were run before, and forget any others.

        Returns a row of logits for each index in `outputs`.
        """

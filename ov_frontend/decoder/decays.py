"""The inputs of lightning attention, whose heads each forget at a rate of their own."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .batch import Batch
from .roles import Role


@dataclass(frozen=True)
class Decays(Role):
    """Each head's rate, or minus the rate times a distance within the batch."""

    part: Literal["rates", "from_start", "to_end", "between"]
    n_heads: int
    rank = 4

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        rates, steps = 2.0 ** (-8 * np.arange(1, self.n_heads + 1) / self.n_heads), np.arange(len(batch.span))[:, None]
        match self.part:
            case "rates":
                values = rates[None, None]
            case "from_start":
                values = (-rates * (steps + 1))[:, :, None]
            case "to_end":
                values = (-rates * steps[::-1])[:, :, None]
            case "between":
                values = np.where(steps >= steps.T, -rates[:, None, None] * (steps - steps.T), -np.inf)
        return values.astype(np.float32)[None]


@dataclass(frozen=True)
class TokenCount(Role):
    def fill(self, batch: Batch) -> NDArray[np.float32]:
        return np.full((1, 1), len(batch.span), np.float32)

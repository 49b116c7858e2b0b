"""The roles of attention's masks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .batch import Batch
from .roles import Role

MASKED = -32768.0  # stays finite in f16 when a score is added: -inf turns into NaN on an NPU


def as_mask(is_visible: NDArray[np.bool_], visible: float | NDArray[np.int32] = 0) -> NDArray[np.float32]:
    return np.where(is_visible, visible, MASKED).astype(np.float32)[None, None]


@dataclass(frozen=True)
class Mask(Role):
    """Which cache rows each token sees, or without a cache, which tokens of the batch."""

    window: int | None = None  # a token sees that many tokens, itself included
    chunk: int | None = None  # a token sees no further back than the last multiple of this
    is_causal: bool = True
    has_alibi: bool = False  # what is visible holds minus its distance, which attention scales by head
    is_uniform: bool = False  # every token has the row of the batch's first, as in a draft block
    has_cache: bool = True
    rank = 4

    @property
    def name(self) -> str:
        sizes = [f"{label}_{size}" for label, size in (("window", self.window), ("chunk", self.chunk)) if size]
        flags = {
            "both_ways": not self.is_causal,
            "alibi": self.has_alibi,
            "uniform": self.is_uniform,
            "no_cache": not self.has_cache,
        }
        return "_".join(["mask", *sizes, *(label for label, is_set in flags.items() if is_set)])

    @property
    def is_plain(self) -> bool:
        return self == Mask(self.window)

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        own = (np.full_like(batch.positions, batch.positions[0]) if self.is_uniform else batch.positions)[:, None]
        earliest = np.maximum(own - self.window + 1, 0) if self.window else np.zeros_like(own)
        if self.chunk:
            earliest = np.maximum(earliest, own - own % self.chunk)
        latest = own if self.is_causal else batch.last_position
        seen = batch.kv_positions if self.has_cache else batch.positions
        is_visible = np.broadcast_to((earliest <= seen) & (seen <= latest), (len(own), len(seen)))
        return as_mask(is_visible, -np.abs(own - seen) if self.has_alibi else 0)


@dataclass(frozen=True)
class CrossMask(Role):
    """Every token sees the first `n_filled` of an encoder's rows."""

    n_rows: int
    n_filled: int
    rank = 4

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        return as_mask(np.tile(np.arange(self.n_rows) < self.n_filled, (len(batch.span), 1)))


@dataclass(frozen=True)
class MaskRows(Role):
    """The cache row that each column of a mask stands for. A lone sequence has them all, in order."""

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return np.arange(len(batch.kv_positions), dtype=np.int32)[None]


@dataclass(frozen=True)
class Distances(Role):
    """How far back each cache row lies, as an index into biases. `limit` stands for farther, and for unseen."""

    limit: int
    rank = 3

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        distances = batch.positions[:, None] - batch.kv_positions
        is_near = (batch.kv_positions >= 0) & (distances >= 0) & (distances < self.limit)
        return np.where(is_near, distances, self.limit).astype(np.int32)[None]

"""The inputs of graphs that address their caches by cell: those that pool, compress or select blocks of tokens.

Such a graph has caches of a fixed size, in which a token's cell is its position. It takes no padding.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .batch import Batch, Indices
from .masks import as_mask
from .roles import Role

PINNED = 16000.0  # above any score, and safe in f16


def _n_complete(positions: NDArray[np.int32] | int, ratio: int) -> NDArray[np.int32]:
    return (np.asarray(positions, np.int32) + 1) // ratio


def _completed(batch: Batch, ratio: int) -> Indices:
    """The first position of each block whose last token is in the batch."""
    return batch.positions[np.flatnonzero((batch.positions + 1) % ratio == 0)] - np.int32(ratio - 1)


@dataclass(frozen=True)
class BlockMask(Role):
    """A token sees each block of `ratio` tokens that is complete."""

    n_blocks: int
    ratio: int
    window: int | None = None
    rank = 4

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        age = _n_complete(batch.positions, self.ratio)[:, None] - np.arange(self.n_blocks)
        return as_mask((age > 0) & (age <= (self.window or self.n_blocks)))


@dataclass(frozen=True)
class NewestGroups(Role):
    """A bias that makes a selection take the last `count` groups of complete blocks."""

    n_groups: int
    ratio: int
    group: int
    count: int
    rank = 3

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        age = (_n_complete(batch.positions, self.ratio)[:, None] - 1) // self.group - np.arange(self.n_groups)
        return (PINNED * ((age >= 0) & (age < self.count))).astype(np.float32)[None]


@dataclass(frozen=True)
class CellBlocks(Role):
    """The block of each cell that is filled."""

    n_cells: int
    ratio: int

    def fill(self, batch: Batch) -> Indices:
        cells = np.arange(self.n_cells, dtype=np.int32)
        return (cells // self.ratio * (cells <= batch.last_position))[None]


@dataclass(frozen=True)
class TransposedCells(Role):
    """Where each element of each token goes, in a cache that has a row for each element."""

    width: int
    n_cells: int

    def fill(self, batch: Batch) -> Indices:
        return (batch.positions[:, None] + self.n_cells * np.arange(self.width, dtype=np.int32)).reshape(1, -1)


@dataclass(frozen=True)
class Pools(Role):
    """Keys are pooled in blocks, and a pool's key is kept in the cell of its last token. `n_cells` means none."""

    part: Literal["keys", "members", "tails"]
    ratio: int
    n_pools: int
    n_cells: int

    @property
    def rank(self) -> int:  # type: ignore[override]
        return 2 if self.part == "keys" else 3

    def fill(self, batch: Batch) -> Indices:
        members = np.arange(self.n_pools * self.ratio).reshape(-1, self.ratio)
        is_complete = members[:, -1:] <= batch.last_position
        back, own = np.arange(self.ratio - 1), batch.positions[:, None]
        match self.part:
            case "keys":
                cells = np.where(is_complete[:, 0], members[:, -1], batch.positions[0])
            case "members":
                cells = np.where(is_complete, members, self.n_cells)
            case "tails":  # the tokens after a token's last pool
                cells = np.where(back < (own + 1) % self.ratio, own - back, self.n_cells)
        return cells.astype(np.int32)[None]


@dataclass(frozen=True)
class NewPools(Role):
    """The pools that a batch completes. Spare entries write to cells that hold no pool's key."""

    part: Literal["keys", "members", "member_rows", "planes"]
    ratio: int
    count: int | None  # None: enough for the batch

    @property
    def rank(self) -> int:  # type: ignore[override]
        return 3 if self.part == "member_rows" else 2

    def fill(self, batch: Batch) -> Indices:
        starts, ratio = _completed(batch, self.ratio), self.ratio
        n_spare = (self.count or -(-len(batch.span) // ratio)) - len(starts)
        free = (cell for cell in range(2**31) if (cell + 1) % ratio or cell > batch.last_position)
        spare = np.fromiter(islice(free, n_spare), np.int32)
        members = np.vstack([starts[:, None] + np.arange(ratio), np.repeat(spare[:, None], ratio, 1)])
        match self.part:
            case "keys":
                cells = members[:, -1]
            case "planes":
                cells = np.tile(np.pad(starts, (0, n_spare)), 4)
            case _:
                cells = members if self.part == "member_rows" else members.reshape(-1)
        return cells.astype(np.int32)[None]


@dataclass(frozen=True)
class Compression(Role):
    """Each block of tokens becomes a row of a cache. A ring keeps the tokens whose block is still open.

    The graph reads from the ring, then the batch, then a blank row. Spare blocks write to the cache's last row.
    """

    part: Literal["phases", "reads", "overlapping_reads", "rows", "positions", "ring_sources", "ring_rows"]
    ratio: int
    count: int | None = None  # of blocks, or of rows for the ring. None: enough for the batch
    n_rows: int = 0  # of the ring, or for "rows" of the cache

    def fill(self, batch: Batch) -> Indices:
        starts, ratio = _completed(batch, self.ratio), self.ratio
        n_spare = (self.count or -(-len(batch.span) // ratio)) - len(starts)
        match self.part:
            case "phases":
                values = batch.positions % ratio
            case "rows":
                values = np.pad(starts // ratio, (0, n_spare), constant_values=self.n_rows - 1)
            case "positions":
                values = np.pad(starts, (0, n_spare))
            case "ring_sources" | "ring_rows":
                kept = batch.positions[-self.n_rows :]
                kept = np.resize(kept[np.argsort(kept % self.n_rows)], self.count or len(batch.span))
                values = kept % self.n_rows if self.part == "ring_rows" else kept - batch.positions[0]
            case _:
                shifts = (-ratio, 0) if self.part == "overlapping_reads" else (0,)
                values = np.concatenate([self._reads(batch, starts + shift, n_spare) for shift in shifts])
        return values.astype(np.int32)[None]

    def _reads(self, batch: Batch, starts: Indices, n_spare: int) -> Indices:
        first, positions = batch.positions[0], (starts[:, None] + np.arange(self.ratio)).reshape(-1)
        rows = np.where(positions < first, positions % self.n_rows, self.n_rows + positions - first)
        rows[positions < 0] = self.n_rows + len(batch.span)
        return np.pad(rows, (0, n_spare * self.ratio), constant_values=self.n_rows)

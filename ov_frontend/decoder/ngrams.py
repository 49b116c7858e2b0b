"""The input of models that look up a hash of each token and those before it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .batch import Batch, Indices
from .roles import Role


@dataclass(frozen=True)
class NgramRows(Role):
    """For each n from 2 on, several heads reduce the n-gram's hash to a row of their own part of a table."""

    multipliers: tuple[int, ...]  # one for each token of the longest n-gram
    head_sizes: tuple[int, ...]
    head_offsets: tuple[int, ...]
    blank: int  # stands for what an n-gram cannot reach
    boundary: int  # an earlier id that it does not reach across; negative ids are boundaries too
    ids: tuple[int, ...] = field(default=(), repr=False)  # of each token, if they are not the tokens' own

    @property
    def name(self) -> str:
        return f"ngram_rows_{self.head_offsets[0]}_{self.multipliers[0]}"

    @cached_property
    def _ids(self) -> Indices:
        return np.array([*self.ids, -1], np.int32)

    def fill(self, batch: Batch) -> Indices:
        n_back, first = len(self.multipliers) - 1, int(batch.positions[0])
        earlier = [-1] * n_back + list(batch.earlier[max(0, first - n_back) : first])
        tokens = np.array([*earlier[-n_back:], *batch.span.tokens])
        ids = self._ids[np.minimum(tokens, len(self.ids))] if self.ids else tokens
        grams = np.lib.stride_tricks.sliding_window_view(ids, n_back + 1)[:, ::-1]
        is_cut = np.logical_or.accumulate((grams < 0) | ((grams == self.boundary) & (np.arange(n_back + 1) > 0)), 1)
        products = np.where(is_cut, self.blank, grams).astype(np.uint64) * np.array(self.multipliers, np.uint64)
        hashes = np.repeat(np.bitwise_xor.accumulate(products, 1)[:, 1:], len(self.head_sizes) // n_back, 1)
        rows = (hashes % np.array(self.head_sizes, np.uint64)).astype(np.int64) + self.head_offsets
        return np.array(rows, np.int32).reshape(1, -1)

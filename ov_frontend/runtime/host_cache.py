"""The KV caches of stateless and static models, which are kept here and fed in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.decoder import KvCache
from ov_frontend.lowering.state import past_name, present_name
from ov_translators.toolkit import ov

type Rows = dict[KvCache, NDArray[Any]]


class HostCache:
    """The slots that ran last live in that graph's inputs. They are parked when another graph or slot runs."""

    def __init__(self, caches: Sequence[KvCache]) -> None:
        self._caches = caches
        self._home: tuple[ov.InferRequest, tuple[int, ...], int] | None = None  # with its slots and rows
        self._inputs: Rows = {}
        self._lengths: dict[int, int] = {}  # of the slots in the inputs
        self._parked: dict[int, Rows] = {}

    def feed(self, request: ov.InferRequest, n_rows: int, n_past: Mapping[int, int]) -> None:
        """Put the first `n_past` rows of each slot into a request's inputs."""
        home = request, tuple(n_past), n_rows
        if home != self._home:
            self._park()
            self._move_in(request, n_rows, n_past)
            self._home = home
        for index, (slot, length) in enumerate(n_past.items()):
            if length < self._lengths[slot]:
                for rows in self._inputs.values():
                    rows[index, :, length : self._lengths[slot]] = 0  # a mask does not hide NaN
        self._lengths = dict(n_past)

    def append(self, request: ov.InferRequest, n_tokens: int) -> None:
        """Keep the rows that a run made, but not those of its padding."""
        assert self._home
        new = {cache: request.get_tensor(present_name(cache)).data[:, :, :n_tokens] for cache in self._caches}
        if max(self._lengths.values()) + n_tokens > self._home[2]:
            self._park(new)
            return
        for index, (slot, length) in enumerate(self._lengths.items()):
            for cache, rows in self._inputs.items():
                rows[index, :, length : length + n_tokens] = new[cache][index]
            self._lengths[slot] += n_tokens

    def release(self, slot: int) -> None:
        self._parked.pop(slot, None)

    def _park(self, new: Rows | None = None) -> None:
        for index, (slot, length) in enumerate(self._lengths.items()):
            self._parked[slot] = {
                cache: np.concatenate([rows[index, :, :length], *([new[cache][index]] if new else [])], axis=1)
                for cache, rows in self._inputs.items()
            }
        self._home, self._inputs, self._lengths = None, {}, {}

    def _move_in(self, request: ov.InferRequest, n_rows: int, n_past: Mapping[int, int]) -> None:
        parked = [self._parked.pop(slot, {}) for slot in n_past]
        for cache in self._caches:
            tensor = request.get_tensor(past_name(cache))
            tensor.shape = ov.Shape([len(n_past), cache.n_heads, n_rows, cache.head_size])
            rows = self._inputs[cache] = tensor.data
            for index, length in enumerate(n_past.values()):
                rows[index, :, :length] = parked[index].pop(cache)[:, :length] if length else 0
                rows[index, :, length:] = 0
        self._lengths = dict(n_past)

"""Stateless and static models, whose state is kept here and fed in."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.decoder import KvCache
from ov_frontend.decoder.roles import Batch, Extent
from ov_frontend.devices.compiler import Compiled
from ov_frontend.lowering.interface import DYNAMIC_GRAPH, Interface, Mode
from ov_frontend.lowering.ports import LOGITS
from ov_frontend.lowering.state import cache_shape, past_name, present_name, state_names
from ov_translators.toolkit import ov

from .runner import Logits, Runner, Tokens

_GROWTH = 64  # rows by which a stateless model's cache grows


class HostCacheRunner(Runner):
    """The cache lives in the inputs of the graph that ran last, and moves when another graph takes over."""

    def __init__(self, compile_graph: Callable[[str], Compiled], interface: Interface, chunk: int) -> None:
        super().__init__(interface.static_chunk or chunk)
        self._compile, self._interface = compile_graph, interface
        self._requests: dict[str, ov.InferRequest] = {}
        self._home: tuple[str, int] | None = None  # the graph that holds the cache, and its rows
        self._past: dict[KvCache, NDArray[Any]] = {}
        self._new_rows: dict[KvCache, NDArray[Any]] = {}
        self._n_before_new_rows = 0
        self._states: dict[str, NDArray[Any]] = {}

    def run(self, tokens: Tokens, n_past: int, outputs: Tokens) -> Logits:
        name, extent = self._choose(len(tokens), n_past, len(outputs))
        if name not in self._requests:
            self._requests[name] = self._compile(name).model.create_infer_request()
        request = self._requests[name]
        self._settle_cache(name, extent.n_past, n_past)

        batch = Batch.padded(tokens, n_past, outputs, extent)
        inputs = {role.name: role.fill(batch) for role in self._interface.roles}
        states = [state_names(index) for index in range(self._interface.n_states)]
        for past, _ in states:
            inputs[past] = self._states[past] if n_past else np.zeros_like(request.get_tensor(past).data)
        self._compile(name).infer(request, inputs)

        self._states = {past: request.get_tensor(present).data.copy() for past, present in states}
        self._new_rows = {cache: request.get_tensor(present_name(cache)).data for cache in self._interface.caches}
        self._n_before_new_rows = n_past
        logits = request.get_tensor(LOGITS).data
        return np.array(logits.reshape(-1, logits.shape[-1])[: len(outputs)])

    def _choose(self, n_tokens: int, n_past: int, n_outputs: int) -> tuple[str, Extent]:
        if self._interface.mode is not Mode.STATIC:
            return DYNAMIC_GRAPH, Extent(n_tokens, (n_past // _GROWTH + 1) * _GROWTH, n_outputs)
        fitting = [
            (name, extent)
            for name, extent in self._interface.graphs.items()
            if extent and extent.n_tokens >= n_tokens and extent.n_past >= n_past and extent.n_outputs >= n_outputs
        ]
        return min(fitting, key=lambda graph: (graph[1].n_tokens, graph[1].n_outputs, graph[1].n_past))

    def _settle_cache(self, name: str, n_rows: int, n_past: int) -> None:
        """Put the first `n_past` rows into a graph's inputs. The last run's padding stays behind."""
        n_old = min(n_past, self._n_before_new_rows)
        for cache in self._interface.caches:
            new_rows = self._new_rows[cache][:, :, : n_past - n_old] if n_past > n_old else 0
            if self._home != (name, n_rows):
                old_rows = self._past[cache][:, :, :n_old].copy() if n_old else 0
                tensor = self._requests[name].get_tensor(past_name(cache))
                tensor.shape = ov.Shape(cache_shape(cache, n_rows))
                self._past[cache] = tensor.data
                self._past[cache][:, :, :n_old] = old_rows
            if self._home != (name, n_rows) or n_past == 0:
                self._past[cache][:, :, n_past:] = 0  # a mask does not hide NaN
            self._past[cache][:, :, n_old:n_past] = new_rows
        self._home = name, n_rows

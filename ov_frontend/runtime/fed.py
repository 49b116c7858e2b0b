"""Stateless and static models, which are fed their state."""

from collections.abc import Callable, Mapping

import numpy as np

from ov_frontend.decoder.batch import Batch, Extent, Step
from ov_frontend.devices.compiler import Compiled
from ov_frontend.lowering.interface import DYNAMIC_GRAPH, Interface, Mode
from ov_frontend.lowering.ports import LOGITS
from ov_frontend.lowering.serving import Inputs
from ov_frontend.lowering.state import state_names
from ov_translators.toolkit import ov

from .host_cache import HostCache
from .runner import Logits, Runner, States

_GROWTH = 64  # rows by which a stateless model's cache grows


class FedRunner(Runner):
    has_slots = True

    def __init__(self, compile_graph: Callable[[str], Compiled], interface: Interface, chunk: int) -> None:
        super().__init__(interface.static_chunk or chunk)
        self.is_batched = interface.is_batched
        self._compile, self._interface = compile_graph, interface
        self._cache = HostCache(interface.caches)
        self._state_names = [state_names(index) for index in range(interface.n_states)]
        self._states: dict[int, States] = {}

    def step_size(self, n_remaining: int) -> int:
        if self._interface.mode is not Mode.STATIC or self._interface.takes_padding:
            return super().step_size(n_remaining)
        return max(e.n_tokens for e in self._interface.graphs.values() if e and e.n_tokens <= n_remaining)

    def run(self, steps: Mapping[int, Step]) -> Logits:
        longest = max(steps.values(), key=lambda step: step.n_past)
        name, extent = self._choose(longest)
        request = self.last_request = self._compile(name).request
        self._cache.feed(request, extent.n_past, {slot: step.n_past for slot, step in steps.items()})
        self._compile(name).infer(self._fill(steps, extent) | self._recall(steps, request))

        self._cache.append(request, len(longest.span))
        presents = {past: request.get_tensor(present).data for past, present in self._state_names}
        for index, slot in enumerate(steps):
            self._states[slot] = {past: np.array_split(x, len(steps))[index].copy() for past, x in presents.items()}
        logits = request.get_tensor(LOGITS).data
        return np.array(logits.reshape(len(steps), -1, logits.shape[-1])[:, : len(longest.outputs)])

    def extent_of(self, step: Step) -> Extent:
        return self._choose(step)[1]

    def save_states(self, slot: int) -> States:
        return self._states[slot]

    def restore_states(self, slot: int, states: States) -> None:
        self._states[slot] = states

    def release(self, slot: int) -> None:
        self._cache.release(slot)
        self._states.pop(slot, None)

    def _choose(self, step: Step) -> tuple[str, Extent]:
        n_tokens, n_outputs = len(step.span), len(step.outputs)
        if self._interface.mode is not Mode.STATIC:
            return DYNAMIC_GRAPH, Extent(n_tokens, (step.n_past // _GROWTH + 1) * _GROWTH, n_outputs)
        n_past = max(step.n_past, int(step.span.planes.max()))  # a graph's table of rotations ends with its window
        fitting = [
            (name, extent)
            for name, extent in self._interface.graphs.items()
            if extent and extent.n_tokens >= n_tokens and extent.n_past >= n_past and extent.n_outputs >= n_outputs
        ]
        return min(fitting, key=lambda graph: (graph[1].n_tokens, graph[1].n_outputs, graph[1].n_past))

    def _fill(self, steps: Mapping[int, Step], extent: Extent) -> Inputs:
        batches = [Batch.of(step, extent) for step in steps.values()]
        return {
            role.name: np.concatenate([role.fill(batch) for batch in batches[: None if role.is_per_sequence else 1]])
            for role in self._interface.roles
            if role.name not in self.held
        } | dict(self.held)

    def _recall(self, steps: Mapping[int, Step], request: ov.InferRequest) -> Inputs:
        inputs = {}
        for past, _ in self._state_names:
            shape = request.get_compiled_model().input(past).partial_shape.get_min_shape()
            zeros = np.zeros([max(size, 1) for size in shape], np.float32)
            rows = [self._states[slot][past] if step.n_past else zeros for slot, step in steps.items()]
            inputs[past] = np.concatenate(rows) if len(rows) > 1 else rows[0]
        return inputs

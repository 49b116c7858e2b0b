"""A stateful model that keeps its state in variables."""

from collections.abc import Mapping

import numpy as np

from ov_frontend.decoder.batch import Batch, Step
from ov_frontend.devices.compiler import Compiled
from ov_frontend.lowering.interface import Interface
from ov_frontend.lowering.ports import LOGITS
from ov_frontend.lowering.serving import Inputs, serving_inputs
from ov_frontend.lowering.state import state_names
from ov_translators.toolkit import ov

from .runner import Logits, Runner, States


class VariableRunner(Runner):
    rewinds_freely = False  # it copies the caches

    def __init__(self, compiled: Compiled, interface: Interface, chunk: int, awkward: range) -> None:
        super().__init__(chunk)
        self._compiled, self._awkward = compiled, awkward
        self._request = self.last_request = compiled.request
        self._input_names = [port.any_name for port in compiled.model.inputs]
        self._roles = {role.name: role for role in interface.roles}
        recurrent = {"".join(state_names(index)) for index in range(interface.n_states)}
        variables = self._request.query_state()
        self._caches = [variable for variable in variables if variable.name not in recurrent]
        self._states = [variable for variable in variables if variable.name in recurrent]
        self._n_stored = 0

    def step_size(self, n_remaining: int) -> int:
        size = super().step_size(n_remaining)
        return self._awkward.start - 1 if size in self._awkward else size

    def run(self, steps: Mapping[int, Step]) -> Logits:
        (step,) = steps.values()
        if step.n_past == 0:
            self._request.reset_state()
        elif step.n_past < self._n_stored:
            for variable in self._caches:
                variable.state = ov.Tensor(np.ascontiguousarray(variable.state.data[:, :, : step.n_past]))
        self._n_stored = step.n_past + len(step.span)
        inputs = {**self._standard_inputs(step), **self.held}
        if unusual := [name for name in self._input_names if name not in inputs]:
            batch = Batch.of(step)
            inputs |= {name: self._roles[name].fill(batch) for name in unusual}
        self._compiled.infer({name: inputs[name] for name in self._input_names})
        return np.array(self._request.get_tensor(LOGITS).data).reshape(1, len(step.outputs), -1)

    def save_states(self, slot: int) -> States:
        return {variable.name: variable.state.data.copy() for variable in self._states}

    def restore_states(self, slot: int, states: States) -> None:
        for variable in self._states:
            variable.state = ov.Tensor(states[variable.name])

    def _standard_inputs(self, step: Step) -> Inputs:
        return serving_inputs(step)

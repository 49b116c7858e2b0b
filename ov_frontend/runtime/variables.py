"""A stateful model that keeps its state in variables."""

import numpy as np

from ov_frontend.decoder.roles import OutputIds
from ov_frontend.devices.compiler import Compiled
from ov_frontend.lowering.ports import LOGITS
from ov_frontend.lowering.serving import select_outputs, serving_inputs
from ov_translators.toolkit import ov

from .runner import Logits, Runner, Tokens


def make_selective(model: ov.Model) -> None:
    select_outputs(model, token_axis=1)


class VariableRunner(Runner):
    def __init__(self, compiled: Compiled, chunk: int) -> None:
        super().__init__(chunk)
        self._compiled = compiled
        self._request = compiled.model.create_infer_request()
        self._input_names = [port.any_name for port in compiled.model.inputs]
        self._n_stored = 0

    def run(self, tokens: Tokens, n_past: int, outputs: Tokens) -> Logits:
        if n_past == 0:
            self._request.reset_state()
        elif n_past < self._n_stored:
            for variable in self._request.query_state():
                variable.state = ov.Tensor(np.ascontiguousarray(variable.state.data[:, :, :n_past]))
        self._n_stored = n_past + len(tokens)
        inputs = serving_inputs(tokens, n_past) | {OutputIds.name: outputs}
        self._compiled.infer(self._request, {name: inputs[name] for name in self._input_names})
        return np.array(self._request.get_tensor(LOGITS).data).reshape(len(outputs), -1)

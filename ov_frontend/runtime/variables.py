"""A stateful model that keeps its state in variables."""

import numpy as np

from ov_frontend.decoder.roles import OutputIds, Positions, TokenIds
from ov_frontend.devices.compiler import Compiled, Inputs
from ov_frontend.lowering.ports import LOGITS
from ov_frontend.lowering.serving import UNPADDED_INPUT, select_outputs
from ov_frontend.lowering.state import BEAM_INPUT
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
        inputs: Inputs = {
            TokenIds.name: tokens[None].astype(np.int64),
            Positions.name: np.arange(n_past, self._n_stored, dtype=np.int64)[None],
            OutputIds.name: outputs,
            UNPADDED_INPUT: np.ones((1, self._n_stored), np.int64),
            BEAM_INPUT: np.zeros(1, np.int32),
        }
        self._compiled.infer(self._request, {name: inputs[name] for name in self._input_names})
        return np.array(self._request.get_tensor(LOGITS).data).reshape(len(outputs), -1)

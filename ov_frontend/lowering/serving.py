"""The inputs of a stateful model, which are those that OpenVINO GenAI and Model Server feed."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import N_KV, N_OUTPUTS, N_TOKENS, Tensor
from ov_frontend.decoder.batch import Step
from ov_frontend.decoder.masks import MASKED, Mask
from ov_frontend.decoder.roles import OutputIds, PositionPlanes, Positions, Role, StateCopy, TokenIds
from ov_translators.toolkit import Value, opset, ov
from ov_translators.values import as_value, floats, integers

from .ports import Ports
from .shapes import Shapes
from .state import BEAM_INPUT

Inputs = dict[str, NDArray[Any]]

UNPADDED_INPUT = "attention_mask"


def serving_inputs(step: Step) -> Inputs:
    """For one sequence."""
    return {
        TokenIds.name: step.span.tokens[None].astype(np.int64),
        Positions.name: step.span.planes[:1].astype(np.int64),
        OutputIds.name: step.outputs,
        UNPADDED_INPUT: np.ones((1, step.n_past + len(step.span)), np.int64),
        BEAM_INPUT: np.zeros(1, np.int32),
    }


class ServingPorts(Ports):
    """Derives what it can from the standard inputs, for a batch of any size. Other roles get their own."""

    def __init__(self, shapes: Shapes, is_batched: bool = True, is_text_only: bool = True) -> None:
        super().__init__(shapes, is_batched)
        self._is_text_only = is_text_only

    def feed(self, role: Role, leaf: Tensor) -> Value:
        derived = self.derive(role)
        return super().feed(role, leaf) if derived is None else derived

    def derive(self, role: Role) -> Value | None:
        match role:
            case TokenIds() | Positions():
                return as_value(opset.convert(self.input(role.name, ov.Type.i64, (1, N_TOKENS)), ov.Type.i32))
            case PositionPlanes() if self._is_text_only:
                positions = self.derive(Positions())
                return as_value(opset.concat([positions] * 3 + [opset.subtract(positions, positions)], 1))
            case OutputIds():
                ids = as_value(opset.range(integers(0), self._length(self._tokens), integers(1), ov.Type.i32))
                ids.set_names({role.name})  # for `select_outputs`
                self.shapes.observe(ids, (N_OUTPUTS,))
                return ids
            case StateCopy(first, count):
                return as_value(opset.constant(np.arange(first, first + count, dtype=np.int32)))
            case Mask(window) if role.is_plain:
                return as_value(self._mask(window))
        return None

    @cached_property
    def _tokens(self) -> Value:
        return self.input(TokenIds.name, ov.Type.i64, (1, N_TOKENS))

    @staticmethod
    def _length(rows: Value) -> Value:
        return opset.gather(opset.shape_of(rows), integers(1), integers(0))

    def _mask(self, window: int | None) -> Value:
        """Causality comes from the cache's slots, because padded batches repeat positions."""
        unpadded = self.input(UNPADDED_INPUT, ov.Type.i64, (1, N_KV))
        n_kv = self._length(unpadded)
        n_past = opset.subtract(n_kv, self._length(self._tokens))
        keys = opset.range(integers(0), n_kv, integers(1), ov.Type.i64)
        queries = opset.unsqueeze(opset.range(n_past, n_kv, integers(1), ov.Type.i64), integers(1))
        causal = opset.less_equal(keys, queries)
        real = opset.convert(opset.unsqueeze(unpadded, integers([1, 2])), ov.Type.boolean)
        if window is None:
            return opset.select(opset.logical_and(causal, real), floats(0), floats(MASKED))
        # PagedAttention drops the mask, and reads the window from this chain of ops, idle links and all.
        always = opset.constant(True)
        recent = opset.greater(keys, opset.add(queries, integers(-window)))
        visible = opset.bitwise_and(opset.bitwise_and(always, recent), causal)
        visible = opset.bitwise_and(opset.bitwise_and(always, visible), real)
        return opset.select(opset.broadcast(visible, opset.shape_of(visible)), floats(0), floats(MASKED))


def select_outputs(model: ov.Model) -> None:
    """Give a stateful model an input that picks the tokens whose logits it computes."""
    ids = opset.parameter([-1], ov.Type.i32, name=OutputIds.name)
    values = (node.output(0) for node in model.get_ops() if node.get_type_name() == "Range")
    next(value for value in values if OutputIds.name in value.get_names()).replace(ids.output(0))
    ids.output(0).set_names({OutputIds.name})
    model.add_parameters([ids])
    model.validate_nodes_and_infer_types()

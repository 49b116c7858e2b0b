"""Who keeps the state between evaluations: the OpenVINO model, or its caller."""

from abc import ABC, abstractmethod

from ov_frontend.cgraph import Size
from ov_frontend.decoder import KvCache
from ov_translators.toolkit import Value, opset, ov
from ov_translators.values import as_value, converted, floats, integers, size, vector

from .ports import Ports
from .shapes import Shape

ROW_AXIS = 2  # of a cache, which is [batch, heads, rows, head size]
BEAM_INPUT = "beam_idx"


def cache_shape(cache: KvCache, n_rows: Size) -> Shape:
    return 1, cache.n_heads, n_rows, cache.head_size


def past_name(cache: KvCache) -> str:
    return f"past_key_values.{cache.layer}.{cache.kind}"


def present_name(cache: KvCache) -> str:
    return f"present.{cache.layer}.{cache.kind}"


def state_names(index: int) -> tuple[str, str]:
    """Of a recurrent state's input and output."""
    return f"past_state.{index}", f"present_state.{index}"


class StateOwner(ABC):
    def __init__(self, ports: Ports) -> None:
        self._ports = ports

    @abstractmethod
    def append(self, cache: KvCache, rows: Value, n_past: Size) -> Value:
        """Store a batch's rows in a cache, and return the past rows followed by them."""

    @abstractmethod
    def recall(self, index: int, shape: Shape) -> Value:
        """A recurrent state as the last evaluation left it."""

    @abstractmethod
    def replace(self, index: int, value: Value) -> None:
        """Leave a recurrent state for the next evaluation."""


class ModelState(StateOwner):
    """Variables, in the one form that the CPU and GPU plugins fuse with attention, if the graph allows that."""

    def __init__(self, ports: Ports, is_fused: bool = True) -> None:
        super().__init__(ports)
        self._is_fused = is_fused
        self._recurrent: dict[int, ov.op.util.Variable] = {}

    @property
    def _beams(self) -> Value:
        return self._ports.input(BEAM_INPUT, ov.Type.i32, (1,))

    def append(self, cache: KvCache, rows: Value, n_past: Size) -> Value:
        beams, shape = self._beams, ov.PartialShape([-1 if self._is_fused else 1, cache.n_heads, -1, cache.head_size])
        variable = _variable(past_name(cache) + present_name(cache), shape)
        if self._is_fused:
            no_rows = opset.broadcast(floats(0), vector([size(beams, 0), cache.n_heads, 0, cache.head_size]))
            past = opset.gather(opset.read_value(no_rows, variable), beams, integers(0))
        else:  # the CPU plugin does not reliably reset such a variable to a first value, so it is for one sequence
            past = opset.read_value(variable)
        present = opset.concat([past, rows], ROW_AXIS)
        self._ports.sinks.append(opset.assign(present, variable))
        return present

    def recall(self, index: int, shape: Shape) -> Value:
        # For one sequence only, because GenAI's padding of a batch would reach the state. That the first
        # value depends on the beams also keeps GenAI from paging the model, which would lose the state.
        zeros = opset.broadcast(floats(0), vector([size(self._beams, 0), *self._ports.shapes.sizes(shape)]))
        first = opset.reshape(zeros, self._ports.shapes.vector(shape), special_zero=False)
        self._recurrent[index] = _variable("".join(state_names(index)), ov.PartialShape(shape))
        return as_value(opset.read_value(first, self._recurrent[index]))

    def replace(self, index: int, value: Value) -> None:
        node = opset.convert(value, ov.Type.f32)  # Assign takes a node, not one of its outputs
        self._ports.sinks.append(opset.assign(node, self._recurrent[index]))


class CallerState(StateOwner):
    """Inputs and outputs. Only a batch's own rows leave the model."""

    def __init__(self, ports: Ports, cache_type: ov.Type) -> None:
        super().__init__(ports)
        self._cache_type = cache_type

    def append(self, cache: KvCache, rows: Value, n_past: Size) -> Value:
        past = self._ports.input(past_name(cache), self._cache_type, cache_shape(cache, n_past))
        self._ports.output(present_name(cache), converted(rows, self._cache_type))
        return opset.concat([converted(past, ov.Type.f32), rows], ROW_AXIS)

    def recall(self, index: int, shape: Shape) -> Value:
        return self._ports.input(state_names(index)[0], ov.Type.f32, shape)

    def replace(self, index: int, value: Value) -> None:
        self._ports.output(state_names(index)[1], value)


def _variable(name: str, shape: ov.PartialShape) -> ov.op.util.Variable:
    info = ov.op.util.VariableInfo()
    info.variable_id, info.data_type, info.data_shape = name, ov.Type.f32, shape
    return ov.op.util.Variable(info)

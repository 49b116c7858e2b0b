"""The inputs and outputs of a model under construction."""

from ov_frontend.cgraph import Tensor
from ov_frontend.decoder.roles import Role
from ov_translators.toolkit import Value, opset, ov
from ov_translators.values import as_value

from .shapes import Shape, Shapes
from .views import View

LOGITS = "logits"


def tap_name(index: int) -> str:
    return f"node.{index}"


def element_type(tensor: Tensor) -> ov.Type:
    """Graphs compute in f32 and index in i32, whatever ggml stores."""
    return ov.Type.i32 if tensor.is_integer else ov.Type.f32


class Ports:
    """Gives each role an input of its own, which the caller fills."""

    def __init__(self, shapes: Shapes, is_batched: bool = False) -> None:
        self.shapes, self._is_batched = shapes, is_batched
        self.sinks: list[ov.Node] = []
        self._inputs: dict[str, ov.Node] = {}
        self._outputs: dict[str, ov.Node] = {}

    def partial_shape(self, shape: Shape) -> ov.PartialShape:
        """Of a value that each sequence has its own of."""
        partial = self.shapes.partial(shape)
        return ov.PartialShape([-1, *list(partial)[1:]]) if self._is_batched and shape[0] == 1 else partial

    def feed(self, role: Role, leaf: Tensor) -> Value:
        return self.input(role.name, element_type(leaf), View.of(leaf, role.rank).shape, role.is_per_sequence)

    def input(self, name: str, type: ov.Type, shape: Shape, is_per_sequence: bool = True) -> Value:
        if name not in self._inputs:
            partial = self.partial_shape(shape) if is_per_sequence else self.shapes.partial(shape)
            self._inputs[name] = opset.parameter(partial, type, name=name)
            self._inputs[name].output(0).set_names({name})
            self.shapes.observe(self._inputs[name].output(0), shape)
        return self._inputs[name].output(0)

    def output(self, name: str, value: Value) -> None:
        self._outputs[name] = opset.result(as_value(value), name=name)
        self._outputs[name].output(0).set_names({name})

    def tap(self, index: int, value: Value) -> None:
        """Negated, because a value that is another port too would lose one of its names."""
        self.output(tap_name(index), opset.negative(value))

    def model(self) -> ov.Model:
        results = [self._outputs[name] for name in sorted(self._outputs, key=lambda name: name != LOGITS)]
        return ov.Model(results, self.sinks, list(self._inputs.values()), "ggml")

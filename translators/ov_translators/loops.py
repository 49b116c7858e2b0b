"""A recurrence over tokens as an OpenVINO Loop."""

from collections.abc import Callable, Sequence

from .toolkit import Value, opset, ov
from .values import as_value, floats, integers, size, vector

# From the state and one token's slice of each sequence: the token's output, and the next state.
Step = Callable[..., tuple[Value, Value]]


def scan(step: Step, sequences: Sequence[Value], state: Value, like: Value) -> tuple[Value, Value]:
    """Sequences and outputs are `[batch, heads, tokens, ...]`. The outputs have the shape of `like`.

    The order of the ports and the buffer for the outputs are those that plugins fuse.
    """
    sequences, state = [as_value(sequence) for sequence in sequences], as_value(state)
    buffer = as_value(opset.broadcast(floats(0), opset.shape_of(like)))
    index = opset.parameter([], ov.Type.i32)
    slices = [_parameter_like(sequence, one_token=True) for sequence in sequences]
    before, so_far = _parameter_like(state), _parameter_like(buffer)
    output, after = step(before, *slices)
    written = opset.scatter_update(so_far, opset.unsqueeze(index, integers(0)), output, integers(2))
    results = [opset.result(value) for value in (opset.constant(True), after, written)]

    n_tokens = opset.convert(opset.squeeze(vector([size(like, 2)]), integers([0])), ov.Type.i32)
    loop = opset.loop(n_tokens, opset.constant(True))
    loop.set_function(ov.Model(results, [index, *slices, before, so_far]))
    loop.set_special_body_ports([0, 0])
    for parameter, sequence in zip(slices, sequences, strict=True):
        loop.set_sliced_input(parameter, sequence, 0, 1, 1, -1, 2)
    loop.set_merged_input(before, state, results[1].output(0))
    loop.set_merged_input(so_far, buffer, results[2].output(0))
    outputs, last_state = (loop.get_iter_value(results[i].output(0), -1) for i in (2, 1))
    loop.validate_and_infer_types()
    return outputs, last_state


def _parameter_like(value: Value, one_token: bool = False) -> ov.Node:
    shape = list(value.get_partial_shape())
    if one_token:
        shape[2] = ov.Dimension(1)
    return opset.parameter(ov.PartialShape(shape), value.get_element_type())

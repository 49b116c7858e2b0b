"""Recurrences, unrolled or as a Loop."""

from collections.abc import Callable, Sequence

from .errors import UnsupportedError
from .toolkit import Value, opset, ov
from .values import as_value, floats, integers, length, piece, scalar, size

# From the state and one slice of each sequence: the slice's output, and the next state.
Step = Callable[..., tuple[Value, Value]]


def scan(step: Step, state: Value, sequences: Sequence[Value], axis: int) -> tuple[Value, Value]:
    """All outputs, joined along `axis`, and the last state. A fixed number of steps is unrolled."""
    if n_steps := length(sequences[0], axis):
        outputs = []
        for slices in zip(*(opset.split(x, integers(axis), n_steps).outputs() for x in sequences), strict=True):
            output, state = step(state, *slices)
            outputs.append(output)
        return opset.concat(outputs, axis), state
    loop, results = _loop(lambda _, *operands: step(*operands), [state], sequences, axis)
    joined = loop.get_concatenated_slices(results[0], 0, 1, 1, -1, axis)
    last_state = loop.get_iter_value(results[1], -1)
    loop.validate_and_infer_types()
    return joined, last_state


def fusable_scan(step: Step, state: Value, sequences: Sequence[Value], like: Value) -> tuple[Value, Value]:
    """Along axis 2, with the buffer for the outputs and the order of ports that plugins fuse into a kernel."""

    def body(index: Value, before: Value, buffer: Value, *slices: Value) -> tuple[Value, Value]:
        output, after = step(before, *slices)
        return after, opset.scatter_update(buffer, opset.unsqueeze(index, integers(0)), output, integers(2))

    loop, results = _loop(body, [state, opset.broadcast(floats(0), opset.shape_of(like))], sequences, axis=2)
    outputs, last_state = (loop.get_iter_value(result, -1) for result in reversed(results))
    loop.validate_and_infer_types()
    return outputs, last_state


def with_snapshots(run: Step, state: Value, sequences: Sequence[Value], count: int) -> tuple[Value, list[Value]]:
    """Run along axis 2, and keep the states after each of the last `count` tokens, the latest first."""
    if count == 1:
        output, state = run(state, *sequences)
        return output, [state]
    if (length(sequences[0], 2) or count) < count:
        raise UnsupportedError("it has fewer tokens than snapshots")
    outputs, states = [], []
    stops = [*range(1 - count, 0), None]
    for start, stop in zip([0, *stops], stops, strict=False):
        output, state = run(state, *(piece(x, start or 0, stop, axis=2) for x in sequences))
        outputs.append(output)
        states.append(state)
    return opset.concat(outputs, 2), states[::-1]


def _loop(body: Step, carried: Sequence[Value], sequences: Sequence[Value], axis: int) -> tuple[ov.Node, list[Value]]:
    """`body` takes the index, the carried values and the slices. Its last results are carried on."""
    index = opset.parameter([], ov.Type.i32)
    slices = [_parameter_like(sequence, axis) for sequence in sequences]
    before = [_parameter_like(value) for value in carried]
    results = [
        opset.result(as_value(x)) for x in (opset.constant(True), *body(*map(as_value, (index, *before, *slices))))
    ]
    loop = opset.loop(opset.convert(scalar(size(sequences[0], axis)), ov.Type.i32), opset.constant(True))
    loop.set_function(ov.Model(results, [index, *slices, *before]))
    loop.set_special_body_ports([0, 0])
    for parameter, sequence in zip(slices, sequences, strict=True):
        loop.set_sliced_input(parameter, as_value(sequence), 0, 1, 1, -1, axis)
    for parameter, first, result in zip(before, carried, results[-len(carried) :], strict=True):
        loop.set_merged_input(parameter, as_value(first), result.output(0))
    return loop, [result.output(0) for result in results[1:]]


def _parameter_like(value: Value, sliced_axis: int | None = None) -> ov.Node:
    shape = [ov.Dimension(1) if axis == sliced_axis else n for axis, n in enumerate(as_value(value).partial_shape)]
    return opset.parameter(ov.PartialShape(shape), value.get_element_type())

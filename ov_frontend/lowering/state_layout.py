"""A recurrent state that is transposed when read and again when written may as well be kept that way."""

from ov_translators.toolkit import Value, ov
from ov_translators.values import as_value, length, rank, required, reshaped, transposed


def keep_transposed(recalled: Value, replacement: Value, only_squares: bool) -> None:
    """Static graphs hand states to each other, and only square heads are sure to be transposed in all of them."""
    after, before = _readers(recalled), replacement.get_node()
    while len(after) == 1 and after[0].get_type_name() == "Reshape":
        after = _readers(after[0].output(0))
    while before.get_type_name() == "Reshape" and len(_readers(before.output(0))) <= 1:
        before = before.input_value(0).get_node()
    if len(after) != 1 or len(_readers(before.output(0))) != 1 or not (_is_swap(after[0]) and _is_swap(before)):
        return
    sizes = _sizes_in_a_sequence(after[0])
    is_square = len(sizes) == 3 and sizes[1] == sizes[2]
    if sizes == _sizes_in_a_sequence(before.input_value(0)) and None not in sizes and (is_square or not only_squares):
        for swap in (after[0], before):
            x = swap.input_value(0)
            unmoved = x if is_square else reshaped(x, 0, *map(required, _sizes_in_a_sequence(swap)))
            swap.output(0).replace(as_value(unmoved))


def _readers(value: Value) -> list[ov.Node]:
    return [port.get_node() for port in value.get_target_inputs() if port.get_node().get_type_name() != "ShapeOf"]


def _is_swap(node: ov.Node) -> bool:
    """Of the last two axes, within each sequence."""
    return node.get_type_name() == "Transpose" and rank(node) > 2 and as_value(transposed(node)) == node.input_value(0)


def _sizes_in_a_sequence(x: Value) -> list[int | None]:
    return [length(x, axis) for axis in range(1, rank(x))]

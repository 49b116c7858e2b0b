"""Fewer nodes for the CPU plugin, which spends time on each when it compiles, and again on each token."""

from collections import defaultdict

from ov_translators.toolkit import ov
from ov_translators.values import integers, length, rank

_SMALL_BYTES = 1 << 14
_MAX_SHARED = 16


def merge_reshapes(model: ov.Model) -> None:
    """Make one of each chain of reshapes, or none if it ends in the shape that it began with."""
    for node in model.get_ordered_ops():
        if node.get_type_name() != "Reshape":
            continue
        result, before = node.output(0), node.input_value(0)
        sizes = [length(result, axis) for axis in range(rank(result))]
        if sizes.count(None) > 1 or 0 in sizes:
            continue
        # One with other readers may be part of a pattern that the plugin fuses.
        if before.get_node().get_type_name() == "Reshape" and len(before.get_target_inputs()) == 1:
            node.set_arguments([before.get_node().input_value(0), integers([size or -1 for size in sizes])])
        if node.input_value(0).partial_shape == result.partial_shape and not result.names:
            result.replace(node.input_value(0))


def share_constants(model: ov.Model) -> None:
    """Make equal small constants one node, a few at a time.

    Compiling takes time for each node, but also by the square of the number of a node's readers.
    """
    alike = defaultdict(list)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Constant" and node.get_byte_size() <= _SMALL_BYTES and not node.output(0).names:
            key = node.get_element_type().get_type_name(), tuple(node.shape), node.data.tobytes()
            alike[key].append(node.output(0))
    for constants in alike.values():
        for place, constant in enumerate(constants):
            for reader in constant.get_target_inputs():
                reader.replace_source_output(constants[place - place % _MAX_SHARED])

"""Fewer nodes for the CPU plugin, which spends time on each when it compiles, and again on each token."""

from collections import defaultdict

from ov_translators.toolkit import Value, ov
from ov_translators.values import integers, length, rank

from .plugin_ops import plugin_op

_SMALL_BYTES = 1 << 14
_MAX_SHARED = 16
_AFTER_THE_MEAN = "Add", "Sqrt", "Power", "Multiply", "Multiply"  # an RMS_NORM, and the product with its weight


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


def fuse_norms(model: ov.Model) -> None:
    """The plugin would do this too, but only after all its other passes have gone over the seven nodes of each."""
    for node in model.get_ops():
        if node.get_type_name() != "ReduceMean" or not (chain := _only_readers(node, _AFTER_THE_MEAN)):
            continue
        padded, _, _, normalised, weighted = chain
        x, weight = normalised.input_value(0), weighted.input_value(1)
        if _is_constant_row(weight, length(x, -1)):
            eps = padded.input_value(1).get_node().data.item()
            attributes = f'epsilon="{eps}" output_type="f32" elementwise_affine="true" axis="-1"'
            fused = plugin_op("RMS", "ie_internal_opset", attributes, x, weight)
            fused.get_node().set_friendly_name(weighted.friendly_name)
            weighted.output(0).replace(fused)


def _is_constant_row(x: Value, width: int | None) -> bool:
    node = x.get_node()
    return node.get_type_name() == "Constant" and node.data.shape[-1:] == (node.data.size,) == (width,)


def _only_readers(node: ov.Node, types: tuple[str, ...]) -> list[ov.Node] | None:
    chain = []
    for type in types:
        readers = [port.get_node() for port in node.output(0).get_target_inputs()]
        if [reader.get_type_name() for reader in readers] != [type]:
            return None
        chain.append(node := readers[0])
    return chain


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

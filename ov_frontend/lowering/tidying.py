"""Fewer nodes for the CPU plugin, which spends time on each when it compiles, and again on each token."""

from collections import defaultdict

from ov_translators.rope import ROTATES_HALVES
from ov_translators.toolkit import Value, ov
from ov_translators.values import integers, length, rank

from .plugin_ops import plugin_op

_SMALL_BYTES = 1 << 14
_MAX_SHARED = 16
_AFTER_THE_MEAN = "Add", "Sqrt", "Power", "Multiply", "Multiply"  # an RMS_NORM, and the product with its weight
_AFTER_THE_SECOND_HALF = "Multiply", "Concat", "Multiply", "Add"  # of a head that ROPE turns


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


def fuse_early(model: ov.Model) -> None:
    """Norms and rotations. The plugin fuses them too, but only after its other passes have gone over their nodes."""
    for node in model.get_ops():
        match node.get_type_name():
            case "ReduceMean" if chain := _only_readers(node, _AFTER_THE_MEAN):
                _fuse_norm(chain)
            case "Slice" if chain := _only_readers(node, _AFTER_THE_SECOND_HALF):
                _fuse_rope(node.input_value(0), chain)


def _fuse_norm(chain: list[ov.Node]) -> None:
    padded, _, _, normalised, weighted = chain
    x, weight = normalised.input_value(0), weighted.input_value(1)
    if _is_constant_row(weight, length(x, -1)):
        eps = padded.input_value(1).get_node().data.item()
        _replace(weighted, "RMS", f'epsilon="{eps}" output_type="f32" elementwise_affine="true" axis="-1"', x, weight)


def _fuse_rope(x: Value, chain: list[ov.Node]) -> None:
    _, _, by_sin, total = chain
    if ROTATES_HALVES in total.rt_info:
        cos, sin = total.input_value(0).get_node().input_value(1), by_sin.input_value(1)
        _replace(total, "RoPE", f'config.rotary_ndims="{length(x, -1)}"', x, cos, sin)


def _replace(node: ov.Node, op: str, attributes: str, *operands: Value) -> None:
    fused = plugin_op(op, "ie_internal_opset", attributes, *operands)
    fused.get_node().set_friendly_name(node.friendly_name)
    node.output(0).replace(fused)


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

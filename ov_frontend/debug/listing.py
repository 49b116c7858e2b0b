"""A cgraph or an OpenVINO graph as a plain list of entries, which every format of dump is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from ov_frontend.cgraph import Graph, Op, Tensor
from ov_frontend.decoder import Decoded
from ov_frontend.decoder.roles import Role
from ov_translators.toolkit import ov

from .layers import BEFORE, find_layers


@dataclass(frozen=True)
class Entry:
    id: int
    name: str
    op: str
    type: str
    shape: list[str]
    src: list[int]
    kind: str  # input, weight, cache, state, scratch, view, write or node
    layer: int
    strides: list[str] = field(default_factory=list)
    role: str = ""
    root: int | None = None
    offset: str = "0"
    attrs: dict[str, str] = field(default_factory=dict)
    became: list[str] = field(default_factory=list)  # its OpenVINO nodes


@dataclass(frozen=True)
class Filter:
    layers: Sequence[int] = ()
    ops: Sequence[str] = ()
    names: Sequence[str] = ()  # with * and ?

    def __bool__(self) -> bool:
        return bool(self.layers or self.ops or self.names)

    def keeps(self, entry: Entry) -> bool:
        return (
            (not self.layers or entry.layer in self.layers)
            and (not self.ops or entry.op.upper() in map(str.upper, self.ops))
            and (not self.names or any(fnmatchcase(entry.name, pattern) for pattern in self.names))
        )


@dataclass(frozen=True)
class Listing:
    title: str
    facts: dict[str, dict[str, str]]  # by section
    entries: list[Entry]  # each at the place of its id
    shown: list[Entry]

    def filtered(self, wanted: Filter) -> Listing:
        return replace(self, shown=[entry for entry in self.entries if wanted.keeps(entry)])

    @property
    def shown_with_sources(self) -> list[Entry]:
        ids = {place for entry in self.shown for place in (entry.id, *entry.src)}
        return [self.entries[place] for place in sorted(ids)]


def list_cgraph(graph: Graph, decoded: Decoded | None, became: Mapping[Tensor, list[ov.Node]]) -> list[Entry]:
    places, layers = {tensor: place for place, tensor in enumerate(graph.tensors)}, find_layers(graph)
    return [
        Entry(
            id=place,
            name=tensor.name,
            op=str(tensor.op),
            type=tensor.type,
            shape=list(map(str, tensor.ne)),
            strides=list(map(str, tensor.nb)),
            src=[places[source] for source in tensor.src],
            layer=layers[tensor],
            root=places[tensor.view_src] if tensor.view_src else None,
            offset=str(tensor.offset),
            attrs={name: str(value) for name, value in tensor.attrs.items() if not isinstance(value, Role)},
            became=[f"{node.get_type_name()} {_output_shape(node)}" for node in became.get(tensor, ())],
            **dict(zip(("kind", "role"), _kind_and_role(tensor, decoded), strict=True)),
        )
        for tensor, place in places.items()
    ]


def _kind_and_role(tensor: Tensor, decoded: Decoded | None) -> tuple[str, str]:
    if tensor.op != Op.NONE:
        return ("view" if not tensor.computes else "write" if tensor.view_src else "node"), ""
    if tensor.data is not None:
        return "weight", ""
    if not decoded:
        return ("input" if tensor.is_input else "state"), "unknown"
    if tensor.is_input:
        return "input", decoded.inputs[tensor].name if tensor in decoded.inputs else "cache rows to write"
    if cache := decoded.caches.get(tensor):
        return "cache", f"{cache.kind} {cache.layer}: {cache.n_heads} heads of {cache.head_size}"
    return ("state", "recurrent") if tensor in decoded.states else ("scratch", "")


def list_openvino(model: ov.Model, graph: Graph, became: Mapping[Tensor, list[ov.Node]]) -> list[Entry]:
    layers, nodes = find_layers(graph), model.get_ordered_ops()
    layer_of = {node.get_instance_id(): layers[source] for source, own in became.items() for node in own}
    for node in reversed(nodes):  # a constant goes with its reader
        for operand in node.input_values():
            if operand.get_node().get_type_name() == "Constant":
                layer_of.setdefault(operand.get_node().get_instance_id(), layer_of.get(node.get_instance_id(), BEFORE))
    places = {node.get_instance_id(): place for place, node in enumerate(nodes)}
    kinds = {"Parameter": "input", "Constant": "weight", "ReadValue": "cache", "Assign": "write"}
    return [
        Entry(
            id=place,
            name=node.friendly_name,
            op=node.get_type_name(),
            type=node.get_output_element_type(0).get_type_name(),
            shape=list(map(str, node.get_output_partial_shape(0))),
            src=[places[operand.get_node().get_instance_id()] for operand in node.input_values()],
            kind=kinds.get(node.get_type_name(), "node"),
            layer=layer_of.get(node.get_instance_id(), BEFORE),
        )
        for place, node in enumerate(nodes)
    ]


def _output_shape(node: ov.Node) -> str:
    return f"{node.get_output_element_type(0).get_type_name()}{node.get_output_partial_shape(0)}"

"""Graphs that are not a language model: a few ops, or a piece of a larger graph."""

from collections.abc import Sequence
from dataclasses import dataclass

from ov_frontend.cgraph import Graph, Tensor
from ov_frontend.decoder.scratch import find_scratch
from ov_translators import Context
from ov_translators.toolkit import Value, ov

from .constants import Weights
from .emitter import Emitter
from .ports import Ports, element_type
from .shapes import Shapes, natural_shape


@dataclass(frozen=True)
class Piece:
    """A run of a graph's nodes. Whatever memory it shares with the rest of the graph is a port."""

    graph: Graph
    nodes: Sequence[Tensor]

    @property
    def weights(self) -> list[Tensor]:
        return [root for root in self._roots_read if root.data is not None]

    @property
    def inputs(self) -> list[Tensor]:
        own = {*self.nodes, *find_scratch(self.graph)}
        return [root for root in self._roots_read if root.data is None and root not in own]

    @property
    def outputs(self) -> list[Tensor]:
        """What later nodes read, the states that it writes, and the graph's results."""
        order = self.graph.nodes
        later = order[order.index(self.nodes[-1]) + 1 :] if self.nodes else []
        wanted = {source.root for node in later for source in node.src} | set(self.inputs)
        roots = dict.fromkeys(node.root for node in self.nodes)
        results = [x for x in self.graph.outputs if x.root in roots or not order]
        return list(dict.fromkeys([*results, *(root for root in roots if root in wanted)]))

    @property
    def _roots_read(self) -> list[Tensor]:
        read = {source.root for node in self.nodes for source in node.src}
        read |= set() if self.nodes else {output.root for output in self.graph.outputs}
        return [tensor for tensor in self.graph.tensors if tensor in read]


def lower_piece(piece: Piece, weights: Weights, context: Context) -> tuple[ov.Model, dict[Tensor, list[Value]]]:
    """A port is `in_N` or `out_N`, where N is its tensor's place in the graph, so that pieces can be joined."""
    places = {tensor: place for place, tensor in enumerate(piece.graph.tensors)}
    ports = Ports(Shapes({}))
    emitter = Emitter(ports.shapes, context)
    for root in piece.inputs:
        emitter.memory.write(root, ports.input(f"in_{places[root]}", element_type(root), natural_shape(root.ne)))
    emitter.provide_weights(piece.weights, weights)
    emitter.provide_scratch(find_scratch(piece.graph) & {source.root for node in piece.nodes for source in node.src})
    values = {node: emitter.emit(node) for node in piece.nodes}
    for output in piece.outputs:
        ports.output(f"out_{places[output]}", emitter.read_naturally(output))
    return ports.model(), values

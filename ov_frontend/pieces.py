"""Translating graphs that are not a whole language model."""

from dataclasses import replace

from ov_translators.toolkit import ov

from .cgraph import Graph, Tensor
from .devices.rules import check_accepted
from .devices.target import Target
from .devices.weight_plan import usual_policy
from .errors import FrontendError
from .lowering.constants import Weights
from .lowering.emitter import check_translatable
from .lowering.modes import context_for
from .lowering.piece import Piece, lower_piece
from .options import Options
from .weights.blocks import is_readable


def translate(
    graph: Graph, device: str = "CPU", exact: bool = False, *, compact: bool = False, nodes: slice = slice(None)
) -> ov.Model:
    """A graph as it is, or the piece `graph.nodes[nodes]` of it. Inputs play no roles, and nothing is kept."""
    target, piece = Target.of(Options(device, exact=exact, compact=compact)), Piece(graph, graph.nodes[nodes])
    if nodes.step not in (None, 1) or (graph.nodes and not piece.nodes):
        raise FrontendError(f"a piece is a run of one or more of the graph's {len(graph.nodes)} nodes")
    check_translatable(piece.nodes)
    model, _ = lower_piece(piece, packed_weights(piece, target), context_for(target.kind))
    check_accepted(model, target.kind)
    return model


def packed_weights(piece: Piece, target: Target) -> Weights:
    if unreadable := sorted({leaf.type for leaf in piece.weights if not is_readable(leaf.type)}):
        raise FrontendError(f"weights of {', '.join(unreadable)} are not supported")
    return Weights(dict.fromkeys(piece.weights, usual_policy(target)), target.needs_f16_weights)


def why_unsupported(node: Tensor, device: str = "CPU") -> str | None:
    """None if the node can be translated for the device. No large weight is read."""

    def without_matrices(tensor: Tensor) -> Tensor:
        is_matrix = tensor.data is not None and tensor.ne[1:] != (1, 1, 1) and is_readable(tensor.type)
        return replace(tensor, data=None, is_input=True) if is_matrix else tensor

    if not node.computes:
        return None
    neighbours = dict.fromkeys(x for source in node.src for x in (source.root, source))
    alone = Graph((*neighbours, node), node).extract([node]).rewrite(without_matrices)
    try:
        translate(alone, device)
    except FrontendError as error:
        return str(error)
    return None

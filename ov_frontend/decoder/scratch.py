"""Leaves that only lend their shape or their memory, such as the template of a FILL."""

from ov_frontend.cgraph import Graph, Op, Tensor
from ov_frontend.cgraph.tensor import COPY_OPS

from .slots import is_state


def find_scratch(graph: Graph) -> set[Tensor]:
    """Those whose first contents nothing reads."""
    undecided, scratch = set(filter(is_state, graph.leaves)), set()
    for node in graph.nodes:
        for slot, source in enumerate(node.src):
            if source.root in undecided:
                is_overwritten = source.n_elements == source.root.n_elements and node.root is source.root
                if node.op == Op.FILL or (node.op in COPY_OPS and slot == 1 and is_overwritten):
                    scratch.add(source.root)
                    if not is_overwritten:
                        continue
                else:
                    scratch.discard(source.root)
                undecided.remove(source.root)
    return scratch

"""llama.cpp's housekeeping of recurrent state, reduced to what one sequence needs.

Its graphs zero a slot, gather states through `s_copy`, and move idle sequences' states, all with sizes that
are often zero. Here the runtime gives each sequence its own state, and zeroes it when the sequence starts.
"""

from ov_frontend.cgraph import Graph, Op, Tensor, ops
from ov_frontend.cgraph.sizes import divide, magnitude


def is_state(tensor: Tensor) -> bool:
    return tensor.op == Op.NONE and tensor.data is None and not tensor.is_input


def is_slot_read(node: Tensor) -> bool:
    return node.op == Op.GET_ROWS and is_state(node.src[0].root) and node.src[1].root.is_input


def first_slot(graph: Graph, state: Tensor) -> int:
    """The slot that a graph writes its first sequence's state back to."""
    offsets = [node.offset for node in graph.nodes if node.root is state]
    return min((magnitude(divide(offset, state.ne[0])[0]) for offset in offsets), default=0)


def without_housekeeping(graph: Graph) -> Graph:
    slotted = {node.src[0].root for node in graph.nodes if is_slot_read(node)}

    def change(node: Tensor) -> Tensor:
        if not node.computes:
            return node
        if node.view_src and (0 in (*node.ne, *node.src[0].ne) or (node.root in slotted and _zeroes(node))):
            return next(source for source in reversed(node.src) if source.root is node.root)
        if node.op == Op.CONCAT and (full := [x for x in node.src if x.n_elements != 0]) != list(node.src):
            return ops.named(node.name, ops.cont(full[0])) if full else node
        if is_slot_read(node) and node.src[0].ne[1:] == node.ne[1:] == (1, 1, 1):
            return ops.named(node.name, ops.cont(node.src[0]))
        return node

    return graph.rewrite(change) if slotted or any(node.n_elements == 0 for node in graph.tensors) else graph


def _zeroes(node: Tensor) -> bool:
    return node.op in (Op.FILL, Op.SCALE) and not any(node.attrs.values())

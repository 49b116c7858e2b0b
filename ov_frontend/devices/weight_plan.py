"""Which layout policy each weight of a graph gets on a target."""

from collections import defaultdict

from ov_frontend.cgraph import Graph, Op, Size, Tensor
from ov_frontend.cgraph.sizes import magnitude
from ov_frontend.decoder import Decoded
from ov_frontend.lowering.stacking import Stack, find_stacks
from ov_frontend.weights import layouts
from ov_frontend.weights.blocks import BLOCK_TYPES
from ov_frontend.weights.layouts import Policy
from ov_frontend.weights.rotation import BLOCK, MAX_ROW_LENGTH, Kernel

from .target import Target

# In weights. Below this, the nodes around an integer product slow decoding too much.
MIN_ROTATED = {Kernel.MATMUL: 1 << 20, Kernel.CONVOLUTION: 1 << 21}
_COARSE_BITS = 5
_MOSTLY = 0.9
_HOST_GATHER_WIDTH = 2048  # from this width on, NPUW looks embeddings up on the host
_MAX_GROWTH = 1.9  # of the weights, which leaves room for the graphs within twice the file


def usual_policy(target: Target) -> Policy:
    if target.exact:
        return layouts.exact
    return layouts.compact if target.compact else layouts.npu if target.kind == "NPU" else layouts.fast


def plan_weights(decoded: Decoded, target: Target) -> dict[Tensor, Policy]:
    plan = dict.fromkeys(decoded.weights, usual_policy(target))
    if target.kernel is Kernel.CONVOLUTION:
        plan |= {leaf: layouts.by_row_if_close for leaf in _but_the_head(decoded.graph) if leaf in plan}
    if target.kernel:
        return plan | dict.fromkeys(_worth_rotating(decoded.graph, target.kernel), layouts.rotated(target.kernel))
    if target.exact or target.kind != "NPU":
        return plan
    for table in decoded.tables:
        if magnitude(table.ne[0]) < _HOST_GATHER_WIDTH:
            plan[table] = layouts.bytes_by_row  # NPU 3720 cannot look up one row of a 4-bit table
    return plan if target.compact else plan | _widened(plan)


def plan_stacks(graph: Graph, plan: dict[Tensor, Policy]) -> list[Stack]:
    """For a CPU. It runs a gated unit as one node with the scaling of integer MatMuls, but not after a split."""
    apart = {leaf for leaf in _gating(graph) if leaf in plan and _kernel(leaf, plan) is Kernel.MATMUL}
    return [stack for stack in find_stacks(graph) if not apart.issuperset(stack)]


def main_kernel(plan: dict[Tensor, Policy], target: Target) -> Kernel | None:
    """The target's, if nearly all products are in integers. With VNNI, the plugin also rounds the inputs itself."""
    sizes = {leaf: magnitude(leaf.n_elements) for leaf in plan if leaf.ne[2] == 1}
    in_integers = sum(
        size
        for leaf, size in sizes.items()
        if _kernel(leaf, plan) or (leaf.type in BLOCK_TYPES and target.kernel is Kernel.MATMUL)
    )
    return target.kernel if in_integers > _MOSTLY * sum(sizes.values()) else None


def _worth_rotating(graph: Graph, kernel: Kernel) -> list[Tensor]:
    """Large matrices that are only multiplied or looked up in. Those that share an input count as one.

    The rounding is lost in that of a 4-bit file. A finer file has no room for it in the output head,
    and for the convolution's coarser rounding only in the gated units.
    """
    uses = [(source, node, slot) for node in graph.tensors for slot, source in enumerate(node.src)]
    multiplied = {
        x for x, node, slot in uses if node.op == Op.MUL_MAT and not slot and not node.attrs.get("is_hadamard")
    }
    n_coarse = sum(magnitude(x.n_elements) for x in multiplied if _bits(x) <= _COARSE_BITS)
    if 2 * n_coarse < sum(magnitude(x.n_elements) for x in multiplied if x.data is not None):
        multiplied &= _but_the_head(graph) if kernel is Kernel.MATMUL else _gating(graph)
    unfit = {x for x, node, slot in uses if slot or node.op not in (Op.MUL_MAT, Op.GET_ROWS)}
    sizes = {leaf: sum(x.n_elements for x in stack) for stack in find_stacks(graph) for leaf in stack}
    return [
        leaf
        for leaf in multiplied - unfit
        if leaf.data is not None
        and leaf.ne[2:] == (1, 1)
        and magnitude(leaf.ne[0]) in range(BLOCK, MAX_ROW_LENGTH + 1, BLOCK)
        and magnitude(sizes.get(leaf, leaf.n_elements)) >= MIN_ROTATED[kernel]
    ]


def _but_the_head(graph: Graph) -> set[Tensor]:
    return set([node.src[0] for node in graph.nodes if node.op == Op.MUL_MAT][:-1])


def _gating(graph: Graph) -> set[Tensor]:
    """The matrices whose products are a gated unit's operands."""
    return {x.root.src[0] for node in graph.nodes if node.op == Op.GLU for x in node.src if x.root.op == Op.MUL_MAT}


def _kernel(leaf: Tensor, plan: dict[Tensor, Policy]) -> Kernel | None:
    return plan[leaf](BLOCK_TYPES[leaf.type])[0].kernel if leaf.type in BLOCK_TYPES else None


def _bits(matrix: Tensor) -> float:
    return BLOCK_TYPES[matrix.type].bits_per_weight if matrix.type in BLOCK_TYPES else 32


def _widened(plan: dict[Tensor, Policy]) -> dict[Tensor, Policy]:
    """Spend the room that is left on giving 8 bits to matrices that 4 bits would change.

    Matrices of one shape go together, so that layers stay alike and fold.
    """
    room = 0.0
    costs: dict[tuple[Size, ...], dict[Tensor, float]] = defaultdict(dict)
    for leaf, policy in plan.items():
        if source := BLOCK_TYPES.get(leaf.type):
            layout, n_weights = policy(source)[0], magnitude(leaf.n_elements)
            room += n_weights * (_MAX_GROWTH * source.bits_per_weight - layout.bits_per_weight)
            if layout.bits == 4 and not layout.holds(source):
                costs[leaf.ne][leaf] = n_weights * (8 - layout.bits_per_weight)
    widened: dict[Tensor, Policy] = {}
    for alike in sorted(costs.values(), key=lambda alike: sum(alike.values())):
        room -= sum(alike.values())
        if room >= 0:
            widened |= dict.fromkeys(alike, layouts.bytes_by_row)
    return widened

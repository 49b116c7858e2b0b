"""Which layout policy each weight of a graph gets on a target."""

from collections import defaultdict

from ov_frontend.cgraph import Size, Tensor
from ov_frontend.cgraph.sizes import magnitude
from ov_frontend.decoder import Decoded
from ov_frontend.weights import layouts
from ov_frontend.weights.blocks import BLOCK_TYPES
from ov_frontend.weights.layouts import Policy

from .target import Target

_HOST_GATHER_WIDTH = 2048  # from this width on, NPUW looks embeddings up on the host
_MAX_GROWTH = 1.9  # of the weights, which leaves room for the graphs within twice the file


def usual_policy(target: Target) -> Policy:
    if target.exact:
        return layouts.exact
    return layouts.compact if target.compact else layouts.npu if target.kind == "NPU" else layouts.fast


def plan_weights(decoded: Decoded, target: Target) -> dict[Tensor, Policy]:
    plan = dict.fromkeys(decoded.weights, usual_policy(target))
    if target.exact or target.kind != "NPU":
        return plan
    for table in decoded.tables:
        if magnitude(table.ne[0]) < _HOST_GATHER_WIDTH:
            plan[table] = layouts.bytes_by_row  # NPU 3720 cannot look up one row of a 4-bit table
    return plan if target.compact else plan | _widened(plan)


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

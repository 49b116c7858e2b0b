"""Which nodes a device cannot take, and how many pieces the others would fall into."""

from collections import defaultdict
from itertools import groupby

from ov_frontend.cgraph import Graph, Tensor
from ov_frontend.pieces import why_unsupported

from .formats import printable

_MAX_NAMED = 5


def split_report(graph: Graph, device: str) -> str:
    known: dict[str, str | None] = {}

    def reason(node: Tensor) -> str | None:
        alike = repr([(x.op, x.type, x.ne, x.nb, x.offset, x.attrs) for x in (node, *node.src)])
        if alike not in known:
            known[alike] = why_unsupported(node, device)
        return known[alike]

    reasons = {node: reason(node) for node in graph.nodes}
    runs = [is_taken for is_taken, _ in groupby(reason is None for reason in reasons.values())]
    refused = defaultdict(list)
    for place, tensor in enumerate(graph.tensors):
        if why := reasons.get(tensor):
            refused[why].append(f"#{place} {tensor!r}")
    n_refused = sum(map(len, refused.values()))
    lines = [
        f"The {device} takes {len(reasons) - n_refused} of {len(reasons)} nodes. "
        f"Pieces: {sum(runs)} on the {device}, {len(runs) - sum(runs)} elsewhere."
    ]
    for why, nodes in refused.items():
        lines += [f"{len(nodes)} refused: {why}", *(f"  {node}" for node in nodes[:_MAX_NAMED])]
        lines += [f"  and {len(nodes) - _MAX_NAMED} more"] * (len(nodes) > _MAX_NAMED)
    return "".join(printable(line) + "\n" for line in lines)

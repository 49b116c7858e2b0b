"""Which nodes hold a mask's values, which are large on purpose."""

from ov_frontend.cgraph import Op, Tensor

from .cells import BlockMask, NewestGroups
from .classify import Decoded
from .decays import Decays
from .masks import MASKED, Mask

_MASK_READERS = (Op.FLASH_ATTN_EXT, Op.SOFT_MAX, Op.TOP_K, Op.ARGSORT, Op.UNARY)


def masked_nodes(decoded: Decoded) -> set[Tensor]:
    masked = {
        leaf for leaf, role in decoded.inputs.items() if isinstance(role, Mask | BlockMask | NewestGroups | Decays)
    }
    for node in decoded.graph.nodes:
        is_source = node.op == Op.TOP_K_MASK or (node.op == Op.FILL and node.attrs["value"] <= MASKED)
        if is_source or (node.op not in _MASK_READERS and any(source.root in masked for source in node.src)):
            masked |= {node, node.root}
    return masked

"""Sort a graph's leaves into weights, KV caches, recurrent states and inputs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ov_frontend.cgraph import N_KV, N_TOKENS, Graph, Op, Size, Tensor
from ov_frontend.cgraph.sizes import magnitude
from ov_frontend.cgraph.tensor import COPY_OPS
from ov_frontend.errors import FrontendError

from .batch import N_PLANES
from .masks import Mask, MaskRows
from .roles import Embeddings, OutputIds, PositionPlanes, Positions, Role, StateCopy, TokenIds
from .scratch import find_scratch
from .slots import first_slot, is_state, without_housekeeping

MASK_SLOTS = {(Op.FLASH_ATTN_EXT, 3), (Op.SOFT_MAX, 1), (Op.LIGHTNING_INDEXER, 3), (Op.TOP_K_MASK, 0)}


@dataclass(frozen=True)
class KvCache:
    """A state that gains a row for each token."""

    kind: str  # "key" or "value"
    layer: int  # counts the caches of this kind
    n_heads: int
    head_size: int


@dataclass(frozen=True)
class Decoded:
    graph: Graph
    weights: list[Tensor]
    caches: dict[Tensor, KvCache]
    states: list[Tensor]  # recurrent: replaced whole by each evaluation
    inputs: dict[Tensor, Role]  # all but the caches' write indices: a cache is only ever appended to
    n_kv: Size  # cache rows that attention reads
    tables: list[Tensor]  # the weights that token ids index
    scratch: Sequence[Tensor] = ()  # leaves whose first contents are never read

    @property
    def n_vocab(self) -> int:
        return min((magnitude(table.ne[1]) for table in self.tables), default=0)

    @property
    def is_batchable(self) -> bool:
        """Whether every tensor has an axis to spare for several sequences."""
        is_addressed = any(node.op == Op.SET_ROWS and node.root not in self.caches for node in self.graph.nodes)
        return not is_addressed and all(tensor.ne[3] == 1 for node in self.graph.nodes for tensor in (node, *node.src))

    @property
    def has_plain_attention(self) -> bool:
        """Whether each attention has two caches to itself, which is the form that the CPU has a kernel for."""
        read = [x.root for node in self.graph.nodes if node.op == Op.FLASH_ATTN_EXT for x in node.src[1:3]]
        others = [node for node in self.graph.nodes if node.op not in (Op.FLASH_ATTN_EXT, Op.SET_ROWS)]
        is_shared = any(source.root in self.caches for node in others for source in node.src)
        return not is_shared and len(set(read)) == len(read) and set(read) == set(self.caches)


class _Use(NamedTuple):
    node: Tensor
    slot: int

    @property
    def operand(self) -> Tensor:
        operand = self.node.operands[self.slot]
        assert operand
        return operand

    def is_(self, op: Op, slot: int) -> bool:
        return self.node.op == op and self.slot == slot


def decode(graph: Graph) -> Decoded:
    graph = without_housekeeping(graph)
    uses = _find_uses(graph)
    weights = [leaf for leaf in graph.leaves if leaf.data is not None]
    scratch = find_scratch(graph)
    stored = [leaf for leaf in graph.leaves if is_state(leaf) and leaf not in scratch]
    appended = [leaf for leaf in stored if any(_appends(use) for use in uses[leaf])]
    caches: dict[Tensor, KvCache] = {}
    n_kv: Size = 0
    for leaf in appended:
        kind, n_heads, head_size, n_kv = _read_cache(leaf, uses)
        layer = sum(cache.kind == kind for cache in caches.values())
        caches[leaf] = KvCache(kind, layer, n_heads, head_size)
    states = [leaf for leaf in stored if leaf not in caches]

    inputs: dict[Tensor, Role] = {}
    for leaf in graph.leaves:
        readers = [use for use in uses[leaf] if not (use.is_(Op.SET_ROWS, 1) and use.node.root in caches)]
        if leaf.is_input and readers:
            has_tokens = TokenIds() in inputs.values()
            inputs[leaf] = leaf.attrs.get("role") or _find_role(graph, leaf, readers, uses, has_tokens)
    lookups = [use.node for leaf, role in inputs.items() if role == TokenIds() for use in uses[leaf]]
    tables = [node.src[0].root for node in lookups if node.op == Op.GET_ROWS]
    return Decoded(
        graph, weights, caches, states, inputs, n_kv, tables, [leaf for leaf in graph.leaves if leaf in scratch]
    )


def _find_uses(graph: Graph) -> dict[Tensor, list[_Use]]:
    """The computing nodes that read each root, through any views and plain copies."""
    uses: dict[Tensor, list[_Use]] = defaultdict(list)
    for node in reversed(graph.nodes):
        if node.op in COPY_OPS and not node.view_src:
            uses[node.src[0].root] += uses[node]
        else:
            for slot, operand in enumerate(node.operands):
                if operand:
                    uses[operand.root].append(_Use(node, slot))
    return uses


def _appends(use: _Use) -> bool:
    """Indices that have a role are to be honoured."""
    return use.is_(Op.SET_ROWS, 2) and (indices := use.node.src[1].root).is_input and "role" not in indices.attrs


def _read_cache(leaf: Tensor, uses: dict[Tensor, list[_Use]]) -> tuple[str, int, int, Size]:
    """A cache's kind, heads, head size and rows, from the way attention reads it. Keys may serve as values too."""
    writes = [use.node for use in uses[leaf] if use.node.root is leaf]
    reads = [use for use in uses[leaf] if use.node.root is not leaf]
    width = leaf.ne[0]
    layouts = [layout for layout in map(_attended_layout, reads) if layout and layout[1] * layout[2] == width]
    kind, n_heads, head_size, n_rows = min(layouts, key=lambda layout: layout[0], default=("key", 1, width, N_KV))
    is_by_rows = len(writes) == 1 and writes[0].ne[0] == width and all(n_rows in use.operand.ne for use in reads)
    if is_by_rows and isinstance(n_heads, int) and isinstance(head_size, int):
        return kind, n_heads, head_size, n_rows
    raise FrontendError(f"the state {leaf!r} is not a KV cache with one row for each token; {_list_uses(uses[leaf])}")


def _attended_layout(use: _Use) -> tuple[str, Size, Size, Size] | None:
    ne = use.operand.ne
    if use.is_(Op.FLASH_ATTN_EXT, 1) or use.is_(Op.FLASH_ATTN_EXT, 2):
        return "key" if use.slot == 1 else "value", ne[2], ne[0], ne[1]
    if use.is_(Op.MUL_MAT, 0):
        return ("value", ne[2], ne[1], ne[0]) if use.node.src[1].op == Op.SOFT_MAX else ("key", ne[2], ne[0], ne[1])
    return None


def _find_role(
    graph: Graph, leaf: Tensor, readers: list[_Use], uses: dict[Tensor, list[_Use]], has_tokens: bool
) -> Role:
    claims: set[Role] = set()
    indexes_weight = False
    width = leaf.ne[0]
    for use in readers:
        if use.is_(Op.ROPE, 1) or use.is_(Op.ROPE_CACHE, 0):
            claims.add(PositionPlanes() if width == N_PLANES * N_TOKENS else Positions())
        elif (use.node.op, use.slot) in MASK_SLOTS:
            claims.add(Mask(**leaf.attrs, has_cache=width != N_TOKENS))
        elif use.is_(Op.FLASH_ATTN_EXT, 5):
            claims.add(MaskRows())
        elif use.is_(Op.SSM_SCAN, 6) and isinstance(width, int):
            claims.add(StateCopy(first_slot(graph, use.node.src[0].root), width))
        elif use.is_(Op.GET_ROWS, 1):
            table = use.node.src[0].root
            if is_state(table) and isinstance(width, int):
                claims.add(StateCopy(first_slot(graph, table), width))
            elif table.data is None:
                claims.add(OutputIds())
            else:
                indexes_weight = True
        elif isinstance(width, int) and leaf.ne[1] == N_TOKENS and _joins_residual_stream(use, uses):
            claims.add(Embeddings(width))
    if indexes_weight and not claims and not has_tokens:
        return TokenIds()
    if len(claims) != 1:
        raise FrontendError(f"cannot tell what to feed the input {leaf!r}; {_list_uses(readers)}")
    return claims.pop()


def _joins_residual_stream(use: _Use, uses: dict[Tensor, list[_Use]]) -> bool:
    return use.node.op == Op.ADD and any(later.node.op == Op.RMS_NORM for later in uses[use.node])


def _list_uses(uses: list[_Use]) -> str:
    return "it is " + ", ".join(f"operand {use.slot} of {use.node!r}" for use in uses[::-1][:6])

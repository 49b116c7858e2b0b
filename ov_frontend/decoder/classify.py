"""Sort a graph's leaves into weights, KV caches, recurrent states and inputs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ov_frontend.cgraph import N_TOKENS, Graph, Op, Size, Tensor
from ov_frontend.cgraph.sizes import magnitude
from ov_frontend.cgraph.tensor import COPY_OPS
from ov_frontend.errors import FrontendError

from .batch import N_PLANES
from .roles import Embeddings, Mask, OutputIds, PositionPlanes, Positions, Role, StateCopy, TokenIds
from .slots import first_slot, is_state, without_housekeeping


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

    @property
    def n_vocab(self) -> int:
        return min((magnitude(table.ne[1]) for table in self.tables), default=0)

    @property
    def is_batchable(self) -> bool:
        """Whether every tensor has an axis to spare for several sequences."""
        return all(tensor.ne[3] == 1 for tensor in self.graph.nodes)


class _Use(NamedTuple):
    node: Tensor
    slot: int

    @property
    def operand(self) -> Tensor:
        return self.node.src[self.slot]

    def is_(self, op: Op, slot: int) -> bool:
        return self.node.op == op and self.slot == slot


def decode(graph: Graph) -> Decoded:
    graph = without_housekeeping(graph)
    uses = _find_uses(graph)
    weights = [leaf for leaf in graph.leaves if leaf.data is not None]
    stored = [leaf for leaf in graph.leaves if is_state(leaf)]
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
    return Decoded(graph, weights, caches, states, inputs, n_kv, tables)


def _find_uses(graph: Graph) -> dict[Tensor, list[_Use]]:
    """The computing nodes that read each root, through any views and plain copies."""
    uses: dict[Tensor, list[_Use]] = defaultdict(list)
    for node in reversed(graph.nodes):
        if node.op in COPY_OPS and not node.view_src:
            uses[node.src[0].root] += uses[node]
        else:
            for slot, operand in enumerate(node.src):
                uses[operand.root].append(_Use(node, slot))
    return uses


def _appends(use: _Use) -> bool:
    return use.is_(Op.SET_ROWS, 2) and use.node.src[1].root.is_input


def _read_cache(leaf: Tensor, uses: dict[Tensor, list[_Use]]) -> tuple[str, int, int, Size]:
    """A cache's kind, heads, head size and rows, from the way attention reads it."""
    for use in uses[leaf]:
        ne = use.operand.ne
        if use.is_(Op.FLASH_ATTN_EXT, 1) or use.is_(Op.FLASH_ATTN_EXT, 2):
            kind, head_size, n_rows = ("key" if use.slot == 1 else "value"), ne[0], ne[1]
        elif use.is_(Op.MUL_MAT, 0) and use.node.src[1].op == Op.SOFT_MAX:
            kind, head_size, n_rows = "value", ne[1], ne[0]
        elif use.is_(Op.MUL_MAT, 0):
            kind, head_size, n_rows = "key", ne[0], ne[1]
        else:
            continue
        writes = [write.node for write in uses[leaf] if write.node.root is leaf]
        is_by_rows = len(writes) == 1 and writes[0].ne[0] == leaf.ne[0] == ne[2] * head_size
        if is_by_rows and isinstance(ne[2], int) and isinstance(head_size, int):
            return kind, ne[2], head_size, n_rows
    raise FrontendError(f"the state {leaf!r} is not a KV cache with one row for each token; {_list_uses(uses[leaf])}")


def _find_role(
    graph: Graph, leaf: Tensor, readers: list[_Use], uses: dict[Tensor, list[_Use]], has_tokens: bool
) -> Role:
    claims: set[Role] = set()
    indexes_weight = False
    width = leaf.ne[0]
    for use in readers:
        if use.is_(Op.ROPE, 1) or use.is_(Op.ROPE_CACHE, 0):
            claims.add(PositionPlanes() if width == N_PLANES * N_TOKENS else Positions())
        elif use.is_(Op.FLASH_ATTN_EXT, 3) or use.is_(Op.SOFT_MAX, 1):
            claims.add(Mask(leaf.attrs.get("window")))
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

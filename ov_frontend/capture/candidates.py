"""The roles that an input might play. Which one it does play is settled by the values that libllama gave it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from ov_frontend.cgraph import Graph, Op, Tensor
from ov_frontend.cgraph.sizes import magnitude
from ov_frontend.decoder import cells, masks, roles
from ov_frontend.decoder.decays import Decays
from ov_frontend.decoder.ngrams import NgramRows
from ov_frontend.decoder.slots import is_state
from ov_frontend.weights.metadata import Metadata

_BLOCK_KEYS = ("compress_ratios", "indexer.kpool", "indexer.block_size", "indexer.candidate_block_size")


@dataclass(frozen=True)
class Hints:
    keys: Metadata  # those of the architecture
    window: int  # libllama's, or 0

    @property
    def ratios(self) -> list[int]:
        """The sizes of block that the model names, and 1."""
        attention = self.keys.under("attention")
        listed = (
            attention.integers(key) if attention.is_list(key) else [attention.integer(key, 0)] for key in _BLOCK_KEYS
        )
        return sorted({1, *(size for sizes in listed for size in sizes)} - {0})


def for_any_graph(readers: Sequence[Tensor], hints: Hints) -> Iterator[roles.Role]:
    yield from (roles.TokenIds(), roles.Positions(), roles.PositionPlanes(), roles.OutputIds())
    if all(node.op in (Op.GET_ROWS, Op.SSM_SCAN) and is_state(node.src[0].root) for node in readers):
        yield roles.StateCopy(0, 1)
    yield from _ngram_rows(hints.keys)
    if readers[0].op == Op.SCALE:
        n_heads = hints.keys.per_layer("attention.head_count", 1, minimum=0)[0]
        yield from (Decays(part, n_heads) for part in ("rates", "from_start", "to_end", "between"))


def for_growing_caches(hints: Hints) -> Iterator[masks.Mask]:
    limits: list[dict[str, Any]] = [{}, {"window": hints.window}, {"chunk": hints.window}] if hints.window else [{}]
    for limit, has_alibi in product(limits, (False, True)):
        yield masks.Mask(**limit, has_alibi=has_alibi)


def for_fixed_caches(
    leaf: Tensor, readers: Sequence[Tensor], graph: Graph, hints: Hints, n_cells: int
) -> Iterator[roles.Role]:
    """A few traces cannot tell all short lists of indices apart, so what reads one narrows the choice."""
    reader, fixed = readers[0], [size for size in leaf.ne[:2] if isinstance(size, int)]
    for ratio in hints.ratios:
        counts = dict.fromkeys([*(n // per for n in fixed for per in (1, 4, ratio, 2 * ratio) if n >= per), None])
        if not leaf.is_integer:
            n_local = max(1, hints.keys.integer("attention.indexer.local_blocks", 1))
            yield from (cells.BlockMask(fixed[0], ratio, window) for window in (None, hints.window) if fixed)
            yield from (cells.NewestGroups(fixed[0], ratio, group, n_local) for group in hints.ratios if fixed)
        elif reader.op == Op.SET_ROWS:
            width, n_rows = map(magnitude, (reader.root.ne[0], reader.ne[1]))
            yield cells.TransposedCells(width, n_cells)
            for count in counts:
                yield cells.NewPools("keys", ratio, count)
                yield from (cells.Compression(part, ratio, count, n_rows) for part in ("rows", "ring_rows"))
        elif reader.op == Op.ROPE:
            for count in counts:
                yield from (cells.NewPools("planes", ratio, count), cells.Compression("positions", ratio, count))
        else:
            yield from _lookups(leaf, ratio, list(counts), graph, n_cells)


def _lookups(leaf: Tensor, ratio: int, counts: list[int | None], graph: Graph, n_cells: int) -> Iterator[roles.Role]:
    yield from (cells.CellBlocks(n_cells, ratio), cells.Compression("phases", ratio))
    yield cells.Pools("tails", ratio, 0, n_cells)
    if isinstance(leaf.n_elements, int):
        yield cells.Pools("keys", ratio, leaf.n_elements, n_cells)
        yield cells.Pools("members", ratio, leaf.n_elements // ratio, n_cells)
    ring_sizes = sorted({x.ne[1] for x in graph.leaves if is_state(x) and isinstance(x.ne[1], int)})
    for count in counts:
        yield cells.NewPools("members" if leaf.ne[1] == 1 else "member_rows", ratio, count)
        for n_rows in ring_sizes:
            for part in ("reads", "overlapping_reads", "ring_sources"):
                yield cells.Compression(part, ratio, count, n_rows)


def _ngram_rows(keys: Metadata) -> Iterator[NgramRows]:
    ple = keys.under("ple")
    if not (length := ple.integer("ngram_size", 0)):
        return
    n_heads = (length - 1) * ple.integer("heads_per_ngram")
    multipliers, sizes, offsets = map(ple.integers, ("layer_multipliers", "head_vocab_sizes", "head_offsets"))
    ids = tuple(keys.integers("engram.token_map", minimum=-1)) if "engram.token_map" in keys else ()
    blank = ids[keys.integer("engram.pad_token_id")] if ids else ple.integer("eos_token_id")
    for layer in range(len(multipliers) // length):
        heads = slice(layer * n_heads, (layer + 1) * n_heads)
        own = multipliers[layer * length : (layer + 1) * length], sizes[heads], offsets[heads]
        yield NgramRows(*map(tuple, own), blank, -1 if ids else blank, ids)  # type: ignore[call-arg, arg-type]

"""Annotate each input of a captured graph with the role that gives the values which libllama gave it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import N_KV, N_OUTPUTS, N_TOKENS, Graph, Op, Tensor, ops
from ov_frontend.decoder.batch import Batch
from ov_frontend.decoder.cells import PINNED
from ov_frontend.decoder.masks import Distances
from ov_frontend.decoder.roles import OutputIds, Positions, Role
from ov_frontend.errors import FrontendError

from . import candidates
from .candidates import Hints

Values = Sequence[NDArray[Any]]  # of one input, in each trace


class UnusualGraphError(FrontendError):
    pass


def _matches(expected: Values, fill: Callable[[Batch], NDArray[Any]], batches: Sequence[Batch]) -> bool:
    def clipped(values: NDArray[Any]) -> NDArray[Any]:  # masks and pins are finite here
        return (
            np.clip(values.astype(np.float32), -PINNED, PINNED).astype(np.float16)
            if values.dtype.kind == "f"
            else values
        )

    try:
        pairs = ((fill(batch).reshape(-1), values) for batch, values in zip(batches, expected, strict=True))
        return all(a.dtype.kind == b.dtype.kind and np.array_equal(clipped(a), clipped(b)) for a, b in pairs)
    except ValueError:  # a candidate whose sizes make no sense for this batch
        return False


class InputFinder:
    def __init__(
        self,
        graph: Graph,
        batches: Sequence[Batch],
        hints: Hints,
        n_cells: int | None,
        by_position: Callable[[Tensor], NDArray[np.float32]],
    ) -> None:
        """`n_cells` is the size of caches that do not grow. `by_position` gives an input's value at each position."""
        self._graph, self._batches, self._hints = graph, batches, hints
        self._n_cells, self._by_position = n_cells, by_position

    def annotate(self, values: Mapping[Tensor, Values]) -> Graph:
        ranks = {leaf for leaf in values if self._is(values[leaf], lambda batch: np.arange(len(batch.outputs)))}

        def change(tensor: Tensor) -> Tensor:
            if tensor.op == Op.GET_ROWS and tensor.src[1] in ranks:  # each output in turn, which changes nothing
                return ops.cont(tensor.src[0])
            return self._replacement(tensor, values[tensor]) if tensor in values and tensor not in ranks else tensor

        return self._graph.rewrite(change)

    def _is(self, values: Values, fill: Callable[[Batch], NDArray[Any]]) -> bool:
        return _matches(values, fill, self._batches)

    def _replacement(self, leaf: Tensor, values: Values) -> Tensor:
        readers = [node for node in self._graph.nodes if any(source.root is leaf for source in node.src)]
        only_writes = all(node.op == Op.SET_ROWS and node.root.op == Op.NONE for node in readers)
        if only_writes and not self._n_cells and self._is(values, Positions().fill):
            return leaf  # the decoder turns such a write into an append
        for role in chain(candidates.for_any_graph(readers, self._hints), self._for_caches(leaf, readers, values)):
            if self._is(values, role.fill):
                return replace(leaf, attrs={"role": role})
        if leaf.ne[:2] == (N_KV, N_OUTPUTS):
            for mask in candidates.for_growing_caches(self._hints):
                if self._is(values, lambda batch: mask.fill(batch)[0, 0, batch.outputs]):  # noqa: B023
                    whole = ops.input_(leaf.name, leaf.type, [N_KV, N_TOKENS], role=mask)
                    return ops.get_rows(whole, ops.input_("out_ids", "I32", [N_OUTPUTS], role=OutputIds()))
        if leaf.type == "F32" and leaf.n_elements == N_TOKENS and (looked_up := self._looked_up(leaf, values)):
            return looked_up
        raise UnusualGraphError(f"nothing here can fill its input {leaf!r}, which is read by {readers[0]!r}")

    def _for_caches(self, leaf: Tensor, readers: list[Tensor], values: Values) -> Iterator[Role]:
        if self._n_cells:
            yield from candidates.for_fixed_caches(leaf, readers, self._graph, self._hints, self._n_cells)
        elif leaf.is_integer:
            yield Distances(int(values[0].max(initial=0)))
        else:
            yield from candidates.for_growing_caches(self._hints)

    def _looked_up(self, leaf: Tensor, values: Values) -> Tensor | None:
        """A number that depends on a token's position alone comes from a table."""
        table = self._by_position(leaf)
        if not all(
            np.array_equal(table[batch.positions], seen) for batch, seen in zip(self._batches, values, strict=True)
        ):
            return None
        if (table == table[0]).all() and all(
            node.op == Op.MUL and node.src[1] is leaf for node in self._graph.tensors if leaf in node.src
        ):
            return ops.weight(leaf.name, "F32", [1], table[:1])
        positions = ops.input_("inp_pos", "I32", [N_TOKENS], role=Positions())
        return ops.reshape(ops.get_rows(ops.weight(leaf.name, "F32", [1, len(table)], table), positions), *leaf.ne)

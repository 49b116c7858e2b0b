"""Follow a model node by node. The reference gets the inputs that each node really had, so errors do not add up."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Graph, Op, Tensor
from ov_frontend.cgraph.sizes import magnitude
from ov_frontend.decoder import Decoded
from ov_frontend.decoder.batch import Batch, Extent
from ov_frontend.decoder.masking import masked_nodes

from .sample import Reference, Sample, strided
from .verdict import ROUNDED_INPUT_ERROR, Verdict, relative_error


def allowance(node: Tensor, weight_errors: Mapping[str, float], is_exact: bool) -> float:
    """What a node may lose beyond rounding: by re-encoded weights, and by narrower activations or caches."""
    weights = [source.root for source in node.src if source.root.data is not None]
    is_narrow = any(weight.type not in ("F32", "I32") for weight in weights)
    rounds = (is_narrow and (node.op == Op.MUL_MAT_ID or not is_exact)) or (
        node.op == Op.FLASH_ATTN_EXT and not is_exact
    )
    return rounds * ROUNDED_INPUT_ERROR + 4 * sum(weight_errors.get(weight.name, 0) for weight in weights)


class Follower:
    """Keeps the caches and states itself, so a fault in keeping them shows at the node that reads them."""

    def __init__(self, decoded: Decoded, reference: Reference, tolerances: Mapping[Tensor, float]) -> None:
        self._decoded, self._reference, self._tolerances = decoded, reference, tolerances
        self._masked = masked_nodes(decoded)
        self._rows = {leaf: np.zeros((0, magnitude(leaf.ne[0])), np.float32) for leaf in decoded.caches}
        self._memory: dict[Tensor, NDArray[Any]] = {}

    def follow(self, batch: Batch, taps: Mapping[Tensor, NDArray[Any]]) -> Iterator[tuple[Verdict, Sample]]:
        graph, n_tokens, n_kv = self._decoded.graph, len(batch.span), len(batch.kv_positions)
        sized = graph.with_sizes(Extent(n_tokens, n_kv - n_tokens, len(batch.outputs)).sizes, self._rows)
        self._fill(batch, sized)
        step = f"tokens {batch.positions[0]}-{batch.last_position}"
        for place, node in enumerate(graph.tensors):
            if not node.computes:
                continue
            sample = self._sample(node, sized)
            alone, memory = sample.graph.output, self._reference.compute(sample)
            if node not in taps:  # an append
                self._memory[node.root] = self._memory[node.root] if memory is None else memory
                continue
            actual = taps[node].reshape([magnitude(size) for size in alone.ne[::-1]])
            error = None if memory is None else relative_error(sample, actual, strided(memory, alone))
            if not node.view_src:
                self._memory[node] = np.empty(actual.size, actual.dtype)
            else:
                self._memory[node.root] = self._memory[node.root].copy()  # the sample has the old one
            strided(self._memory[node.root], alone)[:] = actual
            peak = float(np.abs(actual).max(initial=0)) if node not in self._masked else 0.0
            yield Verdict(node, place, step, error, self._tolerances[node], peak), sample
        for leaf, rows in self._rows.items():
            new = self._memory[leaf].reshape(n_kv, -1)[n_kv - n_tokens :][: batch.n_real]
            self._rows[leaf] = np.concatenate([rows, new])

    def _fill(self, batch: Batch, sized: Mapping[Tensor, Tensor]) -> None:
        decoded, n_kv = self._decoded, len(batch.kv_positions)
        self._memory = {leaf: memory for leaf, memory in self._memory.items() if leaf in decoded.states}
        for leaf in decoded.graph.leaves:
            if leaf in decoded.inputs:
                self._memory[leaf] = decoded.inputs[leaf].fill(batch).reshape(-1)
            elif leaf.is_input:  # where the batch goes in the caches
                self._memory[leaf] = np.arange(n_kv - len(batch.span), n_kv, dtype=np.int32)
            elif leaf in self._rows:
                self._memory[leaf] = np.pad(self._rows[leaf], [(0, n_kv - len(self._rows[leaf])), (0, 0)]).reshape(-1)
            elif leaf.data is None and leaf not in self._memory:
                self._memory[leaf] = np.zeros(magnitude(sized[leaf].n_elements), "i4" if leaf.is_integer else "f4")

    def _sample(self, node: Tensor, sized: Mapping[Tensor, Tensor]) -> Sample:
        roots = {source.root: sized[source.root].as_leaf() for source in node.src}
        src = tuple(roots[x] if x is x.root else sized[x].as_view_of(roots[x.root]) for x in node.src)
        alone = replace(sized[node], src=src, view_src=roots[node.root] if node.view_src else None)
        return Sample(Graph.build(alone), {leaf: self._memory[root] for root, leaf in roots.items() if leaf.is_input})

"""The process that libllama runs in. It reads a `Request` from stdin, and writes a graph or an error to a file."""

import pickle
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import N_KV, N_OUTPUTS, N_TOKENS, Graph, Op, Size, Tensor, ops
from ov_frontend.cgraph.sizes import blocks
from ov_frontend.cgraph.tensor import VIEW_OPS
from ov_frontend.decoder import decode
from ov_frontend.decoder.decays import TokenCount
from ov_frontend.decoder.roles import OutputIds
from ov_frontend.errors import FrontendError
from ov_frontend.weights.metadata import Metadata

from .bare import to_tensors
from .candidates import Hints
from .fitting import SizeFitter
from .inputs import InputFinder, UnusualGraphError
from .records import Record
from .request import FIXED_CACHE_BATCH, Captured, Request
from .tracing import CELL_BLOCK, Model, Trace, Tracer, whole_blocks

# Tokens and outputs. No size is 1, and all are above 32, below which some graphs take another form.
_STEPS_ACROSS_BLOCKS = [(37, 2), (259, 7), (150, 3), (301, 11), (43, 5)]
_STEPS_IN_ONE_BLOCK = [(34, 2), (37, 7), (43, 3), (50, 11), (FIXED_CACHE_BATCH - 1, 5)]
_PER_TOKEN = "per_token"  # marks a SCALE whose factor is a multiple of the batch's size


def capture(request: Request) -> Captured:
    model = Model(request.path, request.loras, request.steering)
    keys = Metadata(request.keys)
    hints = Hints(keys, model.window or max(keys.per_layer("attention.sliding_window", 1, [0], minimum=0)))
    # A window must show in the traces, and `min(n_kv, top_k)` must have stopped growing.
    reach = max(hints.window * (hints.window < request.n_ctx), keys.integer("attention.indexer.top_k", 0))
    start = whole_blocks(reach) + 1
    try:
        graph = _Capture(model, request, hints, None).run(start, _STEPS_ACROSS_BLOCKS)
        decode(graph)
        return Captured(graph, max_batch=None)
    except FrontendError:
        n_cells = whole_blocks(request.n_ctx)
        graph = _Capture(model, request, hints, n_cells).run(n_cells - CELL_BLOCK + 1, _STEPS_IN_ONE_BLOCK)
        return Captured(graph, max_batch=FIXED_CACHE_BATCH)


class _Capture:
    """With caches that grow, or else with caches of `n_cells`."""

    def __init__(self, model: Model, request: Request, hints: Hints, n_cells: int | None) -> None:
        self._model, self._request, self._hints, self._n_cells = model, request, hints, n_cells

    def run(self, start: int, steps: list[tuple[int, int]]) -> Graph:
        n_cells = whole_blocks(start + sum(n_tokens for n_tokens, _ in steps))
        with closing(Tracer(self._model, n_cells)) as tracer:
            tracer.skip(start)  # the first batch would also zero recurrent state
            traces = [tracer.trace(*step) for step in steps]
            records = traces[-1].records
            written = {records[r.view_src].address for r in records if r.view_src is not None and r.op not in VIEW_OPS}
            tensors = to_tensors(records, self._sizes(traces), lambda record: self._data(record, written))
            graph = Graph.build(self._logits(records, tensors), after=tensors).rewrite(lambda tensor: tensor)
            live = set(graph.tensors)
            values = {tensors[i]: [t.inputs[i] for t in traces] for i in traces[0].inputs if tensors[i] in live}

            def by_position(leaf: Tensor) -> NDArray[np.float32]:
                return _tabulate(
                    tracer, list(traces[0].inputs).index(tensors.index(leaf)), max(self._request.n_ctx, n_cells)
                )

            batches = [trace.batch for trace in traces]
            return (
                InputFinder(graph, batches, self._hints, self._n_cells, by_position)
                .annotate(values)
                .rewrite(_scaled_per_token)
            )

    def _sizes(self, traces: Sequence[Trace]) -> list[list[Size]]:
        counts = [len(trace.batch.span) for trace in traces]
        symbols = {N_TOKENS: counts, N_OUTPUTS: [len(trace.batch.outputs) for trace in traces]}
        if not self._n_cells:
            symbols[N_KV] = [len(trace.batch.kv_positions) for trace in traces]
        for ratio in self._hints.ratios[1:] if self._n_cells else ():
            symbols[blocks(N_TOKENS, ratio)] = [-(-count // ratio) for count in counts]
        fitter, all_sizes = SizeFitter(symbols), []
        if len({len(trace.records) for trace in traces}) > 1:
            raise UnusualGraphError("its graph has other nodes for other sizes of batch")
        for first, *others in zip(*(trace.records for trace in traces), strict=True):
            if first.op == Op.SCALE and first.attrs != others[0].attrs:
                for record, count in zip((first, *others), counts, strict=True):
                    record.attrs |= {"factor": float(np.float32(record.attrs["factor"] / count)), _PER_TOKEN: True}
            if any((other.op, other.src, other.attrs) != (first.op, first.src, first.attrs) for other in others):
                raise UnusualGraphError(f"the attributes of {first.op} {first.name!r} depend on the size of the batch")
            sizes = [fitter.fit(seen) for seen in zip(first.sizes, *(other.sizes for other in others), strict=True)]
            all_sizes.append([size for size in sizes if size is not None])
            if None in sizes:
                raise UnusualGraphError(f"no formula gives the sizes of {first.op} {first.name!r}")
        return all_sizes

    def _data(self, record: Record, written: set[int]) -> NDArray[np.uint8] | None:
        """Empty for a tensor of the file, which the caller maps."""
        if record.is_input or record.address in written or record.is_scratch:
            return None
        return np.frombuffer(b"" if record.name in self._request.tensor_names else record.read_bytes() or b"", np.uint8)

    def _logits(self, records: list[Record], tensors: list[Tensor]) -> Tensor:
        outputs = [tensor for tensor, record in zip(tensors, records, strict=True) if record.is_output]
        logits = next((x for x in reversed(outputs) if x.ne[0] == self._model.n_vocab), None)
        if logits and logits.ne[1:] == (N_TOKENS, 1, 1):
            logits = ops.get_rows(logits, ops.input_("out_ids", "I32", [N_OUTPUTS], role=OutputIds()))
        if logits is None or logits.ne[1:] != (N_OUTPUTS, 1, 1):
            raise UnusualGraphError(
                "its graph has no logits for chosen tokens, so it is not a model that generates text"
            )
        return logits


def _scaled_per_token(node: Tensor) -> Tensor:
    if _PER_TOKEN not in node.attrs:
        return node
    counted = ops.mul(node.src[0], ops.input_("n_tokens", "F32", [1], role=TokenCount()))
    return ops.scale(counted, node.attrs["factor"], node.attrs["bias"])


def _tabulate(tracer: Tracer, nth_input: int, n_positions: int) -> NDArray[np.float32]:
    def probe(start: int) -> NDArray[np.float32]:
        tracer.restart_at(start)
        return list(tracer.trace(CELL_BLOCK, 2).inputs.values())[nth_input]

    starts = range(0, n_positions, CELL_BLOCK)
    first, last = probe(starts[0]), probe(starts[-1])
    if (first == first[0]).all() and (last == first[0]).all():  # these numbers only ever rise with the position
        return np.tile(first, len(starts))
    return np.concatenate([probe(start) for start in starts])


def main() -> None:
    result: Captured | FrontendError
    try:
        result = capture(pickle.load(sys.stdin.buffer))
    except FrontendError as error:
        result = FrontendError(str(error))
    Path(sys.argv[1]).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    main()

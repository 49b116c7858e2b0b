"""Make a dump of a model's graph. One that does not decode or translate is dumped all the same."""

import json
import reprlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from ov_frontend.cgraph import Graph, Tensor
from ov_frontend.conversion import Conversion
from ov_frontend.decoder import Decoded, decode
from ov_frontend.decoder.batch import Extent
from ov_frontend.devices.target import Target
from ov_frontend.dumps.writing import graph_to_json
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.constants import Placeholders
from ov_frontend.lowering.interface import Mode
from ov_frontend.lowering.modes import lower
from ov_frontend.options import DEFAULT_CHUNK, Options
from ov_frontend.origin import Origin
from ov_translators.toolkit import ov

from . import formats
from .listing import Filter, Listing, list_cgraph, list_openvino
from .splits import split_report

_SYMBOLS = {
    "n_tokens": "tokens in the batch",
    "n_kv": "cache rows that attention reads",
    "n_outputs": "tokens whose logits are wanted",
}


class Dumper:
    def __init__(self, origin: Origin, options: Options, title: str, graph_name: str | None) -> None:
        self._origin, self._options, self._title, self._target = origin, options, title, Target.of(options)
        self._mode = self._target.mode(options.mode)
        self._conversion: Conversion | None = None
        self._decoded: Decoded | None = None
        self._problem, self._name = "", graph_name or ""
        try:
            self._decoded = decode(origin.graph)
            self._conversion = Conversion(origin, options)
            self._decoded, names = self._conversion.decoded, list(self._conversion.interface.graphs)
            self._name = graph_name or names[0]
        except FrontendError as error:
            self._problem = str(error)
        if self._conversion and self._name not in names:
            raise FrontendError(f"there is no graph {graph_name!r} in {self._mode} mode, only {', '.join(names)}")

    def dump(self, format: str, of_openvino: bool, wanted: Filter, random_weights: bool) -> str:
        if format == "splits":
            return split_report(
                Graph(tuple(self._sized.values()), self._sized[self._graph.output]), self._options.device
            )
        if format == "json" and not of_openvino:
            origin = self._origin
            graph = _chosen(origin.graph, wanted) if wanted else origin.graph
            return graph_to_json(graph, origin.file, origin.n_ctx, origin.max_batch, random_weights=random_weights)
        listing = self._listing(of_openvino, with_lowering=format == "html").filtered(wanted)
        if not listing.shown:
            raise FrontendError("no node passes the filter")
        if format == "json":
            return json.dumps(formats.as_data(listing), indent=1) + "\n"
        return {"text": formats.as_text, "dot": formats.as_dot, "html": formats.as_html}[format](listing)

    @property
    def _extent(self) -> Extent | None:
        if self._conversion:
            return self._conversion.interface.graphs[self._name]
        return (
            Extent(self._options.prefill_chunk or DEFAULT_CHUNK, self._origin.n_ctx, 1)
            if self._mode is Mode.STATIC
            else None
        )

    @cached_property
    def _sized(self) -> dict[Tensor, Tensor]:
        """In static mode, with that graph's sizes."""
        caches = self._decoded.caches if self._decoded else ()
        return self._graph.with_sizes(self._extent.sizes, caches) if self._extent else self._graph.with_sizes({})

    @property
    def _graph(self) -> Graph:
        return self._decoded.graph if self._decoded else self._origin.graph

    def _listing(self, of_openvino: bool, with_lowering: bool) -> Listing:
        if of_openvino:
            if not self._conversion:
                raise FrontendError(self._problem)
            lowered = self._conversion.lowered(self._name)
            entries = list_openvino(lowered.model, self._conversion.prepared.decoded.graph, lowered.nodes)
        else:
            entries = list_cgraph(self._graph, self._decoded, self._became() if with_lowering else {})
            sized = self._sized.values()
            entries = [
                replace(entry, shape=list(map(str, x.ne)), strides=list(map(str, x.nb)), offset=str(x.offset))
                for entry, x in zip(entries, sized, strict=True)
            ]
        return Listing(self._title, self._facts(), entries, entries)

    def _became(self) -> Mapping[Tensor, list[ov.Node]]:
        if not (self._conversion and self._decoded):
            return {}
        try:
            return lower(self._decoded, Placeholders(), self._mode, self._extent, self._target.kind).nodes
        except FrontendError as error:
            self._problem = str(error)
            return {}

    def _facts(self) -> dict[str, dict[str, str]]:
        origin, decoded, extent = self._origin, self._decoded, self._extent
        prefix = f"{origin.metadata.values.get('general.architecture')}."
        keys = {
            key: reprlib.repr(value)
            for key, value in origin.metadata.values.items()
            if key.startswith(prefix) and value
        }
        compute = {
            "source": origin.kind,
            "device": self._target.kind,
            "mode": self._mode,
            "graph": self._name,
            "n_ctx": origin.n_ctx,
        }
        compute |= {str(symbol): size for symbol, size in extent.sizes.items()} if extent else _SYMBOLS
        if decoded:
            compute |= {
                "n_vocab": decoded.n_vocab,
                "caches": len(decoded.caches),
                "recurrent states": len(decoded.states),
            }
        compute |= {"max_batch": origin.max_batch, "will not convert": self._problem}
        return {
            "Model": keys,
            "Compute": {name: str(value) for name, value in compute.items() if value not in (None, "")},
        }


def _chosen(graph: Graph, wanted: Filter) -> Graph:
    """The nodes that pass, with all that they take from other nodes as inputs."""
    entries = list_cgraph(graph, None, {})
    kept = [x for x, entry in zip(graph.tensors, entries, strict=True) if x.computes and wanted.keeps(entry)]
    if not kept:
        raise FrontendError("no node passes the filter")
    return graph.extract(kept)

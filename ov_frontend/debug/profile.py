"""Where the time goes, by cgraph op and by layer, and what the plugin fused."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from ov_frontend.cgraph import Tensor
from ov_frontend.cgraph.tensor import COPY_OPS
from ov_frontend.conversion import Conversion
from ov_frontend.decoder.batch import Span, Step
from ov_frontend.devices.compiler import Compiler
from ov_frontend.runtime.loaded import start_runner
from ov_translators.toolkit import ov

from .layers import AFTER, find_layers, label

_N_RUNS = {True: 2, False: 32}  # of a prompt, and of single tokens
_OTHER, _NO_LAYER = "(other)", AFTER + 1
_PLAIN_KERNELS = ("", "Const", "Convert", "Input", "Output", "Reorder", "Reshape", "ShapeOf", "Split", "Transpose")


@dataclass
class Profile:
    by_op: Counter[str] = field(default_factory=Counter)  # microseconds for each inference
    by_layer: Counter[str] = field(default_factory=Counter)
    kernels: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # and the ops in each


def profile(conversion: Conversion, device: str, exact: bool, threads: int | None, n_tokens: int) -> Profile:
    """Of inferences of `n_tokens`, or of as many of them as fit in one."""
    interface = conversion.interface
    compiler = Compiler.create(conversion, device, exact, threads, is_cached=False, is_profiled=True)
    runner = start_runner(conversion, compiler, interface.n_ctx, n_tokens)
    tokens = np.random.default_rng(0).integers(interface.n_vocab, size=runner.step_size(n_tokens), dtype=np.int32)
    for run in range(min(_N_RUNS[n_tokens > 1], interface.n_ctx)):
        n_past = run if n_tokens == 1 else 0
        step = Step(Span.of_text(tokens, n_past), n_past, np.array([len(tokens) - 1], np.int32), [0] * n_past)
        runner.run({0: step})

    extent = runner.extent_of(step)
    name = next((name for name, own in interface.graphs.items() if own == extent), next(iter(interface.graphs)))
    decoded, lowered = conversion.prepared.decoded, conversion.lowered(name)
    sources = {node.friendly_name: source for source, nodes in lowered.nodes.items() for node in nodes}
    result, layers, request = Profile(), find_layers(decoded.graph), runner.last_request
    by_layer: Counter[int] = Counter()
    fused = _fused(request.get_compiled_model(), sources)
    times = {timing.node_name: timing for timing in request.profiling_info}
    for kernel, (kind, own) in fused.items():
        microseconds = round(times[kernel].real_time.total_seconds() * 1e6) if kernel in times else 0
        result.by_op[own[0].op if own else _OTHER] += microseconds
        by_layer[layers[own[0]] if own else _NO_LAYER] += microseconds
        if own and kind not in _PLAIN_KERNELS:
            result.kernels[kind][" + ".join(source.op for source in own)] += 1
    result.by_layer.update({_OTHER if n == _NO_LAYER else label(n): time for n, time in sorted(by_layer.items())})
    return result


def _fused(compiled: ov.CompiledModel, sources: dict[str, Tensor]) -> dict[str, tuple[str, list[Tensor]]]:
    """The kind of each of the plugin's nodes, and the cgraph nodes in it."""
    order = {source: place for place, source in enumerate(dict.fromkeys(sources.values()))}
    fused, kinds = {}, {}
    for node in compiled.get_runtime_model().get_ops():
        names = node.rt_info["originalLayersNames"].astype(str) if "originalLayersNames" in node.rt_info else ""
        kinds[node.friendly_name] = node.rt_info["layerType"].astype(str) if "layerType" in node.rt_info else ""
        fused[node.friendly_name] = {sources[name] for name in names.split(",") if name in sources}
    # Some fusions keep only their last node's name. A node that is nowhere has gone into its reader.
    vanished = set(sources.values()).difference(
        *(own for name, own in fused.items() if kinds[name] not in _PLAIN_KERNELS)
    )
    for name in (name for name in fused if kinds[name] not in _PLAIN_KERNELS):
        fused[name] |= {source.root for node in fused[name] for source in node.src} & vanished
    return {
        name: (kinds[name], sorted((x for x in own if x.op not in COPY_OPS), key=order.__getitem__))
        for name, own in fused.items()
    }

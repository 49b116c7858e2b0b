"""A whole `diff`: of a model, or of a reproducer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ov_frontend.conversion import Conversion
from ov_frontend.devices.target import Target
from ov_frontend.dumps.reading import GraphDump
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.piece import Piece
from ov_frontend.options import Options
from ov_frontend.origin import Origin
from ov_frontend.pieces import packed_weights

from . import tapped
from .diff import Follower, allowance
from .exact_reference import run_sample
from .sample import Reference, Sample, strided
from .verdict import F16_TOLERANCE, F32_TOLERANCE, Verdict, relative_error

_WHOLE_RUN_TOLERANCE = {True: 0.02, False: 0.2}  # by exactness; rounding adds up over the layers
CHUNK = 16


@dataclass
class Findings:
    verdicts: list[Verdict] = field(default_factory=list)
    culprit: tuple[Verdict, Sample] | None = None
    fused_error: float | None = None  # set if the nodes are right, yet the model as it really runs is not


def _base_tolerance(target: Target) -> float:
    return F32_TOLERANCE if target.kind == "CPU" or target.exact else F16_TOLERANCE


def investigate(
    origin: Origin,
    options: Options,
    tokens: Sequence[int],
    reference: Reference,
    tolerance: float | None,
    on_node: Callable[[], object],
) -> Findings:
    conversion, findings = Conversion(origin, options, is_portable=False, has_taps=True), Findings()
    chunk = min(options.prefill_chunk or CHUNK, CHUNK * 2)
    runner = tapped.start(conversion, options.device, options.exact, chunk)
    decoded, weights, _ = conversion.prepared
    errors, base = {leaf.name: error for leaf, error in weights.errors.items()}, _base_tolerance(conversion.target)
    tolerances = {node: tolerance or base + allowance(node, errors, options.exact) for node in decoded.graph.nodes}
    follower, logits = Follower(decoded, reference, tolerances), []
    for inference in tapped.infer(runner, tokens):
        logits.append(inference.logits)
        for verdict, sample in follower.follow(inference.batch, tapped.read_taps(runner, decoded.graph.nodes)):
            findings.verdicts.append(verdict)
            if verdict.departs and not findings.culprit:
                findings.culprit = verdict, sample
            on_node()
        if findings.culprit:
            return findings

    # Giving out every node keeps plugins from fusing some.
    del runner
    plain = tapped.start(Conversion(origin, options, is_portable=False), options.device, options.exact, chunk)
    difference = np.concatenate([inference.logits for inference in tapped.infer(plain, tokens)]) - np.concatenate(
        logits
    )
    error = float(np.linalg.norm(difference) / np.linalg.norm(logits))
    findings.fused_error = None if error <= _WHOLE_RUN_TOLERANCE[options.exact] else error
    return findings


def replay(dump: GraphDump, options: Options, reference: Reference, tolerance: float | None) -> Findings:
    graph, target = dump.stored, Target.of(options)
    values = {graph.tensors[place]: array for place, array in dump.values.items()}
    if len(graph.nodes) != 1 or any(leaf.data is None and leaf not in values for leaf in graph.leaves):
        raise FrontendError(f"{dump.path} is not a reproducer, which is one node with values for its inputs")
    sample, node = Sample(graph, values), graph.output
    actual, expected = (
        strided(run_sample(sample, options), node),
        reference.compute(sample),
    )
    error = None if expected is None else relative_error(sample, actual, strided(expected, node))
    errors = {leaf.name: moved for leaf, moved in packed_weights(Piece(graph, graph.nodes), target).errors.items()}
    tolerance = tolerance or _base_tolerance(target) + allowance(node, errors, options.exact)
    verdict = Verdict(node, len(graph.tensors) - 1, "replay", error, tolerance, float(np.abs(actual).max()))
    return Findings([verdict], (verdict, sample) if verdict.departs else None)

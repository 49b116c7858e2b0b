"""The largest magnitude that each node of a graph computes, measured in f32 on the CPU."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from ov_frontend.cgraph import Tensor
from ov_frontend.decoder import Decoded
from ov_frontend.decoder.batch import Batch, Extent, Span, Step
from ov_frontend.decoder.masking import masked_nodes
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.constants import Weights
from ov_frontend.lowering.interface import Mode
from ov_frontend.lowering.modes import lower
from ov_translators.toolkit import Value, core, opset, ov
from ov_translators.values import as_value, integers, rank

from .properties import compile_properties

_N_SEGMENTS = 8  # the plugin copies the weights of what it runs, so the graph runs a part at a time
_N_OUTPUTS = 4  # logits are large, so only the first few tokens get them


def measure_peaks(decoded: Decoded, weights: Weights, sample: Sequence[int]) -> dict[Tensor, float]:
    extent = Extent(len(sample), n_past=1, n_outputs=min(_N_OUTPUTS, len(sample)))
    lowered = lower(decoded, weights, Mode.STATELESS, extent)
    step = Step(Span.of_text(np.array(sample, np.int32), 0), 0, np.arange(extent.n_outputs, dtype=np.int32))
    batch = Batch.of(step, extent)
    filled = {role.name: role.fill(batch) for role in decoded.inputs.values()}
    parameters = lowered.model.get_parameters()
    inputs = [filled.get(p.friendly_name, np.zeros(p.shape, np.float32)) for p in parameters]

    peaks: dict[Tensor, float] = {}
    for segment, needed_later in _segments(decoded.graph.nodes):
        carried = [as_value(value) for node in needed_later for value in lowered.values[node]]
        outputs = [opset.concat([_peak(lowered.values[node]) for node in segment], 0), *carried]
        model = ov.Model([opset.result(output) for output in outputs], parameters)
        measured, *arrays = core().compile_model(model, "CPU", compile_properties("CPU", True))(inputs).to_tuple()
        peaks.update(zip(segment, measured.tolist(), strict=True))
        for value, array in zip(carried, arrays, strict=True):
            parameters.append(opset.parameter(array.shape, value.get_element_type()))
            inputs.append(array)
            for reader in value.get_target_inputs():
                reader.replace_source_output(parameters[-1].output(0))
    masked = masked_nodes(decoded)
    peaks = {node: peak for node, peak in peaks.items() if node not in masked}
    if not np.isfinite(list(peaks.values())).all():
        raise FrontendError("the model computes NaN or infinity even in f32; its weights may be damaged")
    return peaks


def _segments(nodes: list[Tensor]) -> Iterator[tuple[list[Tensor], list[Tensor]]]:
    """Runs of nodes, each with those of them that later runs read."""
    length = -(-len(nodes) // _N_SEGMENTS)
    for start in range(0, len(nodes), length):
        segment = nodes[start : start + length]
        read_later = {source.root for node in nodes[start + length :] for source in node.src}
        yield segment, [node for node in segment if node in read_later]


def _peak(values: list[Value]) -> Value:
    peaks = [opset.reduce_max(opset.absolute(opset.convert(x, ov.Type.f32)), integers(range(rank(x)))) for x in values]
    return opset.unsqueeze(reduce(opset.maximum, peaks), integers(0))

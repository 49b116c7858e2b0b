"""This package's own translation as the reference: a node at a time, on the CPU, in f32."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.devices.discovery import device_kind
from ov_frontend.devices.properties import compile_properties
from ov_frontend.options import Options
from ov_frontend.pieces import translate
from ov_translators.toolkit import core

from .sample import Sample, strided


def run_sample(sample: Sample, options: Options) -> NDArray[Any]:
    """The memory of the node's root, once the node has run on a device."""
    node, places = sample.graph.output, sample.graph.tensors
    device, kind, exact = options.device, device_kind(options.device), options.exact
    model = translate(sample.graph, device, exact, compact=options.compact)
    feeds = [sample.values[places[int(port.any_name.removeprefix("in_"))]].reshape(port.shape) for port in model.inputs]
    result = core().compile_model(model, device, {} if kind == "NPU" else compile_properties(kind, exact))(feeds)[0]
    if not node.view_src:
        return np.array(result).reshape(-1)
    memory = sample.values[node.root].copy()
    target = strided(memory, node)
    target[:] = result.reshape(target.shape)
    return memory


class ExactReference:
    name = "the exact CPU run"

    def compute(self, sample: Sample) -> NDArray[Any]:
        return run_sample(sample, Options(exact=True))

    def close(self) -> None:
        pass

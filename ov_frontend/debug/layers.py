"""Which layer each tensor belongs to, for people. It is read from the names of the weights."""

import re

from ov_frontend.cgraph import Graph, Op, Tensor

BEFORE, AFTER = -1, 1 << 20  # the embeddings and the head
_LAYER = re.compile(r"blk\.(\d{1,5})\.")


def label(layer: int) -> str:
    return {BEFORE: "input", AFTER: "head"}.get(layer, f"layer {layer}")


def find_layers(graph: Graph) -> dict[Tensor, int]:
    named = {x: int(match[1]) for x in graph.leaves if x.data is not None and (match := _LAYER.match(x.name))}
    last = max(named.values(), default=BEFORE)
    layers: dict[Tensor, int] = {}
    for tensor in graph.tensors:
        layers[tensor] = max([named.get(tensor, BEFORE), *(layers[source] for source in tensor.src)])
        is_head = any(x.root.data is not None and x.root.name.startswith(("output", "token_embd")) for x in tensor.src)
        if is_head and layers[tensor] == last != BEFORE:
            layers[tensor] = AFTER
    # What only prepares another layer's work goes with it: a norm before its weight, a cache, a view.
    readers: dict[Tensor, set[int]] = {tensor: set() for tensor in graph.tensors}
    for tensor in reversed(graph.tensors):
        is_early = layers[tensor] == BEFORE and tensor.op != Op.GET_ROWS and not tensor.is_input
        if len(readers[tensor]) == 1 and (is_early or not tensor.computes or tensor.op in (Op.RMS_NORM, Op.NORM)):
            (layers[tensor],) = readers[tensor]
        for source in tensor.src:
            readers[source].add(layers[tensor])
    return layers

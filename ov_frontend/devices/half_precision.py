"""Keeping a graph within f16's range, which is all that a GPU or an NPU has."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ov_frontend.cgraph import Graph, Op, Tensor, ops
from ov_frontend.decoder import Decoded, decode
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.constants import Weights

from .peaks import measure_peaks

F16_MAX = 65504
SAFE_PEAK = F16_MAX / 4  # a sample is not the worst text that a model will see
_LINEAR_IN_UP = ("GEGLU", "GEGLU_ERF", "GEGLU_QUICK", "REGLU", "SWIGLU")
_NORMS = (Op.NORM, Op.RMS_NORM)

_log = logging.getLogger(__name__)


def guard(decoded: Decoded, weights: Weights, sample: Sequence[int]) -> Decoded | None:
    """If a graph comes near f16's limit on some tokens: that graph with its residual stream scaled down."""
    peaks = measure_peaks(decoded, weights, sample)
    highest = max(peaks.values())
    if highest <= SAFE_PEAK:
        return None
    factor = 2.0 ** -math.ceil(math.log2(highest / SAFE_PEAK))
    scaled = decode(scale_residuals(decoded.graph, factor))
    if highest > F16_MAX and max((left := measure_peaks(scaled, weights, sample)).values()) > F16_MAX:
        raise FrontendError(f"{_report(left, F16_MAX)}, and scaling cannot help; run this model on the CPU")
    report = _report(peaks, F16_MAX if highest > F16_MAX else SAFE_PEAK)
    _log.info("%s; the residual stream is scaled by 1/%d, which changes no result", report, 1 / factor)
    return scaled


def _report(peaks: dict[Tensor, float], limit: float) -> str:
    beyond = [node for node, peak in peaks.items() if peak > limit]
    listed = ", ".join(f"{_label(node)} ({peaks[node]:.2g})" for node in beyond[:3])
    more = f" and {len(beyond) - 3} more nodes (up to {max(peaks.values()):.2g})" if len(beyond) > 3 else ""
    return f"f16's range of {F16_MAX} is {'passed' if limit == F16_MAX else 'approached'} by {listed}{more}"


def _label(node: Tensor) -> str:
    named = node
    while not named.name and named.src:
        named = next((source for source in reversed(named.src) if source.src), named.src[0])
    return node.name or f"{node.op} after {named.name}"


def scale_residuals(graph: Graph, factor: float) -> Graph:
    """A norm gives the same result for any multiple of its input, so feed each a smaller one."""

    @cache
    def scaled(x: Tensor) -> Tensor:
        """`factor * x`, with the factor applied before the step that makes `x` large."""
        match x.op, x.src:
            case Op.RESHAPE, (a,):
                return ops.reshape(scaled(a), *x.ne)
            case Op.TRANSPOSE, (a,) if a.is_contiguous:
                return ops.transpose(scaled(a))
            case _ if x.view_src:
                pass
            case Op.CONT, (a,):
                return replace(x, src=(scaled(a),))
            case Op.MUL_MAT, (a, b) if a.root.computes:  # experts' results, and their shares
                return replace(x, src=(scaled(a), b))
            case Op.MUL_MAT_ID, (experts, rows, ids):
                return replace(x, src=(experts, scaled(rows), ids))
            case Op.ADD, (a, b):
                return replace(x, src=(scaled(a), scaled(b)))
            case Op.MUL, (a, b) if a.op not in _NORMS:
                return replace(x, src=(scaled(a), b))
            case Op.MUL | Op.MUL_MAT, (a, b):
                return replace(x, src=(a, scaled(b)))
            case Op.GET_ROWS, (table, indices) if table.computes:
                return replace(x, src=(scaled(table), indices))
            case Op.SCALE, (a,):
                return ops.scale(a, x.attrs["factor"] * factor, x.attrs["bias"] * factor)
            case Op.GLU, _ if x.attrs["function"] in _LINEAR_IN_UP:
                gate, up = _gate_and_up(x)
                return replace(x, src=(gate, ops.scale(up, factor)))
        return ops.scale(x, factor)

    def change(node: Tensor) -> Tensor:
        if node.op not in _NORMS or node.src[0].view_src:  # a view is a head, not the stream
            return node
        return replace(node, src=(scaled(node.src[0]),), attrs={"eps": node.attrs["eps"] * factor**2})

    return graph.rewrite(change)


def _gate_and_up(glu: Tensor) -> Sequence[Tensor]:
    if len(glu.src) == 2:
        return glu.src
    (both,) = glu.src
    halves = ops.split_rows(both, [glu.ne[0]] * 2)
    return halves[::-1] if glu.attrs["swapped"] else halves


def scale_queries_first(graph: Graph) -> Graph:
    """The product of queries and keys can pass f16's range before attention scales it."""

    def change(node: Tensor) -> Tensor:
        if node.op != Op.FLASH_ATTN_EXT:
            return node
        q, *rest = node.src
        return replace(node, src=(ops.scale(q, node.attrs["scale"]), *rest), attrs={**node.attrs, "scale": 1.0})

    return graph.rewrite(change)

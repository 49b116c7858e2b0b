"""What a runtime must know to drive a set of lowered models."""

from dataclasses import dataclass
from enum import StrEnum

from ov_frontend.cgraph import Op
from ov_frontend.decoder import Decoded, KvCache
from ov_frontend.decoder.roles import Extent, Role
from ov_frontend.errors import FrontendError

DYNAMIC_GRAPH = "openvino_model"  # the file name that OpenVINO GenAI looks for
_MAX_DECODE_GRAPHS = 4
_PAGED_HEAD_ALIGNMENT = 16


class Mode(StrEnum):
    STATEFUL = "stateful"  # dynamic shapes; the model keeps its state
    STATELESS = "stateless"  # dynamic shapes; the caller keeps the state
    STATIC = "static"  # fixed shapes, in several graphs; the caller keeps the state


@dataclass(frozen=True)
class Interface:
    mode: Mode
    n_ctx: int
    n_vocab: int
    graphs: dict[str, Extent | None]
    roles: tuple[Role, ...]
    caches: tuple[KvCache, ...]
    n_states: int  # recurrent ones
    is_pageable: bool  # whether PagedAttention can take the place of all state

    @property
    def static_chunk(self) -> int | None:
        """The tokens in a prefill, if the graphs fix that."""
        return max((extent.n_tokens for extent in self.graphs.values() if extent), default=None)


def describe(decoded: Decoded, mode: Mode, n_ctx: int, chunk: int) -> Interface:
    caches = tuple(decoded.caches.values())
    graphs: dict[str, Extent | None] = {DYNAMIC_GRAPH: None}
    if mode is Mode.STATIC:
        if decoded.states:
            raise FrontendError("a static graph's padding would corrupt recurrent state; use another mode")
        graphs = dict(_static_graphs(n_ctx, min(chunk, n_ctx), caches))
    roles = tuple(dict.fromkeys(decoded.inputs.values()))
    return Interface(mode, n_ctx, decoded.n_vocab, graphs, roles, caches, len(decoded.states), _is_pageable(decoded))


def _static_graphs(n_ctx: int, chunk: int, caches: tuple[KvCache, ...]) -> dict[str, Extent]:
    def extent(n_tokens: int, n_kv: int, n_outputs: int) -> Extent:
        # Attention on NPU 4000 is reported wrong when one KV head has as many rows as it has elements.
        while any(cache.n_heads == 1 and cache.head_size == n_kv for cache in caches):
            n_kv += 16
        return Extent(n_tokens, max(1, n_kv - n_tokens), n_outputs)

    # A step costs what its graph's window costs, however few rows are filled.
    windows = [n_ctx >> halvings for halvings in reversed(range(_MAX_DECODE_GRAPHS))]
    return {
        "prefill": extent(chunk, n_ctx + chunk, 1),
        "prefill_all_logits": extent(chunk, n_ctx + chunk, chunk),
        **{f"decode_{window}": extent(1, window, 1) for window in windows if window >= chunk},
    }


def _is_pageable(decoded: Decoded) -> bool:
    attentions = [node for node in decoded.graph.nodes if node.op == Op.FLASH_ATTN_EXT]
    return (
        not decoded.states
        and 0 < len(decoded.caches) == 2 * len(attentions)
        and all(len(node.src) == 4 and not node.attrs.get("logit_softcap") for node in attentions)
        and all(cache.head_size % _PAGED_HEAD_ALIGNMENT == 0 for cache in decoded.caches.values())
    )

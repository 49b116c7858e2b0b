"""What a runtime must know to drive a set of lowered models."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from enum import StrEnum
from typing import Any

from ov_frontend.cgraph import Op, Tensor
from ov_frontend.cgraph.tensor import COPY_OPS
from ov_frontend.decoder import Decoded, KvCache
from ov_frontend.decoder.batch import Extent
from ov_frontend.decoder.catalogue import role_from_data, role_to_data
from ov_frontend.decoder.masks import Mask
from ov_frontend.decoder.roles import Embeddings, Role
from ov_frontend.options import MAX_CONTEXT
from ov_frontend.records import from_fields

DYNAMIC_GRAPH = "openvino_model"  # the file name that OpenVINO GenAI looks for
_MAX_DECODE_GRAPHS = 4
_SHORT_CHUNK = 16  # for the end of a prompt that cannot be padded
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
    is_pageable: bool  # whether PagedAttention can take the place of all KV caches
    is_batched: bool = False  # whether a stateless model takes several sequences at once
    takes_padding: bool = True  # whether a static graph may be given fewer tokens than it has room for
    max_batch: int | None = None  # tokens in one inference
    is_encoder: bool = False  # it keeps nothing, and its result is hidden states

    def to_data(self) -> dict[str, Any]:
        return asdict(self) | {"roles": list(map(role_to_data, self.roles))}

    @classmethod
    def from_data(cls, fields: dict[str, Any]) -> Interface:
        interface = from_fields(cls, fields, roles=tuple(map(role_from_data, fields["roles"])))
        sizes = [interface.n_ctx, interface.max_batch or 1, interface.n_states + 1]
        sizes += [size for extent in interface.graphs.values() if extent for size in astuple(extent)]
        sizes += [size for cache in interface.caches for size in (cache.n_heads, cache.head_size)]
        if not all(0 < size <= 2 * MAX_CONTEXT for size in sizes):
            raise ValueError("one of its sizes is out of range")
        if not interface.graphs or any(
            (extent is None) == (interface.mode is Mode.STATIC) for extent in interface.graphs.values()
        ):
            raise ValueError(f"its graphs are not those of {interface.mode} mode")
        return interface

    @property
    def is_causal(self) -> bool:
        """If not, a batch's tokens see each other, and so it cannot be run in parts."""
        masks = [role for role in self.roles if isinstance(role, Mask)]
        return not self.is_encoder and all(mask.is_causal and not mask.is_uniform for mask in masks)

    @property
    def embedding_width(self) -> int | None:
        return next((role.width for role in self.roles if isinstance(role, Embeddings)), None)

    @property
    def static_chunk(self) -> int | None:
        """The tokens in a prefill, if the graphs fix that."""
        return max((extent.n_tokens for extent in self.graphs.values() if extent), default=None)


def describe(
    decoded: Decoded,
    mode: Mode,
    n_ctx: int,
    chunk: int,
    takes_padding: bool,
    max_batch: int | None,
    encoder_lengths: Sequence[int],
) -> Interface:
    caches = tuple(decoded.caches.values())
    graphs: dict[str, Extent | None] = {DYNAMIC_GRAPH: None}
    if mode is Mode.STATIC and encoder_lengths:
        graphs = {f"encode_{length}": Extent(length, length, length) for length in encoder_lengths}
    elif mode is Mode.STATIC:
        graphs = dict(_static_graphs(n_ctx, min(chunk, n_ctx, max_batch or chunk), caches, takes_padding))
    return Interface(
        mode=mode,
        n_ctx=n_ctx,
        n_vocab=decoded.n_vocab,
        graphs=graphs,
        roles=tuple(dict.fromkeys(decoded.inputs.values())),
        caches=caches,
        n_states=len(decoded.states),
        is_pageable=_is_pageable(decoded),
        is_batched=mode is Mode.STATELESS and decoded.is_batchable,
        takes_padding=takes_padding,
        max_batch=max_batch,
        is_encoder=bool(encoder_lengths),
    )


def _static_graphs(n_ctx: int, chunk: int, caches: tuple[KvCache, ...], takes_padding: bool) -> dict[str, Extent]:
    def extent(n_tokens: int, n_kv: int, n_outputs: int) -> Extent:
        # Attention on NPU 4000 is reported wrong when one KV head has as many rows as it has elements.
        while any(cache.n_heads == 1 and cache.head_size == n_kv for cache in caches):
            n_kv += 16
        return Extent(n_tokens, max(1, n_kv - n_tokens), n_outputs)

    # A step costs what its graph's window costs, however few rows are filled.
    windows = [n_ctx >> halvings for halvings in reversed(range(_MAX_DECODE_GRAPHS if caches else 1))]
    graphs = {"prefill": extent(chunk, n_ctx + chunk, 1), "prefill_all_logits": extent(chunk, n_ctx + chunk, chunk)}
    if not takes_padding and chunk > _SHORT_CHUNK:
        graphs["prefill_short"] = extent(_SHORT_CHUNK, n_ctx + _SHORT_CHUNK, _SHORT_CHUNK)
    return graphs | {f"decode_{window}": extent(1, window, 1) for window in windows if window >= chunk}


def _is_pageable(decoded: Decoded) -> bool:
    def is_plain(attention: Tensor) -> bool:
        mask = attention.src[-1].root
        while mask.op in COPY_OPS:
            mask = mask.src[0].root
        role, extras = decoded.inputs.get(mask), ("logit_softcap", "max_bias")
        is_causal = len(attention.operands) == 4 and isinstance(role, Mask) and role.is_plain
        return is_causal and not any(map(attention.attrs.get, extras))

    return (
        bool(decoded.caches)
        and decoded.has_plain_attention
        and all(is_plain(node) for node in decoded.graph.nodes if node.op == Op.FLASH_ATTN_EXT)
        and all(cache.head_size % _PAGED_HEAD_ALIGNMENT == 0 for cache in decoded.caches.values())
    )

"""A caller's tokens, embeddings and positions, checked and made into a span."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ov_frontend.decoder.batch import N_PLANES, Indices, Span
from ov_frontend.decoder.roles import PositionPlanes
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.interface import Interface


def checked_tokens(tokens: Sequence[int] | None, interface: Interface) -> Indices:
    ids = np.asarray(tokens)
    if ids.ndim != 1 or not ids.size or ids.dtype.kind not in "iu":
        raise FrontendError("expected a flat list of one or more token ids")
    if (outside := ids[(ids < 0) | (ids >= interface.n_vocab)]).size:
        raise FrontendError(f"the token id {outside[0]} is outside the model's vocabulary of {interface.n_vocab}")
    return ids.astype(np.int32)


def multimodal_span(
    tokens: Sequence[int] | None,
    embeddings: ArrayLike | None,
    positions: ArrayLike | None,
    first_position: int,
    interface: Interface,
) -> Span:
    if not interface.embedding_width:
        raise FrontendError("embeddings and positions need a model that was loaded or converted as multimodal")
    if (tokens is None) == (embeddings is None):
        raise FrontendError("give either tokens or embeddings")
    rows = None if embeddings is None else _checked_embeddings(embeddings, interface.embedding_width)
    ids = checked_tokens(tokens, interface) if rows is None else np.zeros(len(rows), np.int32)
    planes = Span.of_text(ids, first_position).planes
    if positions is not None:
        given = np.atleast_2d(positions)
        shapes = [(n, len(ids)) for n in ((1, N_PLANES - 1, N_PLANES) if PositionPlanes() in interface.roles else (1,))]
        if given.shape not in shapes or given.dtype.kind not in "iu" or not 0 <= given.min() <= given.max() < 2**31:
            raise FrontendError(f"positions must be integers from 0, with the shape {' or '.join(map(str, shapes))}")
        planes[: max(len(given), N_PLANES - 1)] = given
    return Span(ids, planes, rows)


def _checked_embeddings(embeddings: ArrayLike, width: int) -> NDArray[np.float32]:
    rows = np.asarray(embeddings)
    if rows.ndim != 2 or not len(rows) or rows.shape[1] != width or rows.dtype.kind not in "fiu":
        raise FrontendError(
            f"embeddings must be one or more rows of {width} numbers, not {rows.dtype}{list(rows.shape)}"
        )
    if not np.isfinite(rows).all():
        raise FrontendError("the embeddings have NaN or infinite values")
    return rows.astype(np.float32)

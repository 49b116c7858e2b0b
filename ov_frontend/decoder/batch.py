"""What one evaluation is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph.sizes import N_KV, N_OUTPUTS, N_TOKENS, Polynomial

EMPTY = -1  # the position of a cache row that holds no token
N_PLANES = 4  # of rotary positions: time, height, width, and a spare one

Indices = NDArray[np.int32]


@dataclass(frozen=True)
class Extent:
    """The sizes of a graph's inputs."""

    n_tokens: int
    n_past: int
    n_outputs: int

    @property
    def sizes(self) -> dict[Polynomial, int]:
        return {N_TOKENS: self.n_tokens, N_KV: self.n_past + self.n_tokens, N_OUTPUTS: self.n_outputs}


@dataclass(frozen=True)
class Span:
    """A run of tokens, or of embeddings in their place."""

    tokens: Indices
    planes: Indices  # [N_PLANES, tokens]
    embeddings: NDArray[np.float32] | None = None

    @classmethod
    def of_text(cls, tokens: Indices, first_position: int) -> Span:
        planes = np.zeros((N_PLANES, len(tokens)), np.int32)
        planes[:-1] = np.arange(first_position, first_position + len(tokens))
        return cls(tokens, planes)

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: slice | Indices) -> Span:
        return Span(self.tokens[rows], self.planes[:, rows], None if self.embeddings is None else self.embeddings[rows])

    def padded(self, length: int) -> Span:
        return self if length == len(self) else self[np.arange(length, dtype=np.int32) % len(self)]


@dataclass(frozen=True)
class Step:
    """A span to run on top of a sequence's first `n_past` tokens."""

    span: Span
    n_past: int
    outputs: Indices  # of the tokens whose logits are wanted
    earlier: Sequence[int] = ()  # the sequence's tokens, at least up to the span


@dataclass(frozen=True)
class Batch:
    """A step, padded to a graph's sizes. Padding comes after the tokens, where the causal mask hides it."""

    span: Span
    n_real: int
    positions: Indices  # in the sequence, which rotary positions need not follow
    kv_positions: Indices  # of each row that attention reads, the batch's own included
    outputs: Indices
    earlier: Sequence[int]

    @property
    def last_position(self) -> int:
        return int(self.positions[self.n_real - 1])

    @classmethod
    def of(cls, step: Step, extent: Extent | None = None) -> Batch:
        n_real = len(step.span)
        extent = extent or Extent(n_real, step.n_past, len(step.outputs))
        span = step.span.padded(extent.n_tokens)
        positions = np.arange(step.n_past, step.n_past + extent.n_tokens, dtype=np.int32)
        past_positions = np.arange(extent.n_past, dtype=np.int32)
        past_positions[step.n_past :] = EMPTY
        kv_positions = np.concatenate([past_positions, positions])
        return cls(span, n_real, positions, kv_positions, np.resize(step.outputs, extent.n_outputs), step.earlier)

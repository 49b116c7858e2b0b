"""The roles that a graph's inputs play. A role knows how to fill its input for a batch."""

import re
from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .batch import N_PLANES, Batch


@dataclass(frozen=True)
class Role(ABC):
    rank: ClassVar[int] = 2  # of the input, whose outer axes may be spare
    is_per_sequence: ClassVar[bool] = True  # or else all sequences of a batch share it

    @property
    def name(self) -> str:
        """The name of the model's input. Inputs with equal roles are one input."""
        return "_".join([self.kind(), *map(str, astuple(self))])

    @classmethod
    def kind(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @abstractmethod
    def fill(self, batch: Batch) -> NDArray[Any]: ...


@dataclass(frozen=True)
class TokenIds(Role):
    name = "input_ids"

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return batch.span.tokens[None]


@dataclass(frozen=True)
class Positions(Role):
    name = "position_ids"

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return batch.span.planes[:1]


@dataclass(frozen=True)
class PositionPlanes(Role):
    """For M-RoPE: all positions of the first plane, then those of the next."""

    name = "position_planes"

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return batch.span.planes.reshape(1, N_PLANES * len(batch.span))


@dataclass(frozen=True)
class Embeddings(Role):
    """Zeros for tokens. With deepstack, a row goes on with the features for the first layers."""

    width: int
    name = "inputs_embeds"
    rank = 3

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        rows = batch.span.embeddings
        return np.zeros((1, len(batch.span), self.width), np.float32) if rows is None else rows[None]


@dataclass(frozen=True)
class IsToken(Role):
    """1 for a token, and 0 for an embedding."""

    name = "is_token"
    rank = 3

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        return np.full((1, len(batch.span), 1), batch.span.embeddings is None, np.float32)


@dataclass(frozen=True)
class IsReal(Role):
    """1 for a token, and 0 for padding."""

    name = "is_real"
    rank = 4

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        return (np.arange(len(batch.span)) < batch.n_real).astype(np.float32).reshape(1, -1, 1, 1)


@dataclass(frozen=True)
class TailRows(Role):
    """The indices from the last real token's on."""

    count: int
    rank = 1
    is_per_sequence = False

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return np.arange(self.count, dtype=np.int32) + (batch.n_real - 1)


@dataclass(frozen=True)
class OutputIds(Role):
    name = "output_ids"
    rank = 1
    is_per_sequence = False

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return batch.outputs


@dataclass(frozen=True)
class StateCopy(Role):
    """ggml's `s_copy`: the slot that each recurrent state is read from, which is where it was written."""

    first: int
    count: int
    name = "s_copy"
    rank = 1
    is_per_sequence = False

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return np.arange(self.first, self.first + self.count, dtype=np.int32)


@dataclass(frozen=True)
class CrossCache(Role):
    """An encoder's keys for one layer, or its values, transposed. They stay as they are for a whole sequence."""

    part: str  # "key" or "value"
    layer: int
    n_heads: int
    n_rows: int
    head_size: int
    rank = 4
    is_per_sequence = False

    @property
    def name(self) -> str:
        return f"cross.{self.layer}.{self.part}"

    @property
    def shape(self) -> tuple[int, ...]:
        matrix = self.n_rows, self.head_size
        return 1, self.n_heads, *(matrix if self.part == "key" else matrix[::-1])

    def of(self, encoded: NDArray[np.float32]) -> NDArray[np.float32]:
        """From rows that have each layer's key and then its value."""
        rows = encoded.reshape(self.n_rows, -1, 2, self.n_heads, self.head_size)[:, self.layer]
        return (rows[:, 0].transpose(1, 0, 2) if self.part == "key" else rows[:, 1].transpose(1, 2, 0))[None]

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        return np.zeros(self.shape, np.float32)

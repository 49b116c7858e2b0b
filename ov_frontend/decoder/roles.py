"""The roles that a graph's inputs play. A role knows how to fill its input for a batch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

EMPTY = -1  # the position of a cache row that holds no token
MASKED = -32768.0  # stays finite in f16 when a score is added: -inf turns into NaN on an NPU


@dataclass(frozen=True)
class Extent:
    """The sizes of a graph's inputs."""

    n_tokens: int
    n_past: int
    n_outputs: int


@dataclass(frozen=True)
class Batch:
    tokens: NDArray[np.int32]
    positions: NDArray[np.int32]
    kv_positions: NDArray[np.int32]  # of each row that attention reads, the batch's own included
    outputs: NDArray[np.int32]  # the indices of the tokens whose logits are wanted

    @classmethod
    def padded(cls, tokens: NDArray[np.int32], n_past: int, outputs: NDArray[np.int32], extent: Extent) -> "Batch":
        """Padding comes after the tokens, where the causal mask hides it from them."""
        positions = np.arange(n_past, n_past + extent.n_tokens, dtype=np.int32)
        past_positions = np.arange(extent.n_past, dtype=np.int32)
        past_positions[n_past:] = EMPTY
        kv_positions = np.concatenate([past_positions, positions])
        return cls(np.resize(tokens, extent.n_tokens), positions, kv_positions, np.resize(outputs, extent.n_outputs))


@dataclass(frozen=True)
class Role(ABC):
    rank: ClassVar[int] = 2  # of the input, whose outer axes may be spare

    @property
    @abstractmethod
    def name(self) -> str:
        """The name of the model's input. Inputs with equal roles are one input."""

    @abstractmethod
    def fill(self, batch: Batch) -> NDArray[Any]: ...


@dataclass(frozen=True)
class TokenIds(Role):
    name = "input_ids"

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return batch.tokens[None]


@dataclass(frozen=True)
class Positions(Role):
    name = "position_ids"

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return batch.positions[None]


@dataclass(frozen=True)
class OutputIds(Role):
    name = "output_ids"
    rank = 1

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return batch.outputs


@dataclass(frozen=True)
class Mask(Role):
    """Causal. With a window, a token sees that many tokens, itself included."""

    window: int | None = None
    rank = 4

    @property
    def name(self) -> str:
        return f"mask_window_{self.window}" if self.window else "mask"

    def fill(self, batch: Batch) -> NDArray[np.float32]:
        latest = batch.positions[:, None]
        earliest = np.maximum(latest - self.window + 1, 0) if self.window else 0
        visible = (earliest <= batch.kv_positions) & (batch.kv_positions <= latest)
        return np.where(visible, np.float32(0), np.float32(MASKED))[None, None]


@dataclass(frozen=True)
class StateCopy(Role):
    """ggml's `s_copy`: the slot that each recurrent state is read from. A lone sequence never moves."""

    n_slots: int
    name = "s_copy"

    def fill(self, batch: Batch) -> NDArray[np.int32]:
        return np.arange(self.n_slots, dtype=np.int32)[None]

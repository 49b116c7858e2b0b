"""Which layout each kind of tensor gets on each device."""

from collections.abc import Callable
from dataclasses import dataclass

from .blocks import BlockType
from .rotation import Kernel

MAX_ERROR = 0.02  # of a re-encoded tensor: the RMS of the change over the RMS of the file's values


@dataclass(frozen=True)
class Layout:
    bits: int
    group: int | None  # weights that share a scale; None for a whole row
    has_zero_points: bool = False  # fractional ones, with unsigned codes
    scale_type: str = "float16"
    kernel: Kernel | None = None  # that the matrix is rotated for
    max_error: float = MAX_ERROR

    @property
    def bits_per_weight(self) -> float:
        """With f16 scales and no zero points."""
        return self.bits + (16 / self.group if self.group else 0)

    def holds(self, source: BlockType) -> bool:
        """Whether the file's own codes fit."""
        return (self.bits, self.group, self.has_zero_points) == (source.bits, source.group, source.has_mins)


# The layouts to try for a type: the first within its `max_error` is used, or else the last.
type Policy = Callable[[BlockType], list[Layout]]


def exact(source: BlockType) -> list[Layout]:
    return [Layout(source.bits, source.group, source.has_mins, "float32")]


def fast(source: BlockType) -> list[Layout]:
    """For CPU and GPU, whose kernels are slowed by small groups and more so by fractional zero points."""
    if not source.has_mins and (source.bits == 4 or source.bits_per_weight >= 8):
        return [Layout(source.bits, source.group)]
    return [Layout(8, None), Layout(8, 32), *exact(source)]


def by_row_if_close(source: BlockType) -> list[Layout]:
    """Without VNNI, a scale for each row decodes faster than Q8_0's own."""
    if source.bits_per_weight < 8:
        return fast(source)
    return [Layout(8, None, max_error=MAX_ERROR / 2), *fast(source)]


def rotated(kernel: Kernel) -> Policy:
    return lambda source: [Layout(8, None, scale_type="float32", kernel=kernel), *fast(source)]


def bytes_by_row(source: BlockType) -> list[Layout]:
    return [Layout(8, None)]


def npu(source: BlockType) -> list[Layout]:
    """Symmetric i4 in groups or i8 by rows: the most faithful that at most doubles the tensor, or the smallest."""
    if source.bits == 4 and not source.has_mins:
        return [Layout(4, source.group)]
    if source.bits_per_weight >= 4:
        return bytes_by_row(source)
    options = [Layout(4, group) for group in (16, 32, 128)]
    return [next((o for o in options if o.bits_per_weight <= 2 * source.bits_per_weight), options[-1])]


def compact(source: BlockType) -> list[Layout]:
    return npu(source) if source.bits_per_weight < 4 else [Layout(4, 32)]

"""Weights as OpenVINO constants, in the forms that plugins keep compressed."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Tensor, ops
from ov_frontend.errors import FrontendError
from ov_frontend.progress import byte_progress
from ov_frontend.storage import release_pages, worker_pool
from ov_frontend.weights.blocks import BLOCK_TYPES, PLAIN_TYPES, Bytes, has_nan, to_floats, to_halves
from ov_frontend.weights.layouts import Policy, exact
from ov_frontend.weights.packing import pack
from ov_frontend.weights.rotation import Kernel
from ov_translators.toolkit import Value, opset
from ov_translators.values import as_value, converted, floats, integers

from .integer_products import RotatedMatrix
from .ir import KEEP_COMPRESSED
from .ports import element_type
from .shapes import natural_shape
from .stacking import Stack
from .stores import Kept, Pieces, Store, in_memory


@dataclass(frozen=True)
class _Encoded:
    """Plain values; or else codes, scales, and any zero points or row sums."""

    arrays: list[NDArray[Any]]
    types: list[str]  # OpenVINO's names
    n_groups: int = 1  # in a row
    kernel: Kernel | None = None

    @property
    def form(self) -> object:
        return self.types, self.n_groups, self.kernel


class WeightSource(Protocol):
    rotated: dict[Tensor, RotatedMatrix]  # these have no value

    def value(self, leaf: Tensor) -> Value: ...


class Placeholders:
    """Values of the weights' shapes, for looking at a model. Only vectors are read."""

    def __init__(self) -> None:
        self.rotated: dict[Tensor, RotatedMatrix] = {}

    def value(self, leaf: Tensor) -> Value:
        if _is_vector(leaf):
            return Weights({leaf: exact}).value(leaf)
        return as_value(opset.broadcast(converted(floats(0), element_type(leaf)), integers(_shape(leaf))))


class Weights:
    """A graph's weights, packed once. Every model made from them shares their memory."""

    def __init__(
        self,
        plan: Mapping[Tensor, Policy],
        floats_as_f16: bool = False,
        stacks: Sequence[Stack] = (),
        store: Store = in_memory,
    ) -> None:
        """`store` gets the matrices that have at most one scale for each row."""
        self.errors: dict[Tensor, float] = {}  # of each quantised matrix, as `Packed.error`
        self.stacked: dict[Stack, Tensor] = {}  # those of `stacks` whose weights got one layout
        self.rotated: dict[Tensor, RotatedMatrix] = {}
        self._floats_as_f16, self._store = floats_as_f16, store
        self._kept: dict[Tensor, list[Kept]] = {}
        if any(leaf.type in BLOCK_TYPES for leaf in plan):  # a kernel that rounds its input would hide a NaN
            for leaf in plan:
                if leaf.type in PLAIN_TYPES and not leaf.is_integer and has_nan(leaf.type, _data(leaf)):
                    raise _damaged(leaf, "it has NaN values")
        stack_of = {leaf: stack for stack in stacks for leaf in stack}
        self._pack_all(dict.fromkeys(stack_of.get(leaf, (leaf,)) for leaf in plan), plan)

    def value(self, leaf: Tensor) -> Value:
        stored, *scaling = (constant() for constant in self._kept[leaf])
        stored.get_node().set_friendly_name(leaf.name)
        if not scaling:
            values = converted(stored, element_type(leaf))
            if values is not stored:
                values.get_node().rt_info[KEEP_COMPRESSED] = ""
            return values
        scales, *zero_points = scaling
        codes = converted(stored, scales.get_element_type())
        values = opset.multiply(opset.subtract(codes, *zero_points) if zero_points else codes, scales)
        if len(stored.shape) > len(_shape(leaf)):
            values = opset.reshape(values, integers(_shape(leaf)), special_zero=False)
        return converted(as_value(values), element_type(leaf))

    def _pack_all(self, stacks: Iterable[Stack], plan: Mapping[Tensor, Policy]) -> None:
        """Two stacks at a time, so that the workers are not idle between one matrix and the next."""

        def prepare(stack: Stack) -> Stack:
            self._keep(stack, [self._encode(leaf, plan[leaf], workers) for leaf in stack])
            return stack

        progress = byte_progress("Packing weights", sum(_data(leaf).size for leaf in plan))
        with progress, worker_pool() as workers, ThreadPoolExecutor(2) as pool:
            for leaf in chain.from_iterable(pool.map(prepare, stacks, buffersize=8)):
                release_pages(_data(leaf))
                progress.update(_data(leaf).size)

    def _encode(self, leaf: Tensor, policy: Policy, workers: Executor) -> _Encoded:
        if _is_vector(leaf) and not leaf.is_integer:
            return _Encoded([to_floats(leaf.type, _data(leaf))], ["f32"])
        if leaf.type in ("F32", "BF16") and self._floats_as_f16:
            halves = to_halves(leaf.type, _data(leaf))
            if np.isinf(halves).any():
                raise FrontendError(f"the tensor {leaf.name} has values beyond f16's range; run this model on the CPU")
            return _Encoded([halves], ["f16"])
        if leaf.type in PLAIN_TYPES:
            return _Encoded([_data(leaf)], [leaf.type.lower()])
        source = BLOCK_TYPES[leaf.type]
        try:
            packed = pack(source, _data(leaf), _shape(leaf)[-1], policy(source), workers.map)
        except ValueError as error:
            raise _damaged(leaf, str(error)) from None
        self.errors[leaf] = packed.error
        code_type = f"{'u' if packed.layout.has_zero_points else 'i'}{packed.layout.bits}"
        scaling = [array for array in (packed.scales, packed.zero_points, packed.row_sums) if array is not None]
        types = [code_type, *(f"f{8 * array.itemsize}" for array in scaling)]
        return _Encoded([packed.codes, *scaling], types, packed.scales.shape[1], packed.layout.kernel)

    def _keep(self, stack: Stack, parts: list[_Encoded]) -> None:
        first = parts[0]
        if any(part.form != first.form for part in parts):
            for leaf, part in zip(stack, parts, strict=True):
                self._keep((leaf,), [part])
            return
        leaf = stack[0]
        if len(stack) > 1:
            ne: list[Any] = [leaf.ne[0], sum(weight.ne[1] for weight in stack), leaf.ne[2]]
            name = "+".join(weight.name for weight in stack)
            leaf = self.stacked[stack] = ops.weight(name, "F32", ne, np.empty(0))  # its values are only here
        if first.kernel:
            self.rotated[leaf] = RotatedMatrix.of(first.kernel, (part.arrays for part in parts), self._store)
            return
        shape, n_matrices = _shape(leaf), math.prod(_shape(leaf)[:-2])
        if first.n_groups > 1:
            shape = [*shape[:-1], first.n_groups, shape[-1] // first.n_groups]
        values, *scaling = (_by_matrix(some, n_matrices) for some in zip(*(p.arrays for p in parts), strict=True))
        is_reshaped = _is_vector(leaf) or first.n_groups > 1  # by the plugin, which then forgets where it was kept
        self._kept[leaf] = [
            (in_memory if is_reshaped else self._store)(values, first.types[0], shape),
            *(in_memory(some, type, [*shape[:-1], 1]) for some, type in zip(scaling, first.types[1:], strict=True)),
        ]


def _damaged(leaf: Tensor, cause: str) -> FrontendError:
    return FrontendError(f"the tensor {leaf.name} is damaged: {cause}; download the model again")


def _data(leaf: Tensor) -> Bytes:
    assert leaf.data is not None
    return leaf.data


def _shape(leaf: Tensor) -> list[int]:
    shape: list[Any] = list(natural_shape(leaf.ne))
    return shape[1:] if len(shape) > 2 and shape[0] == 1 else shape  # kernels take matrices without the spare axis


def _is_vector(leaf: Tensor) -> bool:
    return leaf.ne[1:] == (1, 1, 1)


def _by_matrix(arrays: Sequence[NDArray[Any]], n_matrices: int) -> Pieces:
    """Each matrix gets the rows of all arrays."""
    matrices = (array.reshape(n_matrices, -1) for array in arrays)
    return list(chain.from_iterable(zip(*matrices, strict=True)))

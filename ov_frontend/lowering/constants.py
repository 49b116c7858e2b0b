"""Weights as OpenVINO constants, in the forms that plugins keep compressed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.cgraph import Tensor
from ov_frontend.errors import FrontendError
from ov_frontend.progress import byte_progress
from ov_frontend.storage import release_pages
from ov_frontend.weights.blocks import BLOCK_TYPES, PLAIN_TYPES, to_floats
from ov_frontend.weights.layouts import Policy
from ov_frontend.weights.packing import Packed, pack
from ov_translators.toolkit import Value, opset, ov
from ov_translators.values import as_value, converted, integers

from .ir import KEEP_COMPRESSED
from .ports import element_type
from .shapes import natural_shape

_WEIGHTS_PER_PART = 1 << 22
_PLAIN_ELEMENTS = {"F32": ov.Type.f32, "F16": ov.Type.f16, "BF16": ov.Type.bf16, "I32": ov.Type.i32}


class Weights:
    """A graph's weights, packed once. Every model made from them shares their memory."""

    def __init__(self, leaves: Mapping[Tensor, Policy], floats_as_f16: bool = False) -> None:
        self._floats_as_f16 = floats_as_f16
        self._stored: dict[Tensor, list[ov.Tensor]] = {}
        self.errors: dict[Tensor, float] = {}  # of each quantised matrix, as `Packed.error`
        with byte_progress("Packing weights", sum(_data(leaf).size for leaf in leaves)) as progress:
            for leaf, policy in leaves.items():
                self._stored[leaf] = self._store(leaf, policy)
                release_pages(_data(leaf))
                progress.update(_data(leaf).size)

    def value(self, leaf: Tensor) -> Value:
        values, *scaling = (ov.op.Constant(tensor, shared_memory=True).output(0) for tensor in self._stored[leaf])
        values.get_node().set_friendly_name(leaf.name)
        if scaling:
            scales, *zero_points = scaling
            values = converted(values, scales.get_element_type())
            values = opset.multiply(opset.subtract(values, *zero_points) if zero_points else values, scales)
            if len(values.shape) > len(_shape(leaf)):
                values = opset.reshape(values, integers(_shape(leaf)), special_zero=False)
        widened = converted(as_value(values), element_type(leaf))
        if not scaling and widened is not values:
            widened.get_node().rt_info[KEEP_COMPRESSED] = ""
        return widened

    def _store(self, leaf: Tensor, policy: Policy) -> list[ov.Tensor]:
        shape = _shape(leaf)
        if leaf.ne[1:] == (1, 1, 1) and not leaf.is_integer:
            return [_tensor(to_floats(leaf.type, _data(leaf)), ov.Type.f32, shape)]
        if leaf.type in ("F32", "BF16") and self._floats_as_f16:
            return [_as_f16(leaf)]
        if leaf.type in PLAIN_TYPES:
            return [_tensor(_data(leaf), _PLAIN_ELEMENTS[leaf.type], shape)]
        source = BLOCK_TYPES[leaf.type]
        try:
            packed = pack(source, _data(leaf), shape[-1], policy(source))
        except ValueError as error:
            raise FrontendError(f"the tensor {leaf.name} is damaged: {error}; download the model again") from None
        self.errors[leaf] = packed.error
        return _packed_tensors(packed, shape)


def _data(leaf: Tensor) -> NDArray[np.uint8]:
    assert leaf.data is not None
    return leaf.data


def _shape(leaf: Tensor) -> list[int]:
    shape: list[Any] = list(natural_shape(leaf.ne))
    return shape[1:] if len(shape) == 3 else shape  # kernels take a matrix without the spare axis


def _as_f16(leaf: Tensor) -> ov.Tensor:
    tensor = ov.Tensor(ov.Type.f16, ov.Shape(_shape(leaf)))
    halves = tensor.data.reshape(-1, leaf.ne[0])
    n_parts = -(-halves.size // _WEIGHTS_PER_PART)
    parts = (np.array_split(rows, min(n_parts, len(rows))) for rows in (halves, _data(leaf).reshape(len(halves), -1)))
    for target, source in zip(*parts, strict=True):
        with np.errstate(over="ignore"):
            target[:] = to_floats(leaf.type, source).reshape(target.shape)
        if np.isinf(target).any():
            raise FrontendError(f"the tensor {leaf.name} has values beyond f16's range; run this model on the CPU")
    return tensor


def _packed_tensors(packed: Packed, shape: list[int]) -> list[ov.Tensor]:
    """Codes, scales and any zero points, shaped to broadcast against each other."""
    layout, n_groups = packed.layout, packed.scales.shape[1]
    if n_groups > 1:
        shape = [*shape[:-1], n_groups, shape[-1] // n_groups]
    code_type = getattr(ov.Type, f"{'u' if layout.has_zero_points else 'i'}{layout.bits}")
    scaling = [array for array in (packed.scales, packed.zero_points) if array is not None]
    return [
        _tensor(packed.codes, code_type, shape),
        *(_tensor(array, ov.Type(array.dtype), [*shape[:-1], 1]) for array in scaling),
    ]


def _tensor(array: NDArray[Any], type: ov.Type, shape: list[int]) -> ov.Tensor:
    tensor = ov.Tensor(type, ov.Shape(shape))
    tensor.data.reshape(-1).view(np.uint8)[:] = array.reshape(-1).view(np.uint8)
    return tensor

"""LoRA adapters and control vectors, from the GGUF files that llama.cpp's tools write."""

import re

import numpy as np

from ov_frontend.cgraph import Tensor, ops
from ov_frontend.errors import FrontendError
from ov_frontend.options import Adapter, Options
from ov_frontend.weights.blocks import is_readable, to_floats
from ov_frontend.weights.gguf_file import GgufFile

from .tensors import FileTensors

_DIRECTION = re.compile(r"direction\.(\d{1,9})")


class Lora:
    """Its products run beside the model's, so quantised weights stay as they are."""

    def __init__(self, adapter: Adapter, architecture: str) -> None:
        file, self._name = _open(adapter), adapter.path.name
        if file.metadata.text("adapter.type", "") != "lora":
            raise FrontendError(
                f"{self._name} is not a LoRA adapter; make one with llama.cpp's convert_lora_to_gguf.py"
            )
        if file.architecture != architecture:
            raise FrontendError(f"{self._name} is for {file.architecture!r}, and the model is {architecture!r}")
        if "adapter.alora.invocation_tokens" in file.metadata:
            raise FrontendError(f"{self._name} is an activated LoRA, which is not supported")
        self._tensors, self._scale = FileTensors(file, owner=f"the adapter {self._name}"), adapter.scale
        self._alpha = file.metadata.number("adapter.lora.alpha", 0.0)
        for name in file.tensors:
            if name.endswith("_norm.weight"):  # as llama.cpp does
                self._tensors.ignore(name)

    def add_to_product(self, product: Tensor, weight: Tensor, x: Tensor, ids: Tensor | None = None) -> Tensor:
        if f"{weight.name}.lora_a" not in self._tensors:
            return product
        a = self._tensors.required(f"{weight.name}.lora_a", weight.ne[0], None, weight.ne[2])
        b = self._tensors.required(f"{weight.name}.lora_b", a.ne[1], *weight.ne[1:])
        change = ops.mul_mat_id(b, ops.mul_mat_id(a, x, ids), ids) if ids else ops.mul_mat(b, ops.mul_mat(a, x))
        return ops.add(product, self._scaled(change, b))

    def add_to_lookup(self, rows: Tensor, table: Tensor, tokens: Tensor) -> Tensor:
        if f"{table.name}.lora_a" not in self._tensors:
            return rows
        a = self._tensors.required(f"{table.name}.lora_a", None, table.ne[1])
        b = self._tensors.required(f"{table.name}.lora_b", a.ne[0], table.ne[0])
        return ops.add(rows, self._scaled(ops.mul_mat(b, ops.get_rows(a, tokens)), b))

    def check_all_used(self) -> None:
        self._tensors.check_all_used()

    def _scaled(self, change: Tensor, b: Tensor) -> Tensor:
        rank = b.ne[0]
        assert isinstance(rank, int)
        return ops.scale(change, self._scale * (self._alpha / rank or 1))


def read_control_vectors(options: Options, width: int, n_layers: int) -> dict[int, np.ndarray]:
    """What is added to the output of each layer."""
    sums: dict[int, np.ndarray] = {}
    for adapter in options.control_vectors:
        name, tensors = adapter.path.name, _open(adapter).tensors
        if not tensors or not all(map(_DIRECTION.fullmatch, tensors)):
            raise FrontendError(f"{name} is not a control vector, whose tensors are all named direction.N")
        for key, stored in tensors.items():
            layer = int(key.partition(".")[2])
            if not 1 <= layer <= n_layers or tuple(stored.ne) != (width,):
                raise FrontendError(
                    f"{name} is for another model: its {key} has the shape {list(stored.ne)}, "
                    f"and this model has {n_layers} layers of width {width}"
                )
            assert stored.data is not None
            sums[layer] = sums.get(layer, 0) + np.float32(adapter.scale) * to_floats(stored.type, stored.data)
    first, last = options.control_vector_layers or (1, n_layers)
    return {n: row for n, row in sums.items() if first <= n <= last}


def _open(adapter: Adapter) -> GgufFile:
    file = GgufFile.open(adapter.path)
    if unknown := sorted({tensor.type for tensor in file.tensors.values() if not is_readable(tensor.type)}):
        raise FrontendError(f"{adapter.path.name} has tensors of {', '.join(unknown)}, which are not supported")
    return file

"""A file's tensors as weights of a graph."""

import re
from collections.abc import Container

from ov_frontend.cgraph import Size, Tensor, ops
from ov_frontend.cgraph.tensor import pad_dims
from ov_frontend.errors import FrontendError
from ov_frontend.weights.gguf_file import GgufFile

# Towers for other modalities, draft heads, embedding and ranking heads, and calibration data.
_AUXILIARY = re.compile(r"(v|a|mm|mtp|draft|cls|dense_\d)\..*|.*\.input_scale")
_LAYER = re.compile(r"blk\.(\d{1,9})\.")


def is_auxiliary(name: str) -> bool:
    """Whether a tensor plays no part in predicting text."""
    return bool(_AUXILIARY.fullmatch(name))


class FileTensors:
    """Checks each tensor's shape, and that none is overlooked."""

    def __init__(self, file: GgufFile, owner: str = "the model") -> None:
        self._stored, self._owner = file.tensors, owner
        self._weights: dict[str, Tensor] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def required(self, name: str, *ne: Size | None) -> Tensor:
        """An axis given as None may have any size."""
        if name not in self:
            raise FrontendError(f"{self._owner} lacks the tensor {name}; download or convert it again")
        stored = self._stored[name]
        sizes = zip(ne, pad_dims(stored.ne), strict=False)
        expected = [max(actual, 1) if size is None else size for size, actual in sizes]  # type: ignore[type-var]
        if pad_dims(expected) != pad_dims(stored.ne):
            raise FrontendError(
                f"the tensor {name} has the shape {list(stored.ne)} and the metadata implies {expected}; "
                f"convert {self._owner} again"
            )
        if name not in self._weights:
            assert stored.data is not None, "check_supported refuses unknown types"
            self._weights[name] = ops.weight(name, stored.type, stored.ne, stored.data)
        return self._weights[name]

    def optional(self, name: str, *ne: Size) -> Tensor | None:
        return self.required(name, *ne) if name in self else None

    def ignore(self, name: str) -> None:
        """For a tensor that another makes redundant."""
        if name in self:
            self.required(name, *self._stored[name].ne)

    def check_all_used(self, draft_layers: Container[int] = ()) -> None:
        def is_draft(name: str) -> bool:
            layer = _LAYER.match(name)
            return layer is not None and int(layer[1]) in draft_layers

        unused = [n for n in self._stored if not (n in self._weights or is_auxiliary(n) or is_draft(n))]
        if unused:
            more = f" and {len(unused) - 3} more" if len(unused) > 3 else ""
            raise FrontendError(
                f"{self._owner} has tensors that the architecture does not use: {', '.join(unused[:3])}{more}; "
                "it is a variant that is not supported"
            )

"""Maxima and means over windows. Attributes list the innermost axis first."""

from collections.abc import Sequence

from .errors import UnsupportedError
from .registry import translates
from .toolkit import Value, opset
from .values import expanded, floats, size, with_rank


@translates("POOL_1D")
def pool_1d(x: Value, *, function: str, window: int, stride: int, padding: int) -> Value:
    """Unlike POOL_2D's, its means leave the padding out. The NPU's compiler fails on `exclude_pad`."""

    def pooled(rows: Value) -> Value:
        return _pool(rows, function, [1, window], [1, stride], [0, padding])

    if function == "AVG" and padding:
        return opset.divide(pooled(x), pooled(expanded(floats(1), [1, size(x, -1)])))
    return pooled(x)


@translates("POOL_2D")
def pool_2d(x: Value, *, function: str, window: Sequence[int], stride: Sequence[int], padding: Sequence[int]) -> Value:
    return _pool(x, function, window[::-1], stride[::-1], padding[::-1])


def _pool(x: Value, function: str, window: Sequence[int], stride: Sequence[int], padding: Sequence[int]) -> Value:
    geometry = {"strides": stride, "pads_begin": padding, "pads_end": padding, "kernel_shape": window}
    match function:
        case "MAX":
            return opset.max_pool(with_rank(x, 4), dilations=[1, 1], **geometry).output(0)
        case "AVG":
            return opset.avg_pool(with_rank(x, 4), exclude_pad=False, **geometry)
    raise UnsupportedError(f"the function {function} has no translation")

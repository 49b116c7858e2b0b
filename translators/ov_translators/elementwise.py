"""Ops that work element by element."""

import math
from collections.abc import Callable

from .registry import UnsupportedError, translates
from .toolkit import Value, opset
from .values import floats, integers, length, rank, with_rank

_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "GELU": lambda x: opset.gelu(x, "TANH"),
    "RELU": opset.relu,
    "SIGMOID": opset.sigmoid,
    "SILU": opset.swish,
    "SOFTPLUS": opset.softplus,
    "TANH": opset.tanh,
}
_GATES = {"GEGLU": "GELU", "REGLU": "RELU", "SWIGLU": "SILU"}


def _repeated_to_fit(b: Value, a: Value) -> Value:
    """ggml repeats `b` along any axis whose size divides `a`'s; OpenVINO only along axes of 1."""
    if rank(b) > rank(a) or length(b, 0) is None:  # its batch must meet that of `a`
        b = with_rank(b, rank(a))
    sizes = [(length(a, axis), length(b, axis)) for axis in range(-min(rank(a), rank(b)), 0)]
    repeats = [whole // part if whole and part and part > 1 else 1 for whole, part in sizes]
    return opset.tile(b, integers(repeats)) if max(repeats) > 1 else b


@translates("ADD")
def add(a: Value, b: Value) -> Value:
    return opset.add(a, _repeated_to_fit(b, a))


@translates("MUL")
def mul(a: Value, b: Value) -> Value:
    return opset.multiply(a, _repeated_to_fit(b, a))


@translates("DIV")
def div(a: Value, b: Value) -> Value:
    return opset.divide(a, _repeated_to_fit(b, a))


@translates("CLAMP")
def clamp(x: Value, *, low: float, high: float) -> Value:
    x = opset.maximum(x, floats(low)) if low > -math.inf else x
    return opset.minimum(x, floats(high)) if high < math.inf else x


@translates("FILL")
def fill(x: Value, *, value: float) -> Value:
    return opset.broadcast(floats(value), opset.shape_of(x))


@translates("SCALE")
def scale(x: Value, *, factor: float, bias: float = 0.0) -> Value:
    scaled = x if factor == 1 else opset.multiply(x, floats(factor))
    return opset.add(scaled, floats(bias)) if bias else scaled


@translates("UNARY")
def unary(x: Value, *, function: str) -> Value:
    if function not in _FUNCTIONS:
        raise UnsupportedError(f"the function {function} has no translation")
    return _FUNCTIONS[function](x)


@translates("GLU")
def glu(gate: Value, up: Value | None = None, *, function: str, swapped: bool = False) -> Value:
    if up is None:
        halves = opset.split(gate, integers(-1), 2).outputs()
        gate, up = reversed(halves) if swapped else halves
    return opset.multiply(unary(gate, function=_GATES.get(function, function)), up)

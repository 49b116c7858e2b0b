"""The functions of UNARY and GLU."""

from collections.abc import Callable

from .elementwise import clamp, scale
from .registry import chosen, strictly, translates
from .toolkit import Value, opset, ov
from .values import floats, integers


def _expm1(x: Value) -> Value:
    return opset.subtract(opset.exp(x), floats(1))


def _xielu(x: Value, *, alpha_n: float, alpha_p: float, beta: float, eps: float) -> Value:
    above = scale(opset.multiply(x, x), factor=alpha_p)
    below = scale(opset.subtract(_expm1(opset.minimum(x, floats(eps))), x), factor=alpha_n)
    return opset.add(opset.select(opset.greater(x, floats(0)), above, below), scale(x, factor=beta))


UNARY_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "ABS": lambda x: opset.absolute(x),
    "CEIL": lambda x: opset.ceiling(x),
    "ELU": lambda x: opset.elu(x, 1.0),
    "EXP": lambda x: opset.exp(x),
    "EXPM1": _expm1,
    "FLOOR": lambda x: opset.floor(x),
    "GELU": lambda x: opset.gelu(x, "TANH"),
    "GELU_ERF": lambda x: opset.gelu(x, "ERF"),
    "GELU_QUICK": lambda x: opset.swish(x, floats(1.702)),
    "HARDSIGMOID": lambda x: opset.hsigmoid(x),
    "HARDSWISH": lambda x: opset.hswish(x),
    "NEG": lambda x: opset.negative(x),
    "RELU": lambda x: opset.relu(x),
    "ROUND": lambda x: opset.round(x, "half_away_from_zero"),
    "SGN": lambda x: opset.sign(x),
    "SIGMOID": lambda x: opset.sigmoid(x),
    "SILU": lambda x: opset.swish(x),
    "SOFTPLUS": lambda x: opset.softplus(x),
    "STEP": lambda x: opset.convert(opset.greater(x, floats(0)), ov.Type.f32),
    "TANH": lambda x: opset.tanh(x),
    "TRUNC": lambda x: opset.multiply(opset.sign(x), opset.floor(opset.absolute(x))),
    "XIELU": _xielu,
}


def _gated_by(function: str) -> Callable[[Value, Value], Value]:
    return lambda gate, up: opset.multiply(UNARY_FUNCTIONS[function](gate), up)


def _limited(gate: Value, up: Value, limit: float) -> tuple[Value, Value]:
    return opset.minimum(gate, floats(limit)), clamp(up, low=-limit, high=limit)


def _swiglu_clamp(gate: Value, up: Value, *, limit: float) -> Value:
    return _gated_by("SILU")(*_limited(gate, up, limit))


def _swiglu_oai(gate: Value, up: Value, *, alpha: float, limit: float) -> Value:
    gate, up = _limited(gate, up, limit)
    return opset.multiply(opset.swish(gate, floats(alpha)), opset.add(up, floats(1)))


GLU_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "GEGLU": _gated_by("GELU"),
    "GEGLU_ERF": _gated_by("GELU_ERF"),
    "GEGLU_QUICK": _gated_by("GELU_QUICK"),
    "REGLU": _gated_by("RELU"),
    "SWIGLU": _gated_by("SILU"),
    "SWIGLU_CLAMP": _swiglu_clamp,
    "SWIGLU_OAI": _swiglu_oai,
}


@translates("UNARY")
def unary(x: Value, *, function: str, **attrs: float) -> Value:
    return strictly(chosen(UNARY_FUNCTIONS, function), [x], attrs)


@translates("GLU")
def glu(gate: Value, up: Value | None = None, *, function: str, swapped: bool = False, **attrs: float) -> Value:
    if up is None:
        halves = opset.split(gate, integers(-1), 2).outputs()
        gate, up = reversed(halves) if swapped else halves
    return strictly(chosen(GLU_FUNCTIONS, function), [gate, up], attrs)


@translates("LEAKY_RELU")
def leaky_relu(x: Value, *, slope: float) -> Value:
    return opset.prelu(x, floats([slope]))

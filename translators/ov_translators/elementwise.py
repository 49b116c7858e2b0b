"""Ops that work element by element."""

import math

from .registry import translates
from .toolkit import Value, opset
from .values import floats, repeated_to_fit


@translates("ADD")
def add(a: Value, b: Value) -> Value:
    return opset.add(a, repeated_to_fit(b, a))


@translates("SUB")
def sub(a: Value, b: Value) -> Value:
    return opset.subtract(a, repeated_to_fit(b, a))


@translates("MUL")
def mul(a: Value, b: Value) -> Value:
    return opset.multiply(a, repeated_to_fit(b, a))


@translates("DIV")
def div(a: Value, b: Value) -> Value:
    return opset.divide(a, repeated_to_fit(b, a))


@translates("CLAMP")
def clamp(x: Value, *, low: float, high: float) -> Value:
    x = opset.maximum(x, floats(low)) if low > -math.inf else x
    return opset.minimum(x, floats(high)) if high < math.inf else x


@translates("SCALE")
def scale(x: Value, *, factor: float, bias: float = 0.0) -> Value:
    scaled = x if factor == 1 else opset.multiply(x, floats(factor))
    return opset.add(scaled, floats(bias)) if bias else scaled


@translates("SQR")
def sqr(x: Value) -> Value:
    return opset.multiply(x, x)


@translates("SQRT")
def sqrt(x: Value) -> Value:
    return opset.sqrt(x)


@translates("LOG")
def log(x: Value) -> Value:
    return opset.log(x)


@translates("SIN")
def sin(x: Value) -> Value:
    return opset.sin(x)


@translates("COS")
def cos(x: Value) -> Value:
    return opset.cos(x)


@translates("SLEEP")
def sleep(x: Value) -> Value:
    return x

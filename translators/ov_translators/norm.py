"""Normalisation."""

from .registry import translates
from .toolkit import Value, opset
from .values import floats, integers, keep_precise


@translates("RMS_NORM")
def rms_norm(x: Value, *, eps: float) -> Value:
    # Plugins fuse exactly this spelling, together with the multiplication by the weight that follows.
    square = opset.power(x, floats(2))
    mean_square = opset.reduce_mean(square, integers([-1]), keep_dims=True)
    padded = opset.add(mean_square, floats(eps))
    root = opset.sqrt(padded)
    inverse = opset.power(root, floats(-1))
    keep_precise(square, mean_square, padded, root, inverse)  # the square of 256 is already beyond f16
    return opset.multiply(x, inverse)

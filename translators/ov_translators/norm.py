"""Normalisation."""

from .registry import translates
from .toolkit import Value, opset
from .values import floats, integers


@translates("RMS_NORM")
def rms_norm(x: Value, *, eps: float) -> Value:
    # Plugins fuse exactly this spelling, together with the multiplication by the weight that follows.
    mean_square = opset.reduce_mean(opset.power(x, floats(2)), integers([-1]), keep_dims=True)
    root = opset.sqrt(opset.add(mean_square, floats(eps)))
    return opset.multiply(x, opset.power(root, floats(-1)))

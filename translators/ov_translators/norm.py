"""Normalisation."""

from .registry import translates
from .toolkit import Value, opset
from .values import fixed, floats, integers, keep_precise, piece, reshaped, sizes, with_rank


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


@translates("NORM")
def norm(x: Value, *, eps: float) -> Value:
    result = opset.mvn(x, integers([-1]), True, eps, "inside_sqrt")
    keep_precise(result)
    return result


@translates("L2_NORM")
def l2_norm(x: Value, *, eps: float) -> Value:
    square = opset.power(x, floats(2))
    total = opset.reduce_sum(square, integers([-1]), keep_dims=True)
    root, least = opset.sqrt(total), floats(eps)
    divisor = opset.maximum(root, least)
    result = opset.divide(x, divisor)
    keep_precise(square, total, root, least, divisor, result)  # nor can f16 hold the usual eps
    return result


@translates("GROUP_NORM")
def group_norm(x: Value, *, n_groups: int, eps: float) -> Value:
    """Groups are rounded up to whole channels, so the last may be smaller."""

    def in_groups(channels: Value, count: int) -> Value:
        return reshaped(norm(reshaped(channels, 0, count, -1), eps=eps), *sizes(channels))

    x = with_rank(x, 4)
    group = -(-fixed(x, 1) // n_groups)
    n_whole, rest = divmod(fixed(x, 1), group)
    if not rest:
        return in_groups(x, n_whole)
    return opset.concat([in_groups(piece(x, 0, -rest, axis=1), n_whole), in_groups(piece(x, -rest, axis=1), 1)], 1)

"""Ops whose result follows from their attributes and sizes."""

import math

import numpy as np

from . import elementwise
from .masks import MASKED
from .registry import translates
from .toolkit import Value, opset, ov
from .values import Sizes, converted, counting, floats, integers, keep_precise, vector, with_rank


@translates("FILL")
def fill(x: Value | None = None, *, value: float, shape: Sizes) -> Value:
    """Of `x` only the shape counts, so it may be left out."""
    filler = floats(MASKED if value == -math.inf else value)
    return opset.broadcast(filler, vector(shape) if x is None else opset.shape_of(x))


@translates("ARANGE")
def arange(*, start: float, step: float, shape: Sizes) -> Value:
    counts = opset.unsqueeze(converted(counting(shape[-1]), ov.Type.f32), integers(0))
    return elementwise.scale(counts, factor=step, bias=start)


@translates("TIMESTEP_EMBEDDING")
def timestep_embedding(steps: Value, *, n_dims: int, max_period: int) -> Value:
    speeds = floats(float(max_period) ** -np.linspace(0, 1, n_dims // 2, endpoint=False))
    angles = opset.multiply(opset.unsqueeze(with_rank(steps, 2), integers(2)), speeds)
    waves = [opset.cos(angles), opset.sin(angles)]
    keep_precise(speeds, angles, *waves)
    rows = opset.concat(waves, 2)
    return opset.pad(rows, integers([0] * 3), integers([0, 0, 1]), "constant") if n_dims % 2 else rows

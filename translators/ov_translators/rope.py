"""Rotary position embeddings, with linear, YaRN and per-frequency scaling."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .context import Context
from .registry import UnsupportedError, translates
from .toolkit import Value, opset, ov
from .values import cut, floats, integers, keep_precise, length, with_rank


@dataclass(frozen=True)
class _Rotation:
    """The attributes of ggml's ROPE."""

    n_dims: int
    mode: str  # NORMAL pairs neighbours; NEOX pairs the first half with the second
    freq_base: float
    freq_scale: float = 1.0
    ext_factor: float = 0.0
    attn_factor: float = 1.0
    n_ctx_orig: int = 0
    beta_fast: float = 32.0
    beta_slow: float = 1.0

    def frequencies(self, factors: NDArray[np.float32]) -> NDArray[np.float64]:
        """Radians per position, for each of the `n_dims` elements."""
        pairs = np.arange(self.n_dims // 2, dtype=np.float64)
        ratio = float(np.float32(self.freq_base ** (-2 / self.n_dims)))
        unscaled_share = self.ext_factor * self._yarn_ramp(pairs) if self.ext_factor else 0.0
        per_pair = ratio**pairs / factors * (self.freq_scale * (1 - unscaled_share) + unscaled_share)
        return np.tile(per_pair, 2) if self.mode == "NEOX" else np.repeat(per_pair, 2)

    @property
    def amplitude(self) -> float:
        return self.attn_factor * (1 - 0.1 * math.log(self.freq_scale) if self.ext_factor else 1)

    def _yarn_ramp(self, pairs: NDArray[np.float64]) -> NDArray[np.float64]:
        """1 for the pairs that turn often within the original context, 0 for those that hardly do."""

        def pair_that_turns(times: float) -> float:
            return self.n_dims / 2 * math.log(self.n_ctx_orig / (times * math.tau), self.freq_base)

        low = max(0, math.floor(pair_that_turns(self.beta_fast)))
        high = min(self.n_dims - 1, math.ceil(pair_that_turns(self.beta_slow)))
        return 1 - np.clip((pairs - low) / max(0.001, high - low), 0, 1)


def _cos_and_sin(rotation: _Rotation, positions: Value, factors: Value | None, n_positions: int | None) -> list[Value]:
    """Each is `[batch, tokens, 1, n_dims]`."""
    if factors is not None and not isinstance(factors.get_node(), ov.op.Constant):
        raise UnsupportedError("its frequency factors are not an F32 weight")
    divisors = np.ones(1, np.float32) if factors is None else factors.get_node().data.reshape(-1)
    frequencies = rotation.frequencies(divisors[: rotation.n_dims // 2])
    if n_positions:  # f16 cannot hold a late angle precisely, but it can hold its cosine
        angles = np.outer(np.arange(n_positions), frequencies)
        tables = [floats(wave(angles) * rotation.amplitude) for wave in (np.cos, np.sin)]
        return [opset.unsqueeze(opset.gather(t, positions, integers(0)), integers(2)) for t in tables]
    steps = opset.convert(opset.unsqueeze(positions, integers([2, 3])), ov.Type.f32)
    speeds = floats(frequencies)
    angles = opset.multiply(steps, speeds)
    waves = [opset.cos(angles), opset.sin(angles)]
    keep_precise(steps, speeds, angles, *waves)
    return waves if rotation.amplitude == 1 else [opset.multiply(w, floats(rotation.amplitude)) for w in waves]


def _quarter_turn(x: Value, rotation: _Rotation) -> Value:
    """Map each pair (a, b) to (-b, a), in the forms that plugins fuse."""
    half = rotation.n_dims // 2
    if rotation.mode == "NEOX":
        return opset.concat([opset.multiply(cut(x, half), floats(-1)), cut(x, 0, half)], -1)
    pairs = opset.reshape(x, integers([0, 0, 0, half, 2]), special_zero=True)
    a, b = opset.split(pairs, integers(-1), 2).outputs()
    turned = opset.concat([opset.multiply(b, floats(-1)), a], -1)
    return opset.reshape(turned, integers([0, 0, 0, rotation.n_dims]), special_zero=True)


@translates("ROPE")
def rope(x: Value, positions: Value, factors: Value | None = None, *, context: Context, **attrs: Any) -> Value:
    if unknown := attrs.keys() - {field.name for field in fields(_Rotation)}:
        raise UnsupportedError(f"the attributes {sorted(unknown)} have no translation")
    rotation = _Rotation(**attrs)
    if rotation.mode not in ("NORMAL", "NEOX"):
        raise UnsupportedError(f"the mode {rotation.mode} has no translation")
    cos, sin = context.shared(
        (rotation, positions, factors),
        lambda: _cos_and_sin(rotation, positions, factors, context.n_positions),
    )
    x = with_rank(x, 4)
    is_partial = rotation.n_dims != length(x, -1)
    head = cut(x, 0, rotation.n_dims) if is_partial else x
    rotated = opset.add(opset.multiply(head, cos), opset.multiply(_quarter_turn(head, rotation), sin))
    return opset.concat([rotated, cut(x, rotation.n_dims)], -1) if is_partial else rotated

"""Rotary position embeddings, with linear, YaRN and per-frequency scaling."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .context import Context
from .errors import UnsupportedError
from .registry import translates
from .toolkit import Value, opset, ov
from .values import (
    Sizes,
    cut,
    fixed,
    floats,
    integers,
    keep_precise,
    length,
    origin,
    rank,
    reshaped,
    transposed,
    with_rank,
)

ROTATES_HALVES = "rotates_halves"  # a mark on the last node of such a rotation
_MODES_WITH_PLANES = ("MROPE", "IMROPE", "VISION")


@dataclass(frozen=True)
class Rotation:
    """The attributes of ggml's ROPE."""

    n_dims: int
    mode: str  # NORMAL pairs neighbours; the others pair the first half with the second
    freq_base: float
    freq_scale: float = 1.0
    ext_factor: float = 0.0
    attn_factor: float = 1.0
    n_ctx_orig: int = 0
    beta_fast: float = 32.0
    beta_slow: float = 1.0
    sections: tuple[int, ...] = ()  # how many pairs follow each of the four planes of positions
    offset: int = 0  # the elements before it are left alone
    has_exact_ramp: bool = False  # YaRN's ramp is not widened to whole pairs

    @classmethod
    def of(cls, attrs: dict[str, Any]) -> Rotation:
        if unknown := attrs.keys() - {field.name for field in fields(cls)}:
            raise UnsupportedError(f"the attributes {sorted(unknown)} have no translation")
        if attrs["mode"] not in ("NORMAL", "NEOX", *_MODES_WITH_PLANES):
            raise UnsupportedError(f"the mode {attrs['mode']} has no translation")
        return cls(**attrs)

    @property
    def width(self) -> int:
        """How many elements turn."""
        return 2 * self.n_dims if self.mode == "VISION" else self.n_dims

    def planes(self) -> NDArray[np.intp]:
        """The plane of positions that each pair follows."""
        sectors = np.arange(self.width // 2) % sum(self.sections)
        if self.mode == "IMROPE":
            return np.where(sectors < 3 * np.take(self.sections, sectors % 3), sectors % 3, 3)
        return np.searchsorted(np.cumsum(self.sections), sectors, side="right")

    def frequencies(self, factors: NDArray[np.float32]) -> NDArray[np.float64]:
        """Radians per position, for each pair."""
        pairs = np.arange(self.width // 2, dtype=np.float64)
        ratio = float(np.float32(self.freq_base ** (-2 / self.n_dims)))
        unscaled_share = self.ext_factor * self._yarn_ramp(pairs) if self.ext_factor else 0.0
        powers = self._places_in_sections() if self.mode == "VISION" else pairs
        return ratio**powers / factors * (self.freq_scale * (1 - unscaled_share) + unscaled_share)

    @property
    def amplitude(self) -> float:
        return self.attn_factor * (1 - 0.1 * math.log(self.freq_scale) if self.ext_factor else 1)

    def _places_in_sections(self) -> NDArray[np.float64]:
        """A plane's frequencies start anew with its section. ggml misses that start after an empty section."""
        starts, restarts, places = [0, *np.cumsum(self.sections[:3])], [0] * 4, []
        for pair, plane in enumerate(self.planes()):
            if (sector := pair % sum(self.sections)) in starts:
                restarts[starts.index(sector)] = pair
            places.append(pair - restarts[plane])
        return np.array(places, np.float64)

    def _yarn_ramp(self, pairs: NDArray[np.float64]) -> NDArray[np.float64]:
        """1 for the pairs that turn often within the original context, 0 for those that hardly do."""

        def pair_that_turns(times: float) -> float:
            return self.n_dims / 2 * math.log(self.n_ctx_orig / (times * math.tau), self.freq_base)

        low, high = pair_that_turns(self.beta_fast), pair_that_turns(self.beta_slow)
        if not self.has_exact_ramp:
            low, high = math.floor(low), math.ceil(high)
        low, high = max(0, low), min(self.n_dims - 1, high)
        return 1 - np.clip((pairs - low) / max(0.001, high - low), 0, 1)


def _pair_of_each_element(n_dims: int, mode: str) -> NDArray[np.intp]:
    return np.arange(n_dims) // 2 if mode == "NORMAL" else np.arange(n_dims) % (n_dims // 2)


def _cos_and_sin(
    rotation: Rotation, positions: Value, factors: Value | None, pairs: NDArray[np.intp], n_positions: int | None
) -> list[Value]:
    """Each is `[batch, tokens, 1, len(pairs)]`."""
    if factors is not None and not isinstance(factors.get_node(), ov.op.Constant):
        raise UnsupportedError("its frequency factors are not an F32 weight")
    divisors = np.ones(1, np.float32) if factors is None else factors.get_node().data.reshape(-1)
    waves = _waves(positions, rotation.frequencies(divisors[: rotation.width // 2])[pairs], n_positions)
    if rotation.mode in _MODES_WITH_PLANES:
        is_followed = floats(rotation.planes()[pairs] == np.arange(4)[:, None, None])
        by_plane = (opset.multiply(reshaped(wave, 0, 4, -1, len(pairs)), is_followed) for wave in waves)
        waves = [opset.unsqueeze(opset.reduce_sum(wave, integers(1)), integers(2)) for wave in by_plane]
    return waves if rotation.amplitude == 1 else [opset.multiply(w, floats(rotation.amplitude)) for w in waves]


def _waves(positions: Value, frequencies: NDArray[np.float64], n_positions: int | None) -> list[Value]:
    if n_positions:  # f16 cannot hold a late angle precisely, but it can hold its cosine
        angles = np.outer(np.arange(n_positions), frequencies)
        tables = [floats(wave(angles)) for wave in (np.cos, np.sin)]
        return [opset.unsqueeze(opset.gather(t, positions, integers(0)), integers(2)) for t in tables]
    steps = opset.convert(opset.unsqueeze(positions, integers([2, 3])), ov.Type.f32)
    speeds = floats(frequencies)
    angles = opset.multiply(steps, speeds)
    waves = [opset.cos(angles), opset.sin(angles)]
    keep_precise(steps, speeds, angles, *waves)
    return waves


def _quarter_turn(x: Value, n_dims: int, mode: str) -> Value:
    """Map each pair (a, b) to (-b, a), in the forms that plugins fuse."""
    half, outer = n_dims // 2, [0] * (rank(x) - 1)
    if mode != "NORMAL":
        return opset.concat([opset.multiply(cut(x, half), floats(-1)), cut(x, 0, half)], -1)
    if origin(x, past=("Reshape", "Slice", "Squeeze", "Unsqueeze", "VariadicSplit")) == "Transpose":
        # Fused, the CPU's kernel for neighbours would swallow the Transpose and then read out of bounds.
        swapped = opset.gather(x, integers(np.arange(n_dims) ^ 1), integers(len(outer)))
        return opset.multiply(swapped, floats([-1, 1] * half))
    a, b = opset.split(reshaped(x, *outer, half, 2), integers(-1), 2).outputs()
    return reshaped(opset.concat([opset.multiply(b, floats(-1)), a], -1), *outer, n_dims)


def _turn(x: Value, cos: Value, sin: Value, n_dims: int, mode: str) -> Value:
    turned = opset.add(opset.multiply(x, cos), opset.multiply(_quarter_turn(x, n_dims, mode), sin))
    if mode != "NORMAL":
        turned.rt_info[ROTATES_HALVES] = ""
    return turned


def _turn_joined_heads(x: Value, cos: Value, sin: Value, n_dims: int, context: Context) -> Value:
    """Neighbours pair up alike in a head and in a row of all heads."""
    n_heads = fixed(x, 2)

    def for_each_head() -> list[Value]:
        return [opset.tile(reshaped(wave, 0, 0, n_dims), integers([1, 1, n_heads])) for wave in (cos, sin)]

    waves = context.shared((cos, sin, n_heads), for_each_head)
    rows = _turn(reshaped(x, 0, 0, n_heads * n_dims), waves[0], waves[1], n_heads * n_dims, "NORMAL")
    return reshaped(rows, 0, 0, n_heads, n_dims)


def _rotate(x: Value, cos: Value, sin: Value, n_dims: int, mode: str, context: Context) -> Value:
    x = with_rank(x, 4)
    is_partial = n_dims != length(x, -1)
    head = cut(x, 0, n_dims) if is_partial else x
    if mode == "NORMAL" and context.joins_heads_to_rotate:
        rotated = _turn_joined_heads(head, cos, sin, n_dims, context)
    else:
        rotated = _turn(head, cos, sin, n_dims, mode)
    return opset.concat([rotated, cut(x, n_dims)], -1) if is_partial else rotated


def _rope(
    x: Value, positions: Value, factors: Value | None, rotation: Rotation, context: Context, is_back: bool
) -> Value:
    pairs = _pair_of_each_element(rotation.width, rotation.mode)
    cos, sin = context.shared(
        (rotation, positions, factors),
        lambda: _cos_and_sin(rotation, positions, factors, pairs, context.n_positions),
    )
    sin = opset.negative(sin) if is_back else sin
    if not rotation.offset:
        return _rotate(x, cos, sin, rotation.width, rotation.mode, context)
    skipped, rest = opset.variadic_split(with_rank(x, 4), integers(3), integers([rotation.offset, -1])).outputs()
    return opset.concat([skipped, _rotate(rest, cos, sin, rotation.width, rotation.mode, context)], -1)


@translates("ROPE")
def rope(x: Value, positions: Value, factors: Value | None = None, *, context: Context, **attrs: Any) -> Value:
    return _rope(x, positions, factors, Rotation.of(attrs), context, is_back=False)


@translates("ROPE_BACK")
def rope_back(x: Value, positions: Value, factors: Value | None = None, *, context: Context, **attrs: Any) -> Value:
    return _rope(x, positions, factors, Rotation.of(attrs), context, is_back=True)


@translates("ROPE_CACHE")
def rope_cache(
    positions: Value, factors: Value | None = None, *, context: Context, shape: Sizes, **attrs: Any
) -> Value:
    """A cosine and a sine for each pair. Nothing reads the rest of a row, so it repeats them."""
    rotation = Rotation.of(attrs)
    pairs = np.resize(np.arange(rotation.n_dims // 2), shape[-1] // 2)
    waves = _cos_and_sin(rotation, positions, factors, pairs, context.n_positions)
    return reshaped(transposed(opset.concat(waves, 2)), 0, 0, shape[-1])


@translates("ROPE_FAST")
def rope_fast(x: Value, cache: Value, *, n_dims: int, mode: str, context: Context) -> Value:
    def spread() -> list[Value]:
        rows, pairs = opset.unsqueeze(with_rank(cache, 3), integers(2)), _pair_of_each_element(n_dims, mode)
        return [opset.gather(rows, integers(2 * pairs + wave), integers(3)) for wave in range(2)]

    cos, sin = context.shared((cache, n_dims, mode), spread)
    return _rotate(x, cos, sin, n_dims, mode, context)

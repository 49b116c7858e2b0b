"""A model's rotary position settings."""

from dataclasses import asdict, dataclass

from ov_frontend.cgraph import Tensor, ops
from ov_frontend.errors import FrontendError
from ov_frontend.weights.metadata import Metadata

from .tensors import FileTensors

_SCALINGS = ("none", "linear", "yarn", "longrope")


@dataclass(frozen=True)
class RopeAttributes:
    n_dims: int
    mode: str
    freq_base: float
    freq_scale: float
    ext_factor: float
    attn_factor: float
    n_ctx_orig: int
    sections: tuple[int, ...]


@dataclass(frozen=True)
class Rope:
    attributes: RopeAttributes
    positions: Tensor
    factors: Tensor | None

    def __call__(self, x: Tensor) -> Tensor:
        return ops.rope(x, self.positions, self.factors, **asdict(self.attributes))


def read_attributes(keys: Metadata, mode: str, head_size: int) -> RopeAttributes:
    scaling = keys.text("rope.scaling.type", "linear")
    if scaling not in _SCALINGS:
        raise FrontendError(f"rope.scaling.type is {scaling!r}; supported: {', '.join(_SCALINGS)}")
    n_dims = keys.integer("rope.dimension_count", head_size, minimum=2)
    if n_dims % 2 or n_dims > head_size:
        raise FrontendError(f"rope.dimension_count is {n_dims}; it must be even and at most {head_size}")
    factor = keys.number("rope.scaling.factor", keys.number("rope.scale_linear", 0.0))
    return RopeAttributes(
        n_dims=n_dims,
        mode=mode,
        # Ollama spells the base of Gemma 3 with `global`.
        freq_base=keys.number("rope.freq_base", keys.number("rope.global.freq_base", 1e4, above=1), above=1),
        freq_scale=1 / factor if factor > 0 and scaling != "none" else 1.0,
        ext_factor=float(scaling == "yarn"),
        attn_factor=keys.number("rope.scaling.attn_factor", 1.0),
        n_ctx_orig=_original_context(keys),
        sections=_read_sections(keys) if mode in ("MROPE", "IMROPE") else (),
    )


def _read_sections(keys: Metadata) -> tuple[int, ...]:
    if keys.text("rope.section_order", "tyxz") != "tyxz":
        raise FrontendError("rope.section_order must be tyxz in this architecture")
    sections = keys.integers("rope.dimension_sections")
    if len(sections) not in (3, 4) or not any(sections[:3]):  # Ollama leaves the fourth out
        raise FrontendError(f"rope.dimension_sections is {sections[:8]}; it must be 3 or 4 counts, not all zero")
    return (*sections, 0)[:4]


def uses_long_factors(keys: Metadata, n_ctx: int) -> bool:
    """As in llama.cpp, the size of the context decides, rounded up to 256, and not the position."""
    return n_ctx + -n_ctx % 256 > _original_context(keys)


def read_factors(tensors: FileTensors, n_dims: int, is_long: bool) -> Tensor | None:
    """Llama 3's divisors for the frequencies, or LongRoPE's."""
    names = "rope_freqs", "rope_factors_long", "rope_factors_short"
    fixed, long, short = (tensors.optional(f"{name}.weight", n_dims // 2) for name in names)
    return fixed or (long if is_long else short)


def _original_context(keys: Metadata) -> int:
    return keys.integer("rope.scaling.original_context_length", 0) or keys.integer("context_length")

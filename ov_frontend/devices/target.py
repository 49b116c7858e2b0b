"""What a model is converted for."""

from dataclasses import dataclass

from ov_frontend.errors import FrontendError
from ov_frontend.lowering.interface import Mode
from ov_frontend.options import Options
from ov_frontend.weights.rotation import Kernel
from ov_translators.toolkit import ov

from .discovery import device_kind
from .processor import integer_kernel
from .rules import DYNAMIC_SHAPES


@dataclass(frozen=True)
class Target:
    kind: str  # CPU, GPU or NPU
    exact: bool
    compact: bool
    is_portable: bool = True  # or else it runs only here, in a session
    kernel: Kernel | None = None  # for rotated matrices

    @classmethod
    def of(cls, options: Options, is_portable: bool = True) -> Target:
        kind = device_kind(options.device)
        may_rotate = kind == "CPU" and not (is_portable or options.exact or options.compact)
        return cls(kind, options.exact, options.compact, is_portable, integer_kernel() if may_rotate else None)

    def mode(self, wanted: str | None) -> Mode:
        if self.kind != "NPU":
            return Mode(wanted or Mode.STATEFUL)
        if wanted not in (None, Mode.STATIC):  # the rules would find this too, but only after converting
            raise FrontendError(f"the NPU would reject {DYNAMIC_SHAPES}, which a {wanted} model has")
        return Mode.STATIC

    @property
    def needs_f16_weights(self) -> bool:
        """In the place of bf16, which these devices lack, and f32, which they would round anyway."""
        return self.kind != "CPU" and not self.exact

    @property
    def cache_type(self) -> ov.Type:
        """Of a cache that the caller keeps."""
        return ov.Type.f32 if self.exact or self.kind == "CPU" else ov.Type.f16

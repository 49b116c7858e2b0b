"""What a model is converted for."""

from dataclasses import dataclass

from ov_frontend.lowering.interface import Mode
from ov_frontend.options import Options
from ov_frontend.weights import layouts
from ov_translators.toolkit import ov

from .discovery import device_kind


@dataclass(frozen=True)
class Target:
    kind: str  # CPU, GPU or NPU
    exact: bool
    compact: bool

    @classmethod
    def of(cls, options: Options) -> "Target":
        return cls(device_kind(options.device), options.exact, options.compact)

    @property
    def default_mode(self) -> Mode:
        return Mode.STATIC if self.kind == "NPU" else Mode.STATEFUL

    @property
    def weight_policy(self) -> layouts.Policy:
        if self.exact or self.compact:
            return layouts.exact if self.exact else layouts.compact
        return layouts.npu if self.kind == "NPU" else layouts.fast

    @property
    def needs_f16_weights(self) -> bool:
        """In the place of bf16, which these devices lack, and f32, which they would round anyway."""
        return self.kind != "CPU" and not self.exact

    @property
    def cache_type(self) -> ov.Type:
        """Of a cache that the caller keeps."""
        return ov.Type.f32 if self.exact or self.kind == "CPU" else ov.Type.f16

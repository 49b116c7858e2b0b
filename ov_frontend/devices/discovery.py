"""Which devices this machine has."""

import re

from ov_frontend.errors import FrontendError
from ov_translators.toolkit import core

_LIKELY_CAUSES = {
    "CPU": "OpenVINO's CPU plugin may not support this processor",
    "GPU": "it needs an Intel GPU, Intel's OpenCL driver and, on Linux, membership of the group `render`",
    "NPU": "it needs a Core Ultra processor, Intel's NPU driver and, on Linux, access to /dev/accel/accel0",
}


def device_kind(device: str) -> str:
    """CPU, GPU or NPU."""
    match = re.fullmatch(r"(CPU|GPU|NPU)(\.\d+)?", device)
    if not match:
        raise FrontendError(f"unknown device {device!r}; choose CPU, GPU, GPU.1 or NPU")
    return match[1]


def available_devices() -> dict[str, str]:
    """Each device's name and its full name."""
    return {device: core().get_property(device, "FULL_DEVICE_NAME") for device in core().available_devices}


def require_device(device: str) -> None:
    kind = device_kind(device)
    if device == "CPU":  # listing devices loads every plugin, which is slow
        return
    present = core().available_devices
    if device not in present and device.removesuffix(".0") not in present and f"{device}.0" not in present:
        raise FrontendError(f"there is no {device} here, only {', '.join(present)}; {_LIKELY_CAUSES[kind]}")

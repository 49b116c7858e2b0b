"""OpenVINO, imported without its telemetry. Every other module takes it from here."""

# ruff: noqa: TID251
import importlib
import sys
from functools import cache
from typing import Any

_CONVERTER = "openvino.tools.ovc"  # sends a usage event when imported; `openvino` tolerates its absence


def _import_converter_on_demand(name: str) -> Any:
    if name != "convert_model":
        raise AttributeError(f"module 'openvino' has no attribute {name!r}")
    return importlib.import_module(_CONVERTER).convert_model


if "openvino" not in sys.modules:
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        # A host program that calls `openvino.convert_model` itself still finds it.
        vars(importlib.import_module("openvino")).setdefault("__getattr__", _import_converter_on_demand)
    finally:
        del sys.modules[_CONVERTER]

import openvino as ov  # noqa: E402
import openvino.opset13 as opset  # noqa: E402
from openvino._offline_transformations import paged_attention_transformation  # noqa: E402
from openvino.opset17.ops import grouped_matmul  # noqa: E402

type Value = ov.Output


@cache
def core() -> ov.Core:
    return ov.Core()


__all__ = ["Value", "core", "grouped_matmul", "opset", "ov", "paged_attention_transformation"]

"""The properties that each plugin compiles with."""

from typing import Any


def compile_properties(kind: str, exact: bool, threads: int | None = None) -> dict[str, Any]:
    # The plugins' default cache is 8-bit, which costs accuracy and gains no speed.
    properties: dict[str, Any] = {
        "PERFORMANCE_HINT": "LATENCY",
        "KV_CACHE_PRECISION": "f32" if exact else "f16",
    }
    if exact or kind == "CPU":  # some processors would otherwise compute in bf16 or f16
        properties["INFERENCE_PRECISION_HINT"] = "f32"
    if exact:
        properties["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
    if kind == "CPU":
        properties["SNIPPETS_MODE"] = "DISABLE"  # its attention is wrong when tokens and heads are as many
        if threads:
            properties["INFERENCE_NUM_THREADS"] = threads
    return properties

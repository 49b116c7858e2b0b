"""The properties that each plugin compiles with."""

from typing import Any

from ov_frontend.errors import FrontendError

from .folding import MOST_FOLDED

THREADS = "INFERENCE_NUM_THREADS"


def compile_properties(kind: str, exact: bool, threads: int | None = None) -> dict[str, Any]:
    """For a CPU or a GPU."""
    properties: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY", **accuracy_properties(exact)}
    if exact or kind == "CPU":  # some processors would otherwise compute in bf16 or f16
        properties["INFERENCE_PRECISION_HINT"] = "f32"
    if kind == "CPU":
        properties["SNIPPETS_MODE"] = "DISABLE"  # its attention is wrong when tokens and heads are as many
        if threads:
            properties[THREADS] = threads
    return properties


def accuracy_properties(exact: bool) -> dict[str, str]:
    """Those that a model can also carry within itself, for other runtimes."""
    if exact:
        return {"KV_CACHE_PRECISION": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    return {"KV_CACHE_PRECISION": "f16"}  # the default is 8-bit, which costs accuracy and gains no speed


def npu_properties(bank: str, exact: bool = False) -> dict[str, str]:
    """NPUW compiles one layer for all, and keeps one copy of the weights for the graphs that name a bank."""
    if exact:
        raise FrontendError("an NPU computes in f16, so it cannot be exact; drop --exact or use the CPU")
    return {
        "NPU_USE_NPUW": "YES",
        "NPUW_DEVICES": "NPU",
        "NPUW_FOLD": "YES",
        **MOST_FOLDED,
        "NPUW_FUNCALL_FOR_ALL": "YES",
        "NPUW_WEIGHTS_BANK": bank,
        "NPUW_DQ": "YES",
        "NPUW_DQ_FULL": "NO",
        "NPU_COMPILER_DYNAMIC_QUANTIZATION": "YES",
        "NPU_COMPILATION_MODE_PARAMS": "compute-layers-with-higher-precision=Sqrt,Power,ReduceMean,Add_RMSNorm",
    }

"""Write docs/ops.md from the registry of translators."""

import inspect
from dataclasses import fields
from pathlib import Path

from ov_frontend.cgraph.tensor import COPY_OPS, VIEW_OPS
from ov_translators.activations import GLU_FUNCTIONS, UNARY_FUNCTIONS
from ov_translators.registry import TRANSLATORS
from ov_translators.rope import Rotation

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"
_TEXT = """\
# Ops

Every op that libggml runs on the CPU is translated, except for training ops and callbacks. An option without a
translation is an error. `python tools/op_table.py` writes this page.

## Translators

Operands are in ggml's order, and those in brackets are optional. `ov_frontend/capture/params.py` reads the attributes
from `op_params`. Lowering itself handles {lowered}.

{ops}

## Functions of UNARY

{unary}

## Functions of GLU

{glu}

## Differences from libggml

| Op | Difference |
|---|---|
| `FILL`, `LIGHTNING_INDEXER`, `TOP_K_MASK` | -32768 stands for -inf, and anything below -16000 is hidden |
| `FLASH_ATTN_EXT` | Without sinks, a token whose whole row is hidden gets meaningless values, not zeros |
| `FLASH_ATTN_EXT` | With `rows`, one sequence and several tokens, the NPU compiler fails |
| `TOP_K` | A row may be shorter than `k`. Its last index then repeats |
| `ARGSORT`, `TOP_K` | Equal elements may come in another order |
| `ROPE`, `ROPE_BACK` | Frequency factors must be an F32 weight |
| `REPEAT`, binary ops, masks | Where both operands have a dynamic axis, its sizes must be equal |
| `IM2COL*`, `WIN_*`, `UPSCALE`, `SOLVE_TRI`, circular `PAD` | The axes that they work along must be fixed |
| `ACC` | Rows that overlap all add up, as they do in ggml only in place |
| `RWKV_WKV7` | With fixed sizes, every token is unrolled |
| All | They compute in f32 and index in i32, whatever type ggml stores |
"""


def page():
    ops = [
        (name, _operands(function), _attributes(function), function.__module__.rpartition(".")[2] + ".py")
        for name, function in sorted(TRANSLATORS.items())
    ]
    unary, glu = (
        _table(["Function", "Attributes"], [(name, _attributes(function)) for name, function in functions.items()])
        for functions in (UNARY_FUNCTIONS, GLU_FUNCTIONS)
    )
    lowered = ", ".join(f"`{op}`" for op in sorted(COPY_OPS | VIEW_OPS))
    return _TEXT.format(
        lowered=lowered, ops=_table(["Op", "Operands", "Attributes", "File"], ops), unary=unary, glu=glu
    )


def _operands(function):
    operands = (p for p in inspect.signature(function).parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD)
    return ", ".join(p.name if p.default is p.empty else f"[{p.name}]" for p in operands)


def _attributes(function):
    parameters = inspect.signature(function).parameters
    names = [p.name for p in parameters.values() if p.kind is p.KEYWORD_ONLY and p.name not in ("context", "shape")]
    if function.__module__ == Rotation.__module__ and "attrs" in parameters:
        names += [field.name for field in fields(Rotation)]
    return ", ".join(names)


def _table(header, rows):
    lines = [f"| `{name}` | {' | '.join(cells)} |" for name, *cells in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

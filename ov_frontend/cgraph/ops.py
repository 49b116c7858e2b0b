"""Constructors for tensors, with the names, operand order and result shapes of ggml's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .sizes import Size, divide, product
from .tensor import MAX_DIMS, Op, Tensor, dense_strides, pad_dims


def _new(op: Op, ne: Sequence[Size], /, *src: Tensor | None, type: str = "F32", **attrs: Any) -> Tensor:
    ne = pad_dims(ne)
    return Tensor(op, type, ne, dense_strides(ne), tuple(tensor for tensor in src if tensor), attrs)


def _alias(op: Op, x: Tensor, ne: Sequence[Size], nb: Sequence[Size], offset: Size = 0) -> Tensor:
    return Tensor(op, x.type, tuple(ne), tuple(nb), (x,), view_src=x.root, offset=x.offset + offset)


def _require(condition: bool, problem: str, *tensors: Tensor) -> None:
    if not condition:
        raise ValueError(f"{problem}: {', '.join(map(repr, tensors))}")


def named(name: str, x: Tensor) -> Tensor:
    return replace(x, name=name)


def with_sources(x: Tensor, src: Sequence[Tensor]) -> Tensor:
    return x if tuple(src) == x.src else replace(x, src=tuple(src))


# Leaves


def weight(name: str, type: str, ne: Sequence[int], data: NDArray[Any]) -> Tensor:
    return replace(_new(Op.NONE, ne, type=type), name=name, data=data.reshape(-1).view(np.uint8))


def input_(name: str, type: str, ne: Sequence[Size], **annotations: Any) -> Tensor:
    """`annotations` say what the graph's structure cannot, such as a mask's `window`."""
    return replace(_new(Op.NONE, ne, type=type, **annotations), name=name, is_input=True)


def state(name: str, type: str, ne: Sequence[Size]) -> Tensor:
    """Memory that starts as zeros and lasts from one evaluation to the next."""
    return named(name, _new(Op.NONE, ne, type=type))


# Views


def view(x: Tensor, ne: Sequence[Size], nb: Sequence[Size], offset: Size = 0) -> Tensor:
    return _alias(Op.VIEW, x, pad_dims(ne), (*nb, *[nb[-1] * ne[-1]] * (MAX_DIMS - len(nb))), offset)


def reshape(x: Tensor, *ne: Size) -> Tensor:
    _require(x.is_contiguous and product(ne) == x.n_elements, f"cannot reshape to {list(ne)}", x)
    return _alias(Op.RESHAPE, x, pad_dims(ne), dense_strides(pad_dims(ne)))


def narrow(x: Tensor, start: Size, width: Size) -> Tensor:
    """A part of each row."""
    return _alias(Op.VIEW, x, (width, *x.ne[1:]), x.nb, start * x.nb[0])


def split_rows(x: Tensor, widths: Sequence[Size]) -> list[Tensor]:
    return [narrow(x, sum(widths[:index]), width) for index, width in enumerate(widths)]


def as_heads(x: Tensor, n_heads: int) -> Tensor:
    """`[width, tokens]`, whose rows need not be adjacent, as `[head size, heads, tokens]`."""
    size = divide(x.ne[0], n_heads)[0]
    return view(x, [size, n_heads, x.ne[1]], [1, size, x.nb[1]])


def permute(x: Tensor, *destinations: int) -> Tensor:
    """Move axis `i` to `destinations[i]`."""
    sources = [destinations.index(axis) for axis in range(MAX_DIMS)]
    return _alias(Op.PERMUTE, x, [x.ne[axis] for axis in sources], [x.nb[axis] for axis in sources])


def transpose(x: Tensor) -> Tensor:
    return replace(permute(x, 1, 0, 2, 3), op=Op.TRANSPOSE)


# Copies and writes


def cont(x: Tensor, *ne: Size) -> Tensor:
    _require(not ne or product(ne) == x.n_elements, f"cannot copy to {list(ne)}", x)
    return _new(Op.CONT, ne or x.ne, x, type=x.type)


def cpy(x: Tensor, destination: Tensor) -> Tensor:
    _require(x.n_elements == destination.n_elements, "a copy needs equal sizes", x, destination)
    return replace(_alias(Op.CPY, destination, destination.ne, destination.nb), src=(x, destination))


def set_rows(destination: Tensor, rows: Tensor, indices: Tensor) -> Tensor:
    _require(rows.ne[:2] == (destination.ne[0], indices.ne[0]), "rows do not fit", destination, rows, indices)
    result = _alias(Op.SET_ROWS, destination, destination.ne, destination.nb)
    return replace(result, src=(rows, indices, destination))


def in_place(result: Tensor) -> Tensor:
    """Make an op overwrite its first operand, as ggml's `_inplace` constructors do."""
    x = result.src[0]
    return replace(result, nb=x.nb, view_src=x.root, offset=x.offset)


# Arithmetic


def get_rows(table: Tensor, indices: Tensor) -> Tensor:
    type = table.type if table.is_integer else "F32"
    return _new(Op.GET_ROWS, (table.ne[0], *indices.ne[:3]), table, indices, type=type)


def add(a: Tensor, b: Tensor) -> Tensor:
    return _new(Op.ADD, a.ne, a, b)


def mul(a: Tensor, b: Tensor) -> Tensor:
    return _new(Op.MUL, a.ne, a, b)


def div(a: Tensor, b: Tensor) -> Tensor:
    return _new(Op.DIV, a.ne, a, b)


def clamp(x: Tensor, low: float, high: float) -> Tensor:
    return _new(Op.CLAMP, x.ne, x, low=low, high=high)


def fill(x: Tensor, value: float) -> Tensor:
    return _new(Op.FILL, x.ne, x, value=value)


def sum_rows(x: Tensor) -> Tensor:
    return _new(Op.SUM_ROWS, (1, *x.ne[1:]), x)


def top_k(x: Tensor, k: int) -> Tensor:
    return _new(Op.TOP_K, (k, *x.ne[1:]), x, type="I32")


def concat(a: Tensor, b: Tensor, dim: int) -> Tensor:
    ne = [size + b.ne[axis] if axis == dim else size for axis, size in enumerate(a.ne)]
    return _new(Op.CONCAT, ne, a, b, type=a.type, dim=dim)


def repeat(x: Tensor, *ne: Size) -> Tensor:
    return _new(Op.REPEAT, ne, x, type=x.type)


def scale(x: Tensor, factor: float, bias: float = 0.0) -> Tensor:
    return _new(Op.SCALE, x.ne, x, factor=factor, bias=bias)


def unary(function: str, x: Tensor) -> Tensor:
    return _new(Op.UNARY, x.ne, x, function=function)


def glu(function: str, gate: Tensor, up: Tensor | None = None, *, swapped: bool = False) -> Tensor:
    """Without `up`, the two halves of each row of `gate` are the gate and the value."""
    width = gate.ne[0] if up else gate.ne[0] // 2  # type: ignore[operator]
    return _new(Op.GLU, (width, *gate.ne[1:]), gate, up, function=function, swapped=swapped)


def norm(x: Tensor, eps: float) -> Tensor:
    return _new(Op.NORM, x.ne, x, eps=eps)


def rms_norm(x: Tensor, eps: float) -> Tensor:
    return _new(Op.RMS_NORM, x.ne, x, eps=eps)


def mul_mat(a: Tensor, b: Tensor) -> Tensor:
    _require(a.ne[0] == b.ne[0], "rows differ in length", a, b)
    return _new(Op.MUL_MAT, (a.ne[1], *b.ne[1:]), a, b)


def mul_mat_id(experts: Tensor, x: Tensor, ids: Tensor) -> Tensor:
    _require(experts.ne[0] == x.ne[0] and x.ne[2] == ids.ne[1], "the operands do not fit", experts, x, ids)
    return _new(Op.MUL_MAT_ID, (experts.ne[1], *ids.ne[:2]), experts, x, ids)


def conv_along_rows(kernel: Tensor, x: Tensor, stride: int) -> Tensor:
    """CONV_2D on rows alone, padded by half an odd kernel."""
    ne = divide(x.ne[0], stride)[0], 1, kernel.ne[3], x.ne[3]
    geometry = {"stride": (stride, 1), "padding": (divide(kernel.ne[0], 2)[0], 0), "dilation": (1, 1)}
    return _new(Op.CONV_2D, ne, kernel, x, type="F32", **geometry)


def rope_cache(positions: Tensor, factors: Tensor | None, head_size: int, **attrs: Any) -> Tensor:
    return _new(Op.ROPE_CACHE, (head_size, positions.ne[0]), positions, factors, **attrs)


def rope_fast(x: Tensor, cache: Tensor) -> Tensor:
    return _new(Op.ROPE_FAST, x.ne, x, cache, n_dims=cache.attrs["n_dims"], mode=cache.attrs["mode"])


def rope(x: Tensor, positions: Tensor, factors: Tensor | None = None, **attrs: Any) -> Tensor:
    return _new(Op.ROPE, x.ne, x, positions, factors, **attrs)


def soft_max(x: Tensor, mask: Tensor | None = None, *, scale: float = 1.0) -> Tensor:
    return _new(Op.SOFT_MAX, x.ne, x, mask, scale=scale)


def flash_attn_ext(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *, scale: float, logit_softcap: float = 0.0
) -> Tensor:
    ne = (v.ne[0], q.ne[2], q.ne[1], q.ne[3])
    return _new(Op.FLASH_ATTN_EXT, ne, q, k, v, mask, scale=scale, logit_softcap=logit_softcap)


# Recurrences


def ssm_conv(history: Tensor, kernel: Tensor) -> Tensor:
    return _new(Op.SSM_CONV, (history.ne[1], history.ne[0] - kernel.ne[0] + 1, history.ne[2]), history, kernel)


def gated_delta_net(
    q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor, state: Tensor, n_snapshots: int = 1
) -> Tensor:
    """The outputs, and then the states after each of the last `n_snapshots` tokens, the latest first."""
    size, n_heads, n_tokens, n_sequences = v.ne
    ne = size * n_heads, (n_tokens + n_snapshots * size) * n_sequences
    return _new(Op.GATED_DELTA_NET, ne, q, k, v, log_decay, beta, state, n_snapshots=n_snapshots)


def parts(node: Tensor) -> list[Tensor]:
    """Views of the results that an op packs into one buffer. Most ops have one result: themselves."""
    match node.op:
        case Op.GATED_DELTA_NET:
            shapes = [node.src[2].ne, *[node.src[5].ne] * node.attrs["n_snapshots"]]
        case Op.SSM_SCAN:
            states, x = node.src[:2]
            shapes = [x.ne, *[(*states.ne[:3], x.ne[3])] * node.attrs["n_snapshots"]]
        case Op.GATED_LINEAR_ATTN | Op.RWKV_WKV6 | Op.RWKV_WKV7:
            shapes = [node.src[0].ne, node.src[-1].ne]
        case _:
            return [node]
    starts = accumulate(map(product, shapes), initial=0)
    return [view(node, ne, dense_strides(ne), start) for ne, start in zip(shapes, starts, strict=False)]

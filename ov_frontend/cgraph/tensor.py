"""The tensor: a node of the graph, or one of its leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .sizes import Size, product

MAX_DIMS = 4


class Op(StrEnum):
    """ggml's op names."""

    NONE = "NONE"
    VIEW = "VIEW"
    RESHAPE = "RESHAPE"
    PERMUTE = "PERMUTE"
    TRANSPOSE = "TRANSPOSE"
    CONT = "CONT"
    CPY = "CPY"
    DUP = "DUP"
    ACC = "ACC"
    ADD = "ADD"
    ADD_ID = "ADD_ID"
    ADD_REL_POS = "ADD_REL_POS"
    ARANGE = "ARANGE"
    ARGMAX = "ARGMAX"
    ARGSORT = "ARGSORT"
    CLAMP = "CLAMP"
    COL2IM_1D = "COL2IM_1D"
    CONCAT = "CONCAT"
    CONV_2D = "CONV_2D"
    CONV_2D_DW = "CONV_2D_DW"
    CONV_3D = "CONV_3D"
    CONV_TRANSPOSE_1D = "CONV_TRANSPOSE_1D"
    CONV_TRANSPOSE_2D = "CONV_TRANSPOSE_2D"
    COS = "COS"
    COUNT_EQUAL = "COUNT_EQUAL"
    CUMSUM = "CUMSUM"
    DIAG = "DIAG"
    DIV = "DIV"
    DSV4_HC_COMB = "DSV4_HC_COMB"
    DSV4_HC_POST = "DSV4_HC_POST"
    DSV4_HC_PRE = "DSV4_HC_PRE"
    FILL = "FILL"
    FLASH_ATTN_EXT = "FLASH_ATTN_EXT"
    GATED_DELTA_NET = "GATED_DELTA_NET"
    GATED_LINEAR_ATTN = "GATED_LINEAR_ATTN"
    GET_REL_POS = "GET_REL_POS"
    GET_ROWS = "GET_ROWS"
    GLU = "GLU"
    GROUP_NORM = "GROUP_NORM"
    IM2COL = "IM2COL"
    IM2COL_3D = "IM2COL_3D"
    L2_NORM = "L2_NORM"
    LEAKY_RELU = "LEAKY_RELU"
    LIGHTNING_INDEXER = "LIGHTNING_INDEXER"
    LOG = "LOG"
    MEAN = "MEAN"
    MUL = "MUL"
    MUL_MAT = "MUL_MAT"
    MUL_MAT_ID = "MUL_MAT_ID"
    NORM = "NORM"
    OUT_PROD = "OUT_PROD"
    PAD = "PAD"
    PAD_REFLECT_1D = "PAD_REFLECT_1D"
    POOL_1D = "POOL_1D"
    POOL_2D = "POOL_2D"
    REPEAT = "REPEAT"
    RMS_NORM = "RMS_NORM"
    ROLL = "ROLL"
    ROPE = "ROPE"
    ROPE_BACK = "ROPE_BACK"
    ROPE_CACHE = "ROPE_CACHE"  # ik_llama's
    ROPE_FAST = "ROPE_FAST"  # likewise
    RWKV_WKV6 = "RWKV_WKV6"
    RWKV_WKV7 = "RWKV_WKV7"
    SCALE = "SCALE"
    SET = "SET"
    SET_ROWS = "SET_ROWS"
    SIN = "SIN"
    SLEEP = "SLEEP"
    SOFT_MAX = "SOFT_MAX"
    SOLVE_TRI = "SOLVE_TRI"
    SQR = "SQR"
    SQRT = "SQRT"
    SSM_CONV = "SSM_CONV"
    SSM_SCAN = "SSM_SCAN"
    SUB = "SUB"
    SUM = "SUM"
    SUM_ROWS = "SUM_ROWS"
    TIMESTEP_EMBEDDING = "TIMESTEP_EMBEDDING"
    TOP_K = "TOP_K"
    TOP_K_MASK = "TOP_K_MASK"
    TRI = "TRI"
    UNARY = "UNARY"
    UPSCALE = "UPSCALE"
    WIN_PART = "WIN_PART"
    WIN_UNPART = "WIN_UNPART"


VIEW_OPS = frozenset({Op.VIEW, Op.RESHAPE, Op.PERMUTE, Op.TRANSPOSE})
COPY_OPS = frozenset({Op.CONT, Op.CPY, Op.DUP})


def pad_dims(ne: Sequence[Size]) -> tuple[Size, ...]:
    return (*ne, *[1] * (MAX_DIMS - len(ne)))


def dense_strides(ne: Sequence[Size]) -> tuple[Size, ...]:
    return tuple(product(ne[:axis]) for axis in range(len(ne)))


@dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """As in ggml, `ne` and `nb` list the innermost axis first. Strides and offsets count elements.

    A tensor with a `view_src` lives in that tensor's memory. If it also computes, it writes there.
    """

    op: str
    type: str  # ggml's name for it: F32, I32, Q4_K, ...
    ne: tuple[Size, ...]
    nb: tuple[Size, ...]
    src: tuple[Tensor, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    view_src: Tensor | None = None
    offset: Size = 0
    name: str = ""  # for people only: names need not be unique, and nothing is decided by them
    data: NDArray[np.uint8] | None = None  # a weight's bytes, as ggml stores them
    is_input: bool = False

    @property
    def root(self) -> Tensor:
        """The tensor that owns this one's memory."""
        return self.view_src or self

    @property
    def operands(self) -> list[Tensor | None]:
        """`src` in ggml's slots. The attribute `absent` lists those that an optional operand leaves empty."""
        operands: list[Tensor | None] = list(self.src)
        for slot in self.attrs.get("absent", ()):
            operands.insert(slot, None)
        return operands

    @property
    def computes(self) -> bool:
        return self.op != Op.NONE and self.op not in VIEW_OPS

    @property
    def is_integer(self) -> bool:
        return self.type in ("I8", "I16", "I32", "I64")

    @property
    def n_elements(self) -> Size:
        return product(self.ne)

    @property
    def is_contiguous(self) -> bool:
        axes = zip(self.ne, self.nb, dense_strides(self.ne), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in axes)

    def as_leaf(self) -> Tensor:
        """Of a root: itself if it is a weight, and otherwise an input in its place."""
        return (
            self
            if self.data is not None
            else Tensor(Op.NONE, self.type, self.ne, self.nb, name=self.name, is_input=True)
        )

    def as_view_of(self, root: Tensor) -> Tensor:
        return Tensor(Op.VIEW, self.type, self.ne, self.nb, (root,), view_src=root, offset=self.offset, name=self.name)

    def __repr__(self) -> str:
        kind = "" if self.op == Op.NONE else f"{self.op} "
        return f"{kind}{self.name!r} {self.type}{list(self.ne)}"

"""Keep a static graph's padding out of its recurrent state."""

from functools import cache

from ov_frontend.cgraph import N_TOKENS, Graph, Op, Size, Tensor, ops
from ov_frontend.cgraph.sizes import divide, product, substitute
from ov_frontend.cgraph.tensor import dense_strides
from ov_frontend.decoder import Decoded
from ov_frontend.decoder.roles import IsReal, StateCopy, TailRows

_SCANS = (Op.GATED_DELTA_NET, Op.SSM_SCAN)
_NO_STEP = 1000.0


def tolerates_padding(decoded: Decoded) -> bool:
    """Whether each state depends on the tokens only in ways that `skip_padding` mends."""
    writes = [node for node in decoded.graph.nodes if node.view_src]
    overwritten = {node.root for node in writes} - set(decoded.states)

    @cache
    def is_safe(x: Tensor) -> bool:
        root = x.root
        if _is_tail(x):
            return True
        if _counts_tokens(*x.ne) or root in overwritten:
            return False
        if root.op in _SCANS:
            return len(ops.parts(root)) == 2  # earlier snapshots would be those of padding
        if root.is_input:
            return isinstance(decoded.inputs.get(root), StateCopy)
        return all(map(is_safe, root.src))

    return all(is_safe(source) for node in writes if node.root in decoded.states for source in node.src)


def skip_padding(graph: Graph) -> Graph:
    """Scans pass over the padding, and windows on the last tokens end at the last real one."""
    is_real = ops.input_("is_real", "F32", [1, 1, N_TOKENS], role=IsReal())

    def change(node: Tensor) -> Tensor:
        if not node.computes:
            return node
        src = [_real_tail(source) if _is_tail(source) else source for source in node.src]
        if node.op == Op.GATED_DELTA_NET:
            src[3:5] = (ops.mul(gate, is_real) for gate in src[3:5])
        elif node.op == Op.SSM_SCAN:  # the step is a softplus of this
            src[2] = ops.add(src[2], ops.scale(ops.reshape(is_real, 1, N_TOKENS), _NO_STEP, -_NO_STEP))
        return ops.with_sources(node, src)

    return graph.rewrite(change)


def _counts_tokens(*sizes: Size) -> bool:
    return any(substitute(size, {N_TOKENS: 0}) != size for size in sizes)


def _is_tail(x: Tensor) -> bool:
    return _counts_tokens(x.offset) and not _counts_tokens(*x.ne) and x.root.op not in _SCANS and x.ne[3] == 1


def _real_tail(tail: Tensor) -> Tensor:
    stride, rest = divide(tail.offset, N_TOKENS)
    time = next((axis for axis in range(3) if tail.nb[axis] == stride and tail.ne[axis] != 1), 3)
    others, length = [axis for axis in range(4) if axis != time], tail.ne[time]
    assert isinstance(length, int)
    ne, nb = [tail.ne[axis] for axis in others], [tail.nb[axis] for axis in others]
    steps = ops.view(tail.root, [*ne, N_TOKENS + length - 1], [*nb, stride], rest + stride)
    picked = ops.get_rows(
        ops.cont(steps, product(ne), steps.ne[3]), ops.input_("tail_rows", "I32", [length], role=TailRows(length))
    )
    strides = dict(zip([*others, time], dense_strides([*ne, length]), strict=True))
    return ops.view(picked, tail.ne, [strides[axis] for axis in range(4)])

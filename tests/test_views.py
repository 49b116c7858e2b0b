"""Views and writes, against NumPy's strided arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from harness import evaluate, lower_alone, op_counts
from ov_frontend.cgraph import N_TOKENS, Graph, ops
from ov_frontend.cgraph.sizes import substitute

shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4)


def strided(memory, view, n_tokens=0):
    *sizes, offset = (substitute(size, {N_TOKENS: n_tokens}) for size in (*view.ne, *view.nb, view.offset))
    return as_strided(memory.reshape(-1)[offset:], sizes[:4][::-1], [4 * stride for stride in sizes[4:][::-1]])


def counting(root, n_tokens=0):
    ne = [substitute(size, {N_TOKENS: n_tokens}) for size in root.ne]
    return np.arange(np.prod(ne), dtype=np.float32).reshape(ne[::-1])


@st.composite
def any_strides(draw):
    ne = draw(shapes)
    nb, offset = [draw(st.integers(0, 12)) for _ in ne], draw(st.integers(0, 9))
    length = offset + 1 + sum((n - 1) * stride for n, stride in zip(ne, nb, strict=True)) + draw(st.integers(0, 9))
    return ops.view(ops.input_("x", "F32", [length]), ne, nb, offset)


@st.composite
def slices_of(draw, root):
    """A permuted, stepped slice: the kind of view that models make, which never overlaps itself."""
    starts = [draw(st.integers(0, n - 1)) for n in root.ne]
    steps = [draw(st.integers(1, 2)) for _ in root.ne]
    ne = [draw(st.integers(1, len(range(*bounds)))) for bounds in zip(starts, root.ne, steps, strict=True)]
    nb = [stride * step for stride, step in zip(root.nb, steps, strict=True)]
    return ops.permute(ops.view(root, ne, nb, int(np.dot(starts, root.nb))), *draw(st.permutations(range(4))))


roots = shapes.map(lambda ne: ops.input_("x", "F32", ne))


@settings(max_examples=300)
@given(any_strides() | roots.flatmap(slices_of))
def test_any_view_reads_what_numpy_reads(view):
    memory = counting(view.root)
    result = evaluate(Graph.build(ops.scale(view, 2.0)), {view.root: memory})
    expected = 2 * strided(memory, view)
    np.testing.assert_array_equal(result.reshape((1,) * (4 - result.ndim) + result.shape), expected, strict=True)


@settings(max_examples=150)
@given(st.data(), roots)
def test_a_view_made_before_a_write_sees_it(data, root):
    read, written = data.draw(slices_of(root)), data.draw(slices_of(root))
    new = ops.input_("new", "F32", [written.n_elements])
    memory, values = counting(root), -1 - counting(new)
    graph = Graph.build(ops.scale(read, 2.0), after=[read, ops.cpy(new, written)])
    result = evaluate(graph, {root: memory, new: values})
    strided(memory, written)[...] = values.reshape(written.ne[::-1])
    np.testing.assert_array_equal(result.reshape(-1), 2 * strided(memory, read).reshape(-1))


def test_a_read_before_a_write_does_not_see_it():
    x = ops.input_("x", "F32", [4, 3])
    before = ops.scale(x, 10.0)
    graph = Graph.build(ops.add(before, x), after=[before, ops.in_place(ops.scale(ops.transpose(x), 2.0))])
    np.testing.assert_array_equal(evaluate(graph, {x: counting(x)}), 12 * counting(x)[0])


T = N_TOKENS
SYMBOLIC = {  # the root's shape; the view's ne, nb and offset; the ops that it may cost
    "nothing": ([8, T], [8, T], [1, 8], 0, ""),
    "heads": ([8, T], [4, 2, T], [1, 4, 8], 0, "Reshape"),
    "heads first": ([4, 2, T], [4, T, 2], [1, 8, 4], 0, "Transpose"),
    "part of a fused row": ([22, T], [4, 2, T], [1, 4, 22], 7, "Slice Reshape"),
    "last token": ([8, T], [8], [1], 8 * T - 8, "Reshape Slice"),
    "tail of each row": ([T + 3, 5], [3, 5], [1, T + 3], T, "Slice"),
    "second of two results": ([6 * T + 12], [4, 3], [1, 4], 6 * T, None),
    "overlapping windows": ([T + 3, 2, T], [4, T, 2], [1, 1, T + 3], 0, "Reshape Gather"),
}


@pytest.mark.parametrize("case", SYMBOLIC)
def test_symbolic_views(case):
    root_ne, ne, nb, offset, allowed = SYMBOLIC[case]
    root, tokens = ops.input_("x", "F32", root_ne), ops.input_("tokens", "F32", [T])
    view = ops.view(root, ne, nb, offset)
    graph = Graph.build(ops.scale(view, 2.0), after=[tokens])
    for n in (1, 5):
        result = evaluate(graph, {root: counting(root, n), tokens: counting(tokens, n)})
        np.testing.assert_array_equal(result.reshape(-1), 2 * strided(counting(root, n), view, n).reshape(-1))
    moves = [
        n for n in lower_alone(graph).get_ops() if n.get_type_name() in ("Reshape", "Slice", "Transpose", "Gather")
    ]
    used = {node.get_type_name() for node in moves if node.get_element_type().is_real()}
    assert used == set(allowed.split()) if allowed is not None else "Gather" not in used


def test_a_strided_view_of_a_weight():
    values = np.arange(48, dtype=np.float32).reshape(6, 8)
    x = ops.input_("x", "F32", [4, 2])
    graph = Graph.build(ops.mul_mat(ops.view(ops.weight("w", "F32", [8, 6], values), [4, 3], [1, 16], 2), x))
    np.testing.assert_array_equal(evaluate(graph, {x: counting(x)})[0], counting(x)[0, 0] @ values[::2, 2:6].T)
    assert op_counts(lower_alone(graph))["MatMul"] == 1

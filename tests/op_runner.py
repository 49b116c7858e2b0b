"""A case of the op table as libggml builds and runs it, and as we read it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ggml_reference import DTYPES, Workspace
from ov_frontend.capture.bare import read_graph
from ov_frontend.cgraph import N_KV, N_TOKENS, Graph
from ov_frontend.cgraph.sizes import substitute

SIZES = (5, 7)  # of the tokens and the cache rows, unless a test says otherwise


class Layout(IntEnum):
    """A kernel that accepts one also accepts those before it. Given another, ggml aborts or misreads it."""

    DENSE = 0
    GAPS = 1  # between rows
    STRIDED = 2  # gaps along every axis
    PERMUTED = 3  # the outer axes, reversed
    TRANSPOSED = 4  # all axes, reversed


@dataclass(frozen=True)
class Leaf:
    ne: tuple
    draw: Callable  # from a generator, a shape and the number of cache rows
    type: str = "F32"
    is_input: bool = True
    accepts: Layout = Layout.TRANSPOSED


@dataclass(frozen=True)
class Call:
    constructor: str
    arguments: tuple

    def then(self, setter, *arguments):
        return Call("adjust", (setter, self, *arguments))

    @property
    def leaves(self):
        nested = (a.leaves if isinstance(a, Call) else [a] for a in self.arguments if isinstance(a, Call | Leaf))
        return [leaf for leaves in nested for leaf in leaves]


@dataclass(frozen=True)
class Case:
    call: Call
    accepts: Layout = Layout.DENSE
    tolerance: float = 2e-5
    is_batchable: bool = True  # whether the spare axis may hold several sequences

    @property
    def is_symbolic(self):
        return any(not isinstance(size, int) for leaf in self.call.leaves for size in leaf.ne)


@dataclass(frozen=True)
class Run:
    graph: Graph
    values: dict
    expected: np.ndarray


def run(case, layout=Layout.DENSE, sizes=SIZES, seed=0):
    """Weights are the same for every seed."""
    bound, values = dict(zip((N_TOKENS, N_KV), sizes, strict=True)), []
    generators = {True: np.random.default_rng(seed + 1), False: np.random.default_rng(0)}

    def build(part):
        if isinstance(part, Call):
            return getattr(ggml, part.constructor)(*map(build, part.arguments))
        if not isinstance(part, Leaf):
            return substitute(part, bound) if isinstance(part, type(N_TOKENS)) else part
        shape = tuple(substitute(size, bound) for size in part.ne[::-1])
        array = np.asarray(part.draw(generators[part.is_input], shape, sizes[1]), DTYPES[part.type])
        stored, view = _laid_out(array.reshape(((1,) * 4 + shape)[-4:]), min(layout, part.accepts))
        root = ggml.tensor(part.type, stored, part.is_input)
        ggml.adjust("set_name", root, str(len(values)).encode())
        values.append(stored)
        return view(ggml, root)

    with Workspace() as ggml:
        output = build(case.call)
        graph = read_graph(ggml.graph(output).value)
        expected = ggml.compute(output, graph.output.type, graph.output.ne)
    return Run(graph, {leaf: values[int(leaf.name)] for leaf in graph.leaves}, expected)


def _laid_out(array, layout):
    """The memory that holds an array, and how ggml views the array in it."""
    if layout == Layout.DENSE:
        return array, lambda ggml, root: root
    if layout >= Layout.PERMUTED:
        n_fixed = int(layout == Layout.PERMUTED)
        ne = array.shape[::-1]
        moved = [axis for axis in range(n_fixed, 4) if ne[axis] > 1]
        order = [dict(zip(moved, moved[::-1], strict=True)).get(axis, axis) for axis in range(4)]
        return array.T.transpose(order).T, lambda ggml, root: ggml.permute(root, *order)
    margins = [int(layout == Layout.STRIDED and size > 1) for size in array.shape[:3]] + [2]
    stored = np.ascontiguousarray(np.pad(array, [(margin, margin) for margin in margins], constant_values=3))
    nb = [int(np.prod(stored.shape[axis + 1 :])) * stored.itemsize for axis in range(4)]
    offset = int(np.dot(margins, nb))
    return stored, lambda ggml, root: ggml.view_4d(root, *array.shape[::-1], *nb[2::-1], offset)


def symbolic(case):
    """The case's graph for any sizes. Each size is linear in either symbol, so four graphs determine it."""
    (t, kv), built = SIZES, {}
    graphs = [
        run(case, sizes=(t + more_tokens, kv + more_rows)).graph for more_rows in (0, 1) for more_tokens in (0, 1)
    ]

    def fitted(a, b, c, d):
        return a + (N_TOKENS - t) * (b - a) + (N_KV - kv) * (c - a) + (N_TOKENS - t) * (N_KV - kv) * (a - b - c + d)

    for versions in zip(*(graph.tensors for graph in graphs), strict=True):
        first = versions[0]
        built[first] = replace(
            first,
            ne=tuple(map(fitted, *(x.ne for x in versions), strict=False)),
            nb=tuple(map(fitted, *(x.nb for x in versions), strict=False)),
            offset=fitted(*(x.offset for x in versions)),
            src=tuple(built[source] for source in first.src),
            view_src=built.get(first.view_src),
        )
    return Graph(tuple(built.values()), built[graphs[0].output])

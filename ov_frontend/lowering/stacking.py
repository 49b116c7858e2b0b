"""Projections of one input as one product with their stacked weights, which saves kernel launches."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache

from ov_frontend.cgraph import Graph, Op, Tensor, ops

Stack = tuple[Tensor, ...]


def find_stacks(graph: Graph) -> list[Stack]:
    """Weight matrices that multiply the same tensor, and are read by nothing else."""
    n_readers = Counter(source for tensor in graph.tensors for source in tensor.src)
    by_input = defaultdict(list)
    for node in graph.nodes:
        if node.op == Op.MUL_MAT:
            weight, x = node.src
            if weight.data is not None and n_readers[weight] == 1 and weight.ne[1] != 1 and weight.ne[2:] == (1, 1):
                by_input[x].append(weight)
    return [tuple(weights) for weights in by_input.values() if len(weights) > 1]


def stack_projections(graph: Graph, stacked: Mapping[Stack, Tensor]) -> Graph:
    """`stacked` gives the weight that holds each stack's rows in turn."""
    stack_of = {weight: stack for stack in stacked for weight in stack}

    @cache
    def product(stack: Stack, x: Tensor) -> Tensor:
        return ops.named(stacked[stack].name, ops.mul_mat(stacked[stack], x))

    def change(node: Tensor) -> Tensor:
        if node.op != Op.MUL_MAT or node.src[0] not in stack_of:
            return node
        weight, x = node.src
        stack = stack_of[weight]
        whole, start = product(stack, x), sum(part.ne[1] for part in stack[: stack.index(weight)])
        return ops.named(node.name, ops.cont(ops.view(whole, node.ne, whole.nb, start)))

    return graph.rewrite(change)

"""Projections of one input as one product with their stacked weights, which saves kernel launches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache

from ov_frontend.cgraph import Graph, Op, Tensor, ops

Stack = tuple[Tensor, ...]
_PRODUCTS: dict[str, Callable[..., Tensor]] = {Op.MUL_MAT: ops.mul_mat, Op.MUL_MAT_ID: ops.mul_mat_id}


def find_stacks(graph: Graph) -> list[Stack]:
    """Weight matrices that multiply the same tensor, and are read by nothing else."""
    n_readers = Counter(source for tensor in graph.tensors for source in tensor.src)
    by_input = defaultdict(list)
    for node in graph.nodes:
        if node.op in _PRODUCTS:
            weight, *inputs = node.src
            is_matrix = weight.ne[1] != 1 and (node.op == Op.MUL_MAT_ID or weight.ne[2:] == (1, 1))
            if weight.data is not None and n_readers[weight] == 1 and is_matrix:
                by_input[weight.ne[2], *inputs].append(weight)
    return [tuple(weights) for weights in by_input.values() if len(weights) > 1]


def stack_projections(graph: Graph, stacked: Mapping[Stack, Tensor]) -> Graph:
    """`stacked` gives the weight that holds each stack's rows in turn."""
    stack_of = {weight: stack for stack in stacked for weight in stack}

    @cache
    def product(op: str, stack: Stack, *inputs: Tensor) -> Tensor:
        return ops.named(stacked[stack].name, _PRODUCTS[op](stacked[stack], *inputs))

    def change(node: Tensor) -> Tensor:
        if node.op not in _PRODUCTS or node.src[0] not in stack_of:
            return node
        weight, *inputs = node.src
        stack = stack_of[weight]
        parts = ops.split_rows(product(node.op, stack, *inputs), [part.ne[1] for part in stack])
        return ops.named(node.name, ops.cont(parts[stack.index(weight)]))

    return graph.rewrite(change)

"""The graph: tensors in the order in which they run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from .tensor import Op, Tensor


@dataclass(frozen=True)
class Graph:
    """The order matters: it is all that links a read of a cache to the write that it must see."""

    tensors: tuple[Tensor, ...]
    output: Tensor
    other_outputs: tuple[Tensor, ...] = ()

    @classmethod
    def build(cls, output: Tensor, after: Iterable[Tensor] = ()) -> Graph:
        """Schedule each of `after` in turn and then `output`, as `ggml_build_forward_expand` does."""
        scheduled: dict[Tensor, None] = {}
        stack = [output, *reversed(list(after))]
        while stack:
            if waiting := [src for src in stack[-1].src if src not in scheduled]:
                stack.extend(reversed(waiting))
            else:
                scheduled[stack.pop()] = None
        return cls(tuple(scheduled), output)

    @property
    def outputs(self) -> list[Tensor]:
        return [self.output, *self.other_outputs]

    @property
    def leaves(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors if tensor.op == Op.NONE]

    @property
    def nodes(self) -> list[Tensor]:
        """The tensors that compute something, which leaves and views do not."""
        return [tensor for tensor in self.tensors if tensor.computes]

    def rewrite(self, change: Callable[[Tensor], Tensor]) -> Graph:
        """Replace each tensor by `change(tensor)`, which sees it with its sources already replaced."""
        new: dict[Tensor, Tensor] = {}
        for old in self.tensors:
            src = tuple(new[source] for source in old.src)
            view_src = new[old.view_src] if old.view_src else None
            new[old] = change(old if src == old.src else replace(old, src=src, view_src=view_src))
        writes = [tensor for tensor in new.values() if tensor.computes and tensor.view_src]
        others = tuple(new[tensor] for tensor in self.other_outputs)
        live = set(Graph.build(new[self.output], after=[*writes, *others]).tensors)
        graph = Graph.build(new[self.output], after=[tensor for tensor in new.values() if tensor in live])
        return replace(graph, other_outputs=others)

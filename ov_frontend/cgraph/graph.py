"""The graph: tensors in the order in which they run."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from .sizes import N_KV, Polynomial, substitute
from .tensor import Op, Tensor, dense_strides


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

    def with_sizes(self, sizes: Mapping[Polynomial, int], caches: Container[Tensor] = ()) -> dict[Tensor, Tensor]:
        """Each tensor with numbers for these symbols. `caches` get just the rows that are read."""

        def bound(x: Tensor, is_whole_cache: bool) -> Tensor:
            ne = (x.ne[0], N_KV, 1, 1) if is_whole_cache else x.ne
            ne, nb = (
                tuple(substitute(size, sizes) for size in part)
                for part in (ne, dense_strides(ne) if is_whole_cache else x.nb)
            )
            return replace(x, ne=ne, nb=nb, offset=substitute(x.offset, sizes))

        flags = iter([x.root in caches and x.ne == x.root.ne for x in self.tensors])
        return self._mapped(lambda x: bound(x, next(flags)))

    def extract(self, nodes: Sequence[Tensor]) -> Graph:
        """Some nodes, with what they take from the others as inputs. Each that none of them reads is an output."""
        kept = set(nodes)
        new: dict[Tensor, Tensor] = {}
        for old in self.tensors:
            if old in kept:
                new[old] = replace(old, src=tuple(new[x] for x in old.src), view_src=old.view_src and new[old.view_src])
            else:
                new[old] = old.as_view_of(new[old.view_src]) if old.view_src else old.as_leaf()
        read = {source.root for node in nodes for source in node.src}
        *others, last = (new[node] for node in nodes if node not in read)
        return replace(Graph.build(last, after=[new[node] for node in nodes]), other_outputs=tuple(others))

    def _mapped(self, change: Callable[[Tensor], Tensor]) -> dict[Tensor, Tensor]:
        new: dict[Tensor, Tensor] = {}
        for old in self.tensors:
            src = tuple(new[source] for source in old.src)
            view_src = new[old.view_src] if old.view_src else None
            new[old] = change(old if src == old.src else replace(old, src=src, view_src=view_src))
        return new

    def rewrite(self, change: Callable[[Tensor], Tensor]) -> Graph:
        """Replace each tensor by `change(tensor)`, which sees it with its sources already replaced."""
        new = self._mapped(change)
        writes = [tensor for tensor in new.values() if tensor.computes and tensor.view_src]
        others = tuple(new[tensor] for tensor in self.other_outputs)
        live = set(Graph.build(new[self.output], after=[*writes, *others]).tensors)
        graph = Graph.build(new[self.output], after=[tensor for tensor in new.values() if tensor in live])
        return replace(graph, other_outputs=others)

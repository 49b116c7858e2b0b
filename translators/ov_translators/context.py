"""What the translators of one graph share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, cast

from .toolkit import Value


@dataclass
class Context:
    n_positions: int | None = None  # if given, positions are below it and may index a table
    fuses_attention: bool = True  # whether the device has a kernel for attention in this graph
    has_expert_kernel: bool = True
    joins_heads_to_rotate: bool = False  # where RoPE pairs neighbours
    delta_net_op: Callable[..., list[Value]] | None = None  # a plugin's own, whose value heads share keys in groups
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def shared[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Build a subgraph once, for all the layers that need it."""
        if key not in self._shared:
            self._shared[key] = build()
        return cast(T, self._shared[key])

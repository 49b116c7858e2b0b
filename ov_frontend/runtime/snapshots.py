"""Recurrent states of earlier moments. Such a state has no way back, so a rewind starts again from one."""

from itertools import pairwise

from .runner import States

_MAX_BYTES = 512 << 20
_FEWEST, _MOST = 2, 8
_INTERVAL = 128  # tokens


class Snapshots:
    def __init__(self) -> None:
        self._saved: dict[int, States] = {}  # by the length of the sequence, in rising order

    def is_due(self, n_past: int, is_landmark: bool) -> bool:
        return n_past - max(self._saved, default=0) >= (1 if is_landmark else _INTERVAL)

    def add(self, n_past: int, states: States) -> None:
        self._saved[n_past] = states
        room = _MAX_BYTES // sum(state.nbytes for state in states.values())
        if len(self._saved) > min(max(room, _FEWEST), _MOST):
            # The older a stretch of the sequence, the fewer snapshots it keeps.
            gaps = pairwise(pairwise([0, *self._saved]))
            costs = {length: (after - before) / (n_past - before) for (before, length), (_, after) in gaps}
            del self._saved[min(costs, key=costs.__getitem__)]

    def rewind(self, n_past: int) -> tuple[int, States | None]:
        """Forget what is later, and return the latest that is left."""
        self._saved = {length: states for length, states in self._saved.items() if length <= n_past}
        length = max(self._saved, default=0)
        return length, self._saved.get(length)

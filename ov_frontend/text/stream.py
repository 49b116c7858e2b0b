"""Text that arrives a few bytes at a time."""

import codecs
from collections.abc import Iterable, Iterator, Sequence


def decode_stream(pieces: Iterable[bytes]) -> Iterator[str]:
    """Holds back the start of a character until the rest has come."""
    return codecs.iterdecode(pieces, "utf-8", errors="replace")


def cut_at_stop(pieces: Iterable[str], stops: Sequence[str]) -> Iterator[str]:
    """End before the first stop string. Holds back text that may turn out to start one."""
    stops = [stop for stop in stops if stop]
    held = ""
    for piece in pieces:
        held += piece
        found = [held.index(stop) for stop in stops if stop in held]
        if found:
            held = held[: min(found)]
            break
        n_free = next(i for i in range(len(held) + 1) if i == len(held) or _may_start(held[i:], stops))
        if n_free:
            yield held[:n_free]
            held = held[n_free:]
    if held:
        yield held


def _may_start(text: str, stops: Sequence[str]) -> bool:
    return any(stop.startswith(text) for stop in stops)

"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class FrontendError(Exception):
    """Bad input or an unmet requirement. The message is one line: the cause, then the remedy."""


def last_line(error: BaseException) -> str:
    """The cause in a library's error, which OpenVINO puts after several lines of C++ source locations."""
    lines = str(error).strip().splitlines()
    return lines[-1].strip() if lines else type(error).__name__


@contextmanager
def blamed_on(problem: str | None) -> Iterator[None]:
    """For a graph or an interface from a file, which can be wrong in more ways than can be checked beforehand."""
    try:
        yield
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        RuntimeError,
        StopIteration,
        TypeError,
        ValueError,
    ) as error:
        if not problem:
            raise
        raise FrontendError(f"{problem} ({type(error).__name__}: {last_line(error):.200})") from error

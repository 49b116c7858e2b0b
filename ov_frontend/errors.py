"""The one exception that users are meant to see."""


class FrontendError(Exception):
    """Bad input or an unmet requirement. The message is one line: the cause, then the remedy."""


def last_line(error: BaseException) -> str:
    """The cause in a library's error, which OpenVINO puts after several lines of C++ source locations."""
    lines = str(error).strip().splitlines()
    return lines[-1].strip() if lines else type(error).__name__

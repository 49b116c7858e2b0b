"""The one error that translators raise."""


class UnsupportedError(Exception):
    """The op, or this use of it, has no translation."""

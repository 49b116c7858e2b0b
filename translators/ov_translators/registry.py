"""Which function translates which op."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from .context import Context
from .toolkit import Value
from .values import as_value

Translator = TypeVar("Translator", bound=Callable[..., Value])
_TRANSLATORS: dict[str, tuple[Callable[..., Value], inspect.Signature]] = {}


class UnsupportedError(Exception):
    """The op, or this use of it, has no translation."""


def translates(op: str) -> Callable[[Translator], Translator]:
    """Register a translator. It receives the graph's `Context` if it has a `context` parameter."""

    def register(translator: Translator) -> Translator:
        _TRANSLATORS[op] = translator, inspect.signature(translator)
        return translator

    return register


def is_translated(op: str) -> bool:
    return op in _TRANSLATORS


def translate(op: str, operands: Sequence[Value], attrs: Mapping[str, Any], context: Context) -> Value:
    translator, signature = _TRANSLATORS[op]
    if "context" in signature.parameters:
        attrs = {**attrs, "context": context}
    try:
        signature.bind(*operands, **attrs)
    except TypeError as error:  # an operand or attribute that went unread would change the maths
        raise UnsupportedError(f"its translator {error}") from None
    return as_value(translator(*operands, **attrs))

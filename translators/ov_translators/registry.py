"""Which function translates which op."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from .context import Context
from .toolkit import Value
from .values import Sizes, as_value

Translator = TypeVar("Translator", bound=Callable[..., Any])
_TRANSLATORS: dict[str, tuple[Callable[..., Any], inspect.Signature]] = {}


class UnsupportedError(Exception):
    """The op, or this use of it, has no translation."""


def translates(op: str) -> Callable[[Translator], Translator]:
    """Register a translator. It returns a value, or a list if the op packs several results in one buffer.

    It may ask, by these names, for the graph's `context` and for its result's `shape`.
    """

    def register(translator: Translator) -> Translator:
        _TRANSLATORS[op] = translator, inspect.signature(translator)
        return translator

    return register


def is_translated(op: str) -> bool:
    return op in _TRANSLATORS


def translate(
    op: str, operands: Sequence[Value], attrs: Mapping[str, Any], context: Context, shape: Callable[[], Sizes]
) -> list[Value]:
    translator, signature = _TRANSLATORS[op]
    if "context" in signature.parameters:
        attrs = {**attrs, "context": context}
    if "shape" in signature.parameters:
        attrs = {**attrs, "shape": shape()}
    try:
        signature.bind(*operands, **attrs)
    except TypeError as error:  # an operand or attribute that went unread would change the maths
        raise UnsupportedError(f"its translator {error}") from None
    results = translator(*operands, **attrs)
    return [as_value(result) for result in (results if isinstance(results, list) else [results])]

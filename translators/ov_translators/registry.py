"""Which function translates which op."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from .context import Context
from .errors import UnsupportedError
from .toolkit import Value
from .values import Sizes, as_value

TRANSLATORS: dict[str, Callable[..., Any]] = {}
_signature = cache(inspect.signature)


def translates[Translator: Callable[..., Any]](op: str) -> Callable[[Translator], Translator]:
    """Register a translator. It returns a value, or a list if the op packs several results in one buffer.

    It may ask, by these names, for the graph's `context` and for its result's `shape`.
    """

    def register(translator: Translator) -> Translator:
        TRANSLATORS[op] = translator
        return translator

    return register


def is_translated(op: str) -> bool:
    return op in TRANSLATORS


def translate(
    op: str, operands: Sequence[Value], attrs: Mapping[str, Any], context: Context, shape: Callable[[], Sizes]
) -> list[Value]:
    translator = TRANSLATORS[op]
    if "context" in _signature(translator).parameters:
        attrs = {**attrs, "context": context}
    if "shape" in _signature(translator).parameters:
        attrs = {**attrs, "shape": shape()}
    results = strictly(translator, operands, attrs)
    return [as_value(result) for result in (results if isinstance(results, list) else [results])]


def strictly[T](function: Callable[..., T], operands: Sequence[Value], attrs: Mapping[str, Any]) -> T:
    """Call a function, unless it would leave an operand or attribute unread: that would change the maths."""
    try:
        _signature(function).bind(*operands, **attrs)
    except TypeError as error:
        raise UnsupportedError(f"its translator {error}") from None
    return function(*operands, **attrs)


def chosen[T](variants: Mapping[str, T], name: str) -> T:
    if name not in variants:
        raise UnsupportedError(f"the variant {name} has no translation")
    return variants[name]

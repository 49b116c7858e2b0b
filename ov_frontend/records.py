"""Dataclasses from JSON that may have been damaged."""

from collections.abc import Callable
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, cast, get_args, get_origin, get_type_hints

_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def from_fields[T](kind: type[T], fields: Any, **ready: Any) -> T:
    """Each field must be of its annotated type. Raises KeyError, TypeError or ValueError."""
    hints = _hints(kind)
    return kind(
        **{name: _typed(name, value, hints[name]) for name, value in dict(fields).items() if name not in ready}, **ready
    )


def _typed(name: str, value: Any, hint: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:  # with None
        return None if value is None else _typed(name, value, arguments[0])
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_typed(name, item, arguments[0]) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _typed(name, item, arguments[1]) for key, item in value.items()}
    if is_dataclass(hint):
        return from_fields(cast(type, hint), value)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return hint(value)
    if not (value in arguments if origin is Literal else type(value) is hint) or (hint is int and abs(value) >= 2**64):
        raise ValueError(f"{name} cannot be {value!r:.40}")
    return value

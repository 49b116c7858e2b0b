"""Typed access to a GGUF file's key-value pairs."""

import math
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, cast

from ov_frontend.errors import FrontendError


class Metadata:
    """A getter without a default requires its key. Every error names the key."""

    def __init__(self, values: Mapping[str, Any], prefix: str = "") -> None:
        self.values = values
        self._prefix = prefix

    def under(self, section: str) -> Metadata:
        return Metadata(self.values, f"{self._prefix}{section}.")

    def __contains__(self, key: str) -> bool:
        return self._prefix + key in self.values

    def is_list(self, key: str) -> bool:
        return isinstance(self.values.get(self._prefix + key), list)

    def integer(self, key: str, default: int | None = None, *, minimum: int = 0) -> int:
        return self._get(key, default, f"an integer of at least {minimum}", _is_integer_from(minimum))

    def number(self, key: str, default: float | None = None, *, above: float = -math.inf) -> float:
        def accepts(value: Any) -> bool:
            return isinstance(value, int | float) and above < value < math.inf

        kind = "a finite number" + (f" above {above}" if above > -math.inf else "")
        return float(self._get(key, default, kind, accepts))

    def flag(self, key: str, default: bool) -> bool:
        return bool(self._get(key, default, "true or false", lambda value: value in (0, 1)))

    def text(self, key: str, default: str | None = None) -> str:
        return self._get(key, default, "a string", lambda value: isinstance(value, str))

    def texts(self, key: str, default: list[str] | None = None) -> list[str]:
        return self._get(key, default, "a list of strings", _is_list_of(str))

    def integers(self, key: str, minimum: int = 0) -> list[int]:
        def accepts(value: Any) -> bool:
            return isinstance(value, list) and all(map(_is_integer_from(minimum), value))

        return self._get(key, None, f"a list of integers of at least {minimum}", accepts)

    def numbers(self, key: str, count: int, default: float) -> list[Any]:
        def accepts(value: Any) -> bool:
            return _is_list_of(int | float)(value) and len(value) >= count

        return self._get(key, [default] * count, f"a list of {count} numbers", accepts)[:count]

    def per_layer(self, key: str, n_layers: int, default: list[int] | None = None, minimum: int = 1) -> list[int]:
        """A size that may be given once, or once for each layer."""

        def accepts(value: Any) -> bool:
            sizes = value if isinstance(value, list) else [value] * n_layers
            return len(sizes) >= n_layers and all(map(_is_integer_from(minimum), sizes[:n_layers]))

        value = self._get(key, default, f"an integer of at least {minimum}, or {n_layers} of them", accepts)
        return value[:n_layers] if isinstance(value, list) else [value] * n_layers

    def _get[T](self, key: str, default: T | None, kind: str, accepts: Callable[[Any], bool]) -> T:
        key = self._prefix + key
        if key not in self.values:
            if default is None:
                raise FrontendError(f"the model's metadata lacks the key {key}; convert the model again")
            return default
        value = self.values[key]
        if not accepts(value):
            shown = reprlib.repr(value)
            raise FrontendError(f"the metadata key {key} must be {kind}, not {shown}; convert the model again")
        return cast(T, value)


def _is_integer_from(minimum: int) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, int) and value >= minimum


def _is_list_of(kind: Any) -> Callable[[Any], bool]:
    # GGUF arrays hold one type, so the first element speaks for all.
    return lambda value: isinstance(value, list) and (not value or isinstance(value[0], kind))

"""Roles as plain data, for manifests and dumps."""

from dataclasses import asdict
from typing import Any

from . import cells, decays, masks, ngrams  # noqa: F401 (they define roles)
from .roles import Role, StateCopy


def _kind(role: type[Role]) -> str:
    return "s_copy" if role is StateCopy else role.kind()


def role_to_data(role: Role) -> dict[str, Any]:
    return {"role": _kind(type(role))} | asdict(role)


def role_from_data(data: dict[str, Any]) -> Role:
    """Raises KeyError or TypeError."""
    kinds: dict[str, Any] = {_kind(role): role for role in Role.__subclasses__()}
    fields: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
    role: Role = kinds[fields.pop("role")](**fields)
    return role

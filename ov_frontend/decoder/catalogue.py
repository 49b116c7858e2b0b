"""Roles as plain data, for manifests and dumps."""

from dataclasses import asdict
from typing import Any

from ov_frontend.records import from_fields

from . import cells, decays, masks, ngrams  # noqa: F401 (they define roles)
from .roles import Role, StateCopy


def _kind(role: type[Role]) -> str:
    return "s_copy" if role is StateCopy else role.kind()


def role_to_data(role: Role) -> dict[str, Any]:
    return {"role": _kind(type(role))} | asdict(role)


def role_from_data(data: dict[str, Any]) -> Role:
    """Raises KeyError, TypeError or ValueError."""
    kinds: dict[str, Any] = {_kind(role): role for role in Role.__subclasses__()}
    role: Role = from_fields(kinds[data["role"]], {key: value for key, value in data.items() if key != "role"})
    return role

"""Errors in the shape that OpenAI's clients read."""

from typing import Any

from fastapi.responses import JSONResponse

_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


def error_body(status: int, message: str, parameter: str | None = None) -> dict[str, Any]:
    text = message.encode(errors="replace").decode()  # it may quote a lone surrogate
    return {
        "error": {
            "message": text,
            "type": _TYPES.get(status, "invalid_request_error"),
            "param": parameter,
            "code": None,
        }
    }


def error_response(status: int, message: str, parameter: str | None = None) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    return JSONResponse(error_body(status, message, parameter), status, headers)

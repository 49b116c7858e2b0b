"""What a request must pass before it is read."""

import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .errors import error_response

HEALTH = "/health"


@dataclass(frozen=True)
class Limits:
    api_key: str | None
    is_local: bool  # listening on loopback only
    max_body: int  # bytes
    max_queue: int  # requests, the running ones included


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits, self._n_requests = app, limits, 0
        self._too_large = f"the body is larger than {limits.max_body:,} bytes; the server's --max-body raises that"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == HEALTH:
            return await self._app(scope, receive, send)
        if refusal := self._refusal(Headers(scope=scope)):
            return await error_response(*refusal)(scope, receive, send)
        n_bytes = 0

        async def counted() -> Message:
            nonlocal n_bytes
            message = await receive()
            if (n_bytes := n_bytes + len(message.get("body", b""))) > self._limits.max_body:
                raise HTTPException(413, self._too_large)
            return message

        self._n_requests += 1
        try:
            return await self._app(scope, counted, send)
        finally:
            self._n_requests -= 1

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        limits = self._limits
        if limits.api_key:
            scheme, _, key = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(key.encode("latin-1"), limits.api_key.encode()):
                return 401, "the API key is missing or wrong; send `Authorization: Bearer KEY`"
        elif limits.is_local and not all(
            map(_is_local, (f"//{headers.get('host')}", headers.get("origin", "//localhost")))
        ):
            # Any web page that the user opens can send requests to loopback.
            return 403, "a request for or from another host needs an API key; start the server with --api-key"
        if int(headers.get("content-length", 0)) > limits.max_body:
            return 413, self._too_large
        if self._n_requests >= limits.max_queue:
            return 429, f"{limits.max_queue} requests are waiting already; try again, or raise the server's --max-queue"
        return None


def _is_local(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False

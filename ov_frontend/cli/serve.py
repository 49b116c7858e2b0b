"""`serve`: an OpenAI-compatible API."""

import socket
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from ov_frontend.errors import FrontendError

from .common import POSITIVE, model_options, note, speculation_options, threads_option, timed_load

_SHARED_OPTIONS = ("device", "mode", "exact", "threads")


@click.command()
@model_options
@click.argument("others", metavar="[MODEL]...", nargs=-1)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks a free one.")
@click.option("--api-key", envvar="OV_FRONTEND_API_KEY", show_envvar=True, help="What clients must send.")
@click.option("--max-body", type=POSITIVE, default=32, show_default=True, help="Megabytes in a request.")
@click.option("--max-queue", type=POSITIVE, default=64, show_default=True, help="Requests at a time.")
@threads_option
@speculation_options
def serve(
    model: str, others: list[str], host: str, port: int, api_key: str | None, speculate: bool, **options: Any
) -> None:
    """Serve language, embedding and Whisper models.

    The models after the first take only --device, --mode, --exact and --threads.
    """
    if not all(map(find_spec, ("fastapi", "llguidance", "python_multipart", "uvicorn"))):
        raise FrontendError('serve needs the serve extra: pip install "ov-frontend[serve]"')
    if api_key == "":
        raise click.UsageError("--api-key is empty")
    import uvicorn

    from ov_frontend.api import load_any
    from ov_frontend.server.app import create_app
    from ov_frontend.server.guard import Limits, is_loopback

    limits = Limits(api_key, is_loopback(host), options.pop("max_body") * 10**6, options.pop("max_queue"))
    names = [Path(name).resolve().name if Path(name).exists() else name for name in (model, *others)]
    if len(set(names)) < len(names):
        raise FrontendError(f"two models would have one name among {', '.join(names)}; rename a file")
    with _bound(host, port) as listener:
        shared = {name: options[name] for name in _SHARED_OPTIONS}
        loaded = [timed_load(load_any, model, **options), *(timed_load(load_any, name, **shared) for name in others)]
        app = create_app(dict(zip(names, loaded, strict=True)), limits, speculate)
        if not (limits.is_local or api_key):
            note("Anyone who reaches this address can use the server; --api-key prevents that.")
        address = f"[{host}]" if ":" in host else host
        note(f"Serving {', '.join(names)} at http://{address}:{listener.getsockname()[1]}/v1")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).run([listener])


def _bound(host: str, port: int) -> socket.socket:
    """Before the models load, so that a port in use is a quick error."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise FrontendError(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # connections inherit it
    return listener

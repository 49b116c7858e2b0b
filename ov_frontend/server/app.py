"""The routes."""

import time
from collections.abc import Mapping
from typing import Annotated, Any, cast

from fastapi import FastAPI, Form, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ov_frontend.errors import FrontendError
from ov_frontend.runtime.embedder import Embedder
from ov_frontend.runtime.loaded import Loaded
from ov_frontend.runtime.session import Session
from ov_frontend.speech.transcriber import Transcriber

from . import completions, encoders
from .errors import error_response
from .guard import HEALTH, Guard, Limits
from .requests import ChatRequest, CompletionRequest, EmbeddingRequest, ModelRequest, TranscriptionRequest
from .worker import JobResponse, Worker


def create_app(models: Mapping[str, Loaded], limits: Limits, speculate: bool = True) -> FastAPI:
    app = FastAPI(openapi_url=None)  # its pages load scripts from the internet
    app.add_middleware(Guard, limits=limits)
    _answer_errors(app)
    workers = [Worker(name, model) for name, model in models.items()]
    cards = {name: {"id": name, "object": "model", "created": int(time.time()), "owned_by": "local"} for name in models}

    def chosen[Model: Loaded](kind: type[Model], request: ModelRequest) -> tuple[Worker, Model]:
        """If only one model can do a thing, it answers to any name that is not another's."""
        able = [worker for worker in workers if isinstance(worker.model, kind)]
        named = [worker for worker in able if worker.name == request.model]
        if not named and (len(able) != 1 or request.model in models):
            others = ", ".join(worker.name for worker in able) or "none was loaded"
            raise HTTPException(404, f"no model named {request.model!r} serves this endpoint; those that do: {others}")
        worker = (named or able)[0]
        return worker, cast(Model, worker.model)

    @app.get(HEALTH)
    async def health() -> Any:
        return {"status": "ok"}

    @app.get("/v1/models")
    async def list_models() -> Any:
        return {"object": "list", "data": list(cards.values())}

    @app.get("/v1/models/{name:path}")
    async def describe_model(name: str) -> Any:
        return cards.get(name) or error_response(404, f"there is no model named {name!r}")

    @app.post("/v1/chat/completions")
    async def chat(request: ChatRequest) -> Response:
        worker, session = chosen(Session, request)
        return JobResponse(worker, lambda: completions.chat(session, worker.name, request, speculate), request.stream)

    @app.post("/v1/completions")
    async def complete(request: CompletionRequest) -> Response:
        worker, session = chosen(Session, request)
        return JobResponse(
            worker, lambda: completions.complete(session, worker.name, request, speculate), request.stream
        )

    @app.post("/v1/embeddings")
    async def embed(request: EmbeddingRequest) -> Response:
        worker, embedder = chosen(Embedder, request)
        return JobResponse(worker, lambda: encoders.embed(embedder, worker.name, request))

    @app.post("/v1/audio/transcriptions")
    @app.post("/v1/audio/translations")
    async def transcribe(request: Annotated[TranscriptionRequest, Form()], http: Request) -> Response:
        (worker, transcriber), translate = chosen(Transcriber, request), http.url.path.endswith("translations")
        return JobResponse(worker, lambda: encoders.transcribe(transcriber, request, translate), request.stream)

    return app


def _answer_errors(app: FastAPI) -> None:
    @app.exception_handler(FrontendError)
    async def refuse(_: Request, error: FrontendError) -> Response:
        return error_response(400, str(error))

    @app.exception_handler(HTTPException)
    async def pass_on(_: Request, error: HTTPException) -> Response:
        return error_response(error.status_code, error.detail)

    @app.exception_handler(RequestValidationError)
    async def name_the_parameter(_: Request, error: RequestValidationError) -> Response:
        problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
        if problem["type"] == "json_invalid" and len(problem["loc"]) == 2:
            return error_response(400, f"the body is not JSON: {problem['ctx']['error']} at {problem['loc'][1]}")
        # Pydantic also lists the branch of a union that it tried.
        parameter = ".".join(str(part) for part in problem["loc"][1:] if "[" not in str(part)[:-2]) or "the body"
        reason = "it is not supported" if problem["type"] == "extra_forbidden" else problem["msg"]
        return error_response(400, f"{parameter}: {reason}", parameter)

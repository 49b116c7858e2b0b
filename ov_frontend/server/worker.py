"""A model's thread. It takes requests in turn, and drops one whose client has left."""

import asyncio
import json
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any

from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ov_frontend.errors import FrontendError
from ov_frontend.runtime.loaded import Loaded

from .errors import error_body

type Item = dict[str, Any] | Response
type Job = Callable[[], Iterator[Item]]  # gives events to stream, or else one whole answer
_END = object()


class _AbandonedError(Exception):
    pass


class Worker:
    def __init__(self, name: str, model: Loaded) -> None:
        self.name, self.model = name, model
        self._thread = ThreadPoolExecutor(1)

    async def run(self, job: Job) -> AsyncGenerator[Item]:
        loop, items, is_abandoned = asyncio.get_running_loop(), asyncio.Queue[Any](), threading.Event()

        def checkpoint() -> None:
            if is_abandoned.is_set():
                raise _AbandonedError

        def work() -> None:
            with self.model.interruptible(checkpoint):
                for item in job():
                    loop.call_soon_threadsafe(items.put_nowait, item)

        future = loop.run_in_executor(self._thread, work)
        future.add_done_callback(lambda _: items.put_nowait(_END))
        try:
            while (item := await items.get()) is not _END:
                yield item
                await asyncio.sleep(0)  # a backlog would keep the loop from noticing that the client left
            await future
        finally:
            is_abandoned.set()
            future.cancel()


class JobResponse(Response):
    """The status waits for the job's first item, so that a request which cannot start gets an error."""

    def __init__(self, worker: Worker, job: Job, is_streamed: bool = False) -> None:
        super().__init__()
        self._items, self._is_streamed = worker.run(job), is_streamed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def until_the_client_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        answering = asyncio.ensure_future(self._answer(scope, receive, send))
        watching = asyncio.ensure_future(until_the_client_leaves())
        try:
            await asyncio.wait([answering, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            watching.cancel()
            answering.cancel()
            await asyncio.wait([answering])
        if not answering.cancelled():
            answering.result()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._items):
            first = await anext(self._items)
            if self._is_streamed:
                headers = {"Cache-Control": "no-cache"}
                await StreamingResponse(self._events(first), 200, headers, "text/event-stream").stream_response(send)
            else:
                await (first if isinstance(first, Response) else JSONResponse(first))(scope, receive, send)

    async def _events(self, first: Item) -> AsyncGenerator[str]:
        yield f"data: {json.dumps(first)}\n\n"
        try:
            async for item in self._items:
                yield f"data: {json.dumps(item)}\n\n"
        except FrontendError as error:
            yield f"data: {json.dumps(error_body(500, str(error)))}\n\n"
        yield "data: [DONE]\n\n"

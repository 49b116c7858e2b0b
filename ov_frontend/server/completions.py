"""Chat completions and plain ones."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import tee
from typing import Any

from ov_frontend.errors import FrontendError
from ov_frontend.options import Sampling
from ov_frontend.runtime.generation import Generation
from ov_frontend.runtime.grammar import json_rule
from ov_frontend.runtime.session import Session
from ov_frontend.text.stream import cut_at_stop

from .requests import ChatRequest, CompletionRequest, GenerationRequest
from .tools import OPEN, Tools

Json = dict[str, Any]


def complete(session: Session, name: str, request: CompletionRequest, speculate: bool) -> Iterator[Json]:
    prompts = [request.prompt] if isinstance(request.prompt, str) else request.prompt
    settings, head = _settings(request, speculate), _head("cmpl", "text_completion", name)
    replies, choices = [session.generate(prompt, raw=True, **settings) for prompt in prompts], []

    def choice(index: int, text: str, reason: str | None = None) -> Json:
        return {"index": index, "text": text, "logprobs": None, "finish_reason": reason}

    for index, reply in enumerate(replies):
        if request.stream:
            yield from (head | {"choices": [choice(index, piece)]} for piece in reply)
            yield head | {"choices": [choice(index, "", reply.finish_reason)]}
        else:
            choices.append(choice(index, "".join(reply), reply.finish_reason))
    if request.stream_options.include_usage or not request.stream:
        yield head | {"choices": choices, "usage": _usage(replies)}


def chat(session: Session, name: str, request: ChatRequest, speculate: bool) -> Iterator[Json]:
    reply, tools = _start(session, request, speculate)
    head = _head("chatcmpl", "chat.completion.chunk" if request.stream else "chat.completion", name)

    def answer(reason: str | None = None, **contents: Json) -> Json:
        return head | {"choices": [{"index": 0, **contents, "logprobs": None, "finish_reason": reason}]}

    shown, everything = tee(reply)
    pieces = []
    if request.stream:
        yield answer(delta={"role": "assistant", "content": ""})
    for piece in cut_at_stop(shown, [OPEN] if tools else []):
        pieces.append(piece)
        if request.stream:
            yield answer(delta={"content": piece})
    content = "".join(pieces)
    calls = [
        {
            "id": f"call_{uuid.uuid4().hex}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)},
        }
        for name, arguments in (tools.calls("".join(everything)[len(content) :]) if tools else ())
    ]
    reason = "tool_calls" if calls and reply.finish_reason == "stop" else reply.finish_reason
    if not request.stream:
        message = {"content": content or None, "tool_calls": calls} if calls else {"content": content}
        yield answer(reason, message={"role": "assistant", **message}) | {"usage": _usage([reply])}
        return
    yield from (answer(delta={"tool_calls": [{"index": index, **call}]}) for index, call in enumerate(calls))
    yield answer(reason, delta={})
    if request.stream_options.include_usage:
        yield head | {"choices": [], "usage": _usage([reply])}


def _start(session: Session, request: ChatRequest, speculate: bool) -> tuple[Generation, Tools | None]:
    """With the tools, if the reply may call them."""
    settings, choice = _settings(request, speculate), request.tool_choice
    if request.max_completion_tokens is not None:
        settings["max_tokens"] = request.max_completion_tokens
    if choice not in ("auto", "none") and not request.tools:
        raise FrontendError("tool_choice asks for a call, and there are no tools")
    messages, variables = [m.for_template() for m in request.messages], dict[str, Any](request.chat_template_kwargs)
    functions = [tool.function for tool in request.tools if choice != "none"]
    tools = None
    if functions or any(message.tool_calls or message.role == "tool" for message in request.messages):
        tools = Tools(functions, session.chat_template)
        messages = tools.explained(messages)
    if tools and functions:
        variables["tools"], schema = tools.definitions, settings.pop("json_schema")
        names = [function.name for function in functions] if isinstance(choice, str) else [choice.function.name]
        otherwise = None if choice != "auto" else "" if schema is None else json_rule(schema)
        settings["grammar"] = tools.grammar(names, request.parallel_tool_calls and isinstance(choice, str), otherwise)
    return session.generate(messages, template_variables=variables, **settings), tools if functions else None


def _settings(request: GenerationRequest, speculate: bool) -> Json:
    sampling = request.model_dump(include={field.name for field in fields(Sampling)}, exclude_none=True)
    if request.seed is not None:
        sampling["seed"] = request.seed % 2**64  # to a client, a negative one is a seed like any other
    sampling["repeat_last_n"] = -1 if request.presence_penalty or request.frequency_penalty else Sampling.repeat_last_n
    format = request.response_format
    schema = None if format.type == "text" else format.json_schema.definition
    return sampling | {
        "max_tokens": request.max_tokens,
        "stop": request.stop,
        "json_schema": schema,
        "speculate": speculate,
    }


def _head(prefix: str, kind: str, model: str) -> Json:
    return {"id": f"{prefix}-{uuid.uuid4().hex}", "object": kind, "created": int(time.time()), "model": model}


def _usage(replies: Sequence[Generation]) -> Json:
    n_prompt, n_reply = sum(len(reply.prompt) for reply in replies), sum(len(reply.tokens) for reply in replies)
    n_cached = sum(len(reply.prompt) - reply.n_prefilled for reply in replies if reply.tokens)
    counts = {"prompt_tokens": n_prompt, "completion_tokens": n_reply, "total_tokens": n_prompt + n_reply}
    return counts | {"prompt_tokens_details": {"cached_tokens": n_cached}}

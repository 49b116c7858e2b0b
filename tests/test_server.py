"""`serve`, through the official client."""

import asyncio
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import openai
import pydantic
import pytest

import ov_frontend
import tiny
import tiny_encoders
from harness import command
from ov_frontend.server.worker import JobResponse, Worker
from running_server import running_server

KEY = "s3cret"
HI = [{"role": "user", "content": "hi"}]
WITH_TOOLS = """{% for t in tools or [] %}{{ t | tojson }}{% endfor %}{% for m in messages %}<|im_start|>{{ m.content }}
{% for c in m.tool_calls or [] %}<tool_call>FORM{{ c.function.arguments.city }}{% endfor %}<|im_end|>{% endfor %}"""


class Weather(pydantic.BaseModel):
    city: Literal["Oslo", "Köln"]
    is_wet: bool


TOOLS = [openai.pydantic_function_tool(Weather), {"type": "function", "function": {"name": "now"}}]


def chatty(template=tiny.CHAT_TEMPLATE):
    """It never ends a reply by itself, but closes what it can."""
    model = tiny.Model("qwen3", vocabulary=tiny.chat_vocabulary(template)).set({"context_length": 100_000})
    model.add("output.bias", model.n_vocab).tensors["output.bias"][tiny.BOS :] = -30
    model.tensors["output.bias"][ord("}")] = 2
    return model


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    models = {
        "chat": chatty(),
        "recite": tiny.reciting([*"é世, ok!".encode(), tiny.IM_END]),
        "bert": tiny_encoders.bert(),
    }
    models |= {
        "json": chatty(WITH_TOOLS),
        "xml": chatty(WITH_TOOLS.replace("FORM", "<function=")),
        "plain": chatty("x"),
    }
    paths = {name: model.write(folder / name) for name, model in models.items()}
    return paths | {"whisper": tiny_encoders.whisper_cpp_file(folder / "whisper")}


@pytest.fixture(scope="module")
def client(files):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(files["chat"].parent))
        options = "--exact", "-c", 100_000, "--api-key", KEY, "--max-body", 1
        with running_server(*files.values(), *options, api_key=KEY) as (client, _):
            yield client


def raw(client, path, body=None, **headers):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, {"Content-Type": "application/json"} | headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def test_models_health_and_the_key(client, files):
    assert [model.id for model in client.models.list()] == list(files)
    assert client.models.retrieve("bert").id == "bert"
    assert raw(client, "/health") == (200, {"status": "ok"})
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    for name in ("bert", "other"):
        with pytest.raises(openai.NotFoundError, match="chat, recite"):
            client.chat.completions.create(model=name, messages=HI)


@pytest.mark.parametrize(
    ("options", "text", "reason", "n_tokens"),
    [({}, "é世, ok!", "stop", 11), ({"stop": [" o"]}, "é世,", "stop", 8), ({"max_tokens": 6}, "é世,", "length", 6)],
)
def test_text_reasons_and_usage_whole_and_streamed(client, options, text, reason, n_tokens):
    for endpoint, given in (
        (client.chat.completions, {"model": "recite", "messages": [{"role": "user", "content": "?"}], **options}),
        (client.completions, {"model": "recite", "prompt": "?", **options}),
    ):
        whole = endpoint.create(**given)
        *chunks, last = endpoint.create(**given, stream=True, stream_options={"include_usage": True})
        choices, is_chat = [chunk.choices[0] for chunk in chunks], "messages" in given
        assert (whole.choices[0].message.content if is_chat else whole.choices[0].text) == text
        assert "".join(choice.delta.content or "" if is_chat else choice.text for choice in choices) == text
        assert [choice.finish_reason for choice in (*whole.choices, *choices) if choice.finish_reason] == [reason] * 2
        for usage in (whole.usage, last.usage):
            assert (usage.prompt_tokens, usage.completion_tokens) == (20 if is_chat else 1, n_tokens)
        assert last.usage.prompt_tokens_details.cached_tokens == last.usage.prompt_tokens - 1


def test_requests_at_once_with_some_dropped_equal_fresh_runs(client, files):
    def ask(number):
        messages = [{"role": "user", "content": f"question {number % 5}"}]
        stream = client.chat.completions.create(
            model="chat", messages=messages, seed=number % 3, max_tokens=30, stream=True
        )
        with stream:
            return (
                next(stream) and None if number % 4 == 0 else "".join(c.choices[0].delta.content or "" for c in stream)
            )

    def fresh(number):
        session.reset()
        return (
            "".join(session.generate(f"question {number % 5}", seed=number % 3, max_tokens=30)) if number % 4 else None
        )

    session = ov_frontend.load(files["chat"], exact=True)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(48))) == list(map(fresh, range(48)))


@pytest.mark.parametrize(("prompt", "stream"), [("a", True), ("a", False), ("a" * 99_000, False)], ids=range(3))
def test_work_stops_when_its_client_leaves(client, prompt, stream):
    """Either request would take many minutes."""
    impatient, endless = client.with_options(timeout=0.5), {"model": "chat", "prompt": prompt, "max_tokens": 99_999}
    if stream:
        impatient.completions.create(**endless, stream=True).close()
    else:
        with pytest.raises(openai.APITimeoutError):
            impatient.completions.create(**endless)
    assert client.with_options(timeout=20).completions.create(model="chat", prompt="a").usage.completion_tokens == 16


def test_a_backlog_is_not_sent_to_a_client_that_left(files):
    sent, is_done, has_left = [], threading.Event(), asyncio.Event()

    def job():
        yield from [{}] * 1000
        is_done.set()

    async def receive():
        await has_left.wait()
        return {"type": "http.disconnect"}

    async def send(message):
        is_done.wait()  # as a starved event loop would
        if sent:
            has_left.set()
        else:
            await asyncio.sleep(0)  # the backlog arrives
        sent.append(message)

    asyncio.run(JobResponse(Worker("chat", ov_frontend.load(files["chat"])), job, is_streamed=True)({}, receive, send))
    assert len(sent) < 10


@pytest.mark.parametrize("seed", range(3))
def test_a_schema_is_followed(client, seed):
    choice = client.chat.completions.parse(model="chat", messages=HI, response_format=Weather, seed=seed).choices[0]
    assert isinstance(choice.message.parsed, Weather) and choice.finish_reason == "stop"


@pytest.mark.parametrize("model", ["chat", "json", "xml"])
def test_a_tool_is_called_and_its_result_comes_back(client, model):
    given = {"model": model, "messages": HI, "tools": TOOLS, "seed": 1}
    given["tool_choice"] = {"type": "function", "function": {"name": "Weather"}}
    first = client.chat.completions.create(**given)
    with client.chat.completions.stream(**given) as stream:
        streamed = stream.get_final_completion()
    message, (call,) = first.choices[0].message, first.choices[0].message.tool_calls
    assert (
        Weather.model_validate_json(call.function.arguments)
        == streamed.choices[0].message.tool_calls[0].function.parsed_arguments
    )
    assert (call.function.name, message.content, first.choices[0].finish_reason) == ("Weather", None, "tool_calls")
    history = [*HI, message, {"role": "tool", "tool_call_id": call.id, "content": "It rains."}]
    second = client.chat.completions.create(model=model, messages=history, tools=TOOLS, max_tokens=3)
    assert second.usage.prompt_tokens > first.usage.prompt_tokens + len("It rains.<tool_call>")
    assert (second.choices[0].message.tool_calls, second.choices[0].finish_reason) == (None, "length")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n": 2}, "n: "),
        ({"logprobs": True}, "logprobs"),
        ({"logit_bias": {"1": 5}}, "logit_bias"),
        ({"reasoning_effort": "low"}, "reasoning_effort: it is not supported"),
        ({"temperature": -1}, "temperature"),
        ({"messages": []}, "messages"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]},
            "messages.0.content.0",
        ),
        ({"messages": [{"role": "user", "content": "a" * 600}], "model": "recite", "stream": True}, "do not fit"),
        ({"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": 5}}}}, "schema"),
        ({"tool_choice": "required"}, "no tools"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "x"}}}, "not among the tools"),
        ({"tools": TOOLS, "model": "plain"}, "ChatML"),
    ],
)
def test_what_cannot_be_honoured_is_a_400(client, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        client.chat.completions.create(**{"model": "chat", "messages": HI, "max_tokens": 1} | options)


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"{", 400), (b"[" * 100_000, 400), (b'{"model": "chat", "prompt": "\\ud800"}', 400), (b'{"\\ud800": 1}', 400)],
    ids=range(4),
)
def test_a_bad_body(client, body, status):
    assert raw(client, "/v1/completions", body, Authorization=f"Bearer {KEY}")[0] == status


def test_a_large_body_is_refused_with_or_without_its_length(client):
    assert raw(client, "/v1/completions", b"", Authorization=f"Bearer {KEY}", **{"Content-Length": "1000001"})[0] == 413
    assert raw(client, "/v1/completions", iter([b" " * 1_000_001]), Authorization=f"Bearer {KEY}")[0] == 413


@pytest.mark.parametrize("format", [openai.omit, "float"])
def test_embeddings(client, files, format):
    answer = client.embeddings.create(model="any", input=["the cat", "a"], encoding_format=format)
    expected = ov_frontend.load_embedder(files["bert"]).embed(["the cat", "a"])
    assert np.array([row.embedding for row in answer.data]) == pytest.approx(expected, abs=1e-6)
    assert (answer.model, answer.usage.prompt_tokens) == ("bert", 7)
    for options in ({"input": [1, 2]}, {"input": "a", "dimensions": 3}, {"input": "a " * 99}):
        with pytest.raises(openai.BadRequestError):
            client.embeddings.create(model="bert", **options)


def test_transcriptions(client, files, tmp_path):
    audio = tiny_encoders.write_wav(tmp_path / "a.wav", tiny_encoders.chirp(1.5))
    segments = list(ov_frontend.load_transcriber(files["whisper"], exact=True).transcribe(audio))
    text, create = "".join(segment.text for segment in segments).lstrip(), client.audio.transcriptions.create
    assert create(model="whisper-1", file=audio).text == text != ""
    *deltas, done = create(model="whisper", file=audio, stream=True)
    assert "".join(event.delta for event in deltas) == done.text == text
    verbose = create(model="whisper", file=audio, response_format="verbose_json", timestamp_granularities=["segment"])
    assert [segment.start for segment in verbose.segments] == [segment.start for segment in segments]
    assert create(model="whisper", file=audio, response_format="srt").startswith("1\n00:00:0")
    assert client.audio.translations.create(model="whisper", file=audio).text not in ("", text)
    for options in (
        {"file": b"noise"},
        {"prompt": "x"},
        {"language": "xx"},
        {"timestamp_granularities": ["word", "segment"]},
    ):
        with pytest.raises(openai.BadRequestError):
            create(**{"model": "whisper", "file": audio} | options)


def test_without_a_key_web_pages_are_refused_and_the_queue_is_capped(files):
    with running_server(files["chat"], "-c", 100_000, "--max-queue", 1) as (client, _):
        assert client.base_url.host == "127.0.0.1"
        for headers, status in (({}, 200), ({"Origin": "https://example.com"}, 403), ({"Host": "example.com"}, 403)):
            assert raw(client, "/v1/models", **headers)[0] == status
            time.sleep(0.1)  # for its place in the queue to be freed
        with client.completions.create(model="", prompt="a", max_tokens=99_999, stream=True):
            with pytest.raises(openai.RateLimitError):
                client.completions.create(model="", prompt="a")
            assert raw(client, "/health")[0] == 200


def test_a_port_in_use_is_one_line(chat_model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = command("serve", chat_model, "--port", taken.getsockname()[1])
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1) and "--port" in result.stderr

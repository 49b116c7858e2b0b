"""Embeddings and transcriptions."""

import base64
from collections.abc import Iterator
from dataclasses import asdict

from starlette.responses import PlainTextResponse

from ov_frontend.errors import FrontendError
from ov_frontend.runtime.embedder import Embedder
from ov_frontend.speech.subtitles import FORMATS, formatted
from ov_frontend.speech.transcriber import Segment, Transcriber

from .requests import EmbeddingRequest, TranscriptionRequest
from .worker import Item


def embed(embedder: Embedder, name: str, request: EmbeddingRequest) -> Iterator[Item]:
    if request.dimensions not in (None, embedder.width):
        raise FrontendError(f"this model's embeddings have {embedder.width} dimensions")
    encoded = embedder.encode([request.input] if isinstance(request.input, str) else request.input)
    is_packed, n_tokens = request.encoding_format == "base64", sum(map(len, encoded))
    rows = (
        base64.b64encode(row.tobytes()).decode() if is_packed else row.tolist()
        for row in embedder.embed_tokens(encoded)
    )
    data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
    yield {
        "object": "list",
        "model": name,
        "data": data,
        "usage": {"prompt_tokens": n_tokens, "total_tokens": n_tokens},
    }


def transcribe(transcriber: Transcriber, request: TranscriptionRequest, translate: bool) -> Iterator[Item]:
    format = request.response_format
    has_times = format not in ("json", "text")
    if request.stream and has_times:
        raise FrontendError(f"{format} cannot be streamed; ask for json or text")
    segments: list[Segment] = []
    for segment in transcriber.transcribe(
        request.file.file, language=request.language, translate=translate, timestamps=has_times
    ):
        if request.stream:
            yield {"type": "transcript.text.delta", "delta": segment.text if segments else segment.text.lstrip()}
        segments.append(segment)
    text, seconds = "".join(segment.text for segment in segments).lstrip(), transcriber.seconds_heard
    if request.stream:
        yield {"type": "transcript.text.done", "text": text}
    elif format in FORMATS:
        yield PlainTextResponse("".join(formatted(segments, format)))
    else:
        numbered = [{"id": number, **asdict(segment)} for number, segment in enumerate(segments)]
        details = (
            {"language": transcriber.language or "", "duration": seconds, "segments": numbered} if has_times else {}
        )
        yield {"text": text, **details, "usage": {"type": "duration", "seconds": seconds}}

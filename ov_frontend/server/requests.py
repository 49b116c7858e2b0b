"""The parameters that can be honoured. Any other is refused."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field, Json, model_validator

MAX_TEXTS = 2048
MAX_TOOLS = 128
_Stop = Annotated[str, Field(max_length=1024)]
_Name = Annotated[str, Field(pattern=r"^[\w.-]{1,128}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: Any) -> Any:
        return (
            {key: value for key, value in fields.items() if value is not None} if isinstance(fields, dict) else fields
        )


class ModelRequest(_Strict):
    model: str = ""
    user: str = ""  # a label for the client's own use


class _StreamOptions(_Strict):
    include_usage: bool = False
    include_obfuscation: Literal[False] = False


class _JsonSchema(_Strict):
    name: str = ""
    description: str = ""
    definition: dict[str, Any] = Field({"type": "object"}, alias="schema")
    strict: bool = True  # the schema is enforced either way


class _ResponseFormat(_Strict):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _JsonSchema = _JsonSchema(schema={"type": "object"})


class GenerationRequest(ModelRequest):
    max_tokens: int | None = Field(None, ge=0)
    stop: _Stop | Annotated[list[_Stop], Field(max_length=64)] = Field(default_factory=list)
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    response_format: _ResponseFormat = _ResponseFormat()
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repeat_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    # These are taken only with the value that changes nothing.
    n: Literal[1] = 1
    logit_bias: dict[str, float] = Field({}, max_length=0)


class CompletionRequest(GenerationRequest):
    prompt: str | Annotated[list[str], Field(min_length=1, max_length=MAX_TEXTS)]
    max_tokens: int | None = Field(16, ge=0)
    echo: Literal[False] = False
    best_of: Literal[1] = 1


class _TextPart(_Strict):
    type: Literal["text"]
    text: str


class _CalledFunction(BaseModel):
    name: _Name
    arguments: Json[dict[str, Any]]


class _ToolCall(BaseModel):
    id: str = ""
    type: Literal["function"] = "function"
    function: _CalledFunction


class _Message(_Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_TextPart] = ""
    name: str | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    annotations: list[Any] = Field([], exclude=True)  # clients send our own replies back whole
    parsed: Any = Field(None, exclude=True)

    def for_template(self) -> dict[str, Any]:
        text = self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)
        return self.model_dump(exclude_none=True) | {"role": self.role.replace("developer", "system"), "content": text}


class Function(_Strict):
    name: _Name
    description: str | None = None
    parameters: dict[str, Any] = Field({"type": "object", "properties": {}})
    strict: bool = Field(True, exclude=True)


class _Tool(_Strict):
    type: Literal["function"]
    function: Function


class ChatRequest(GenerationRequest):
    messages: list[_Message] = Field(min_length=1)
    max_completion_tokens: int | None = Field(None, ge=0)
    tools: list[_Tool] = Field([], max_length=MAX_TOOLS)
    tool_choice: Literal["auto", "none", "required"] | _Tool = "auto"
    parallel_tool_calls: bool = True
    chat_template_kwargs: dict[str, bool | int | str] = Field({})
    logprobs: Literal[False] = False
    store: Literal[False] = False


class EmbeddingRequest(ModelRequest):
    input: str | Annotated[list[str], Field(min_length=1, max_length=MAX_TEXTS)]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


class TranscriptionRequest(ModelRequest):
    file: UploadFile
    language: str | None = None
    response_format: Literal["json", "verbose_json", "text", "srt", "vtt"] = "json"
    stream: bool = False
    temperature: float = Field(0, ge=0, le=0)
    granularities: list[Literal["segment"]] = Field([], alias="timestamp_granularities[]")

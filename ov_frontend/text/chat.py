"""A model's chat template, rendered in a sandbox."""

from collections.abc import Mapping, Sequence
from typing import Any

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.weights.metadata import Metadata

from .tokenizer import Tokenizer

type Message = Mapping[str, Any]


class ChatTemplate:
    KEY = "tokenizer.chat_template"

    def __init__(self, metadata: Metadata, tokenizer: Tokenizer) -> None:
        if self.KEY not in metadata:
            raise FrontendError("the model has no chat template; give it plain text to continue (--raw)")
        self._source, self._tokenizer = metadata.text(self.KEY), tokenizer
        specials = tokenizer.vocabulary.specials
        self._controls = [marker for marker, special in specials.items() if special.is_control]
        # Some files do not flag their chat markers as control tokens.
        self._markers = self._controls + [m for m in specials if m.strip() and m in self._source]

    def encode(self, messages: Sequence[Message], variables: Mapping[str, Any] | None = None) -> list[int]:
        """The prompt for the assistant's next turn. A chat marker within a message stays text."""
        if not messages or not all(isinstance(m, Mapping) and "role" in m and "content" in m for m in messages):
            raise FrontendError('a conversation is a list of messages like {"role": "user", "content": "Hi"}')
        # The assistant's own turns hold markers such as <think>, which templates look for.
        shielded = [self._shield(m, self._controls if m["role"] == "assistant" else self._markers) for m in messages]
        text = self.render(shielded, self._shield(variables or {}, self._markers))
        return self._tokenizer.with_bos(self._tokenizer.encode_shielded(text))

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any] | None = None) -> str:
        from .sandbox import compile_template  # slow to import

        vocabulary = self._tokenizer.vocabulary
        bos, eos = ("" if i is None else vocabulary.tokens[i] for i in (vocabulary.bos, vocabulary.eos))
        try:
            template = compile_template(self._source)
            return template.render(
                {"add_generation_prompt": True, **(variables or {})}, messages=messages, bos_token=bos, eos_token=eos
            )
        except Exception as error:  # a template is a program, and can fail in any way
            raise FrontendError(
                f"the model's chat template failed: {last_line(error)}; --raw runs without it"
            ) from None

    def _shield(self, value: Any, markers: list[str]) -> Any:
        if isinstance(value, str):
            return self._tokenizer.shield(value, markers)
        if isinstance(value, Mapping):
            return {self._shield(key, markers): self._shield(item, markers) for key, item in value.items()}
        if not isinstance(value, list | tuple):
            return value
        if value and all(isinstance(part, Mapping) and part.get("type") == "text" and "text" in part for part in value):
            return self._shield("".join(part["text"] for part in value), markers)  # a marker may span parts
        return [self._shield(item, markers) for item in value]

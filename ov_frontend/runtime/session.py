"""A loaded model."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any

from numpy.typing import ArrayLike

from ov_frontend.devices.compiler import Compiler
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.program import Program
from ov_frontend.options import Sampling
from ov_frontend.text.chat import ChatTemplate, Message
from ov_frontend.text.tokenizer import Tokenizer
from ov_frontend.text.vocabulary import Vocabulary

from .drafting import DraftModel, Lookup
from .generation import Generation
from .grammar import Grammars, json_rule
from .loaded import Loaded
from .prompts import multimodal_span
from .runner import Logits
from .sampling import Sampler


class Session(Loaded):
    """A model on a device, with a sequence in each slot. Not for use from several threads at once."""

    def __init__(self, program: Program, compiler: Compiler, n_ctx: int, batch: int | None) -> None:
        self.n_vocab, self.embedding_width = program.interface.n_vocab, program.interface.embedding_width
        self._metadata, self._interface = program.metadata, program.interface
        self._draft: DraftModel | None = None
        self._tokenizer = cache(lambda: _in_background(lambda: Tokenizer(Vocabulary.read(program.metadata))))
        compiler.while_compiling = self._tokenizer
        super().__init__(program, compiler, n_ctx, batch)

    @property
    def tokenizer(self) -> Tokenizer:
        return self._tokenizer().result()

    @property
    def has_chat_template(self) -> bool:
        return ChatTemplate.KEY in self._metadata

    @property
    def chat_template(self) -> str:
        return self._metadata.text(ChatTemplate.KEY, "")

    def eval(
        self,
        tokens: Sequence[int] | None = None,
        all_logits: bool = False,
        *,
        embeddings: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        slot: int = 0,
    ) -> Logits:
        """Continue a sequence. Returns `[1, n_vocab]` for the last token, or a row for each token."""
        if embeddings is None and positions is None:
            return self._sequences.extend({slot: self._sequences.text(tokens, slot)}, all_logits)[slot]
        history = self._sequences.history(slot)
        span = multimodal_span(tokens, embeddings, positions, history.position_after(len(history)), self._interface)
        return self._sequences.extend({slot: span}, all_logits, is_text=False)[slot]

    def eval_batch(self, tokens: Mapping[int, Sequence[int]], all_logits: bool = False) -> dict[int, Logits]:
        """Continue the sequences in several slots, which a stateless model does together."""
        return self._sequences.extend(
            {slot: self._sequences.text(new, slot) for slot, new in tokens.items()}, all_logits
        )

    def n_tokens(self, slot: int = 0) -> int:
        return len(self._sequences.history(slot))

    def rewind(self, n_tokens: int, slot: int = 0) -> None:
        """Keep only the first `n_tokens` of a sequence."""
        self._sequences.rewind(slot, n_tokens)

    def reset(self, slot: int = 0) -> None:
        self.rewind(0, slot)

    def generate(
        self,
        prompt: str | Sequence[Message],
        *,
        max_tokens: int | None = None,
        raw: bool = False,
        stop: str | Sequence[str] = (),
        speculate: bool = True,
        json_schema: Mapping[str, Any] | None = None,
        grammar: str | None = None,
        template_variables: Mapping[str, Any] | None = None,
        **sampling: Any,
    ) -> Generation:
        """Reply to a conversation, or to a string as one user message. See `Sampling` for the options.

        With `raw`, or without a chat template, a string is continued as it is. The reply does not depend
        on earlier calls, but whatever start it shares with the last sequence is not evaluated again.
        """
        if max_tokens is not None and max_tokens < 0:
            raise FrontendError(f"max_tokens must be 0 or more, not {max_tokens}")
        if json_schema is not None and grammar is not None:
            raise FrontendError("give a JSON schema or a grammar, not both")
        grammar = grammar if json_schema is None else f"start: {json_rule(json_schema)}"
        sampler = Sampler(Sampling(**sampling), None if grammar is None else self._grammars.start(grammar))
        tokens = self._encode(prompt, raw, template_variables or {})
        if not tokens:
            raise FrontendError("the prompt is empty; give some text")
        self._sequences.rewind_for(tokens)  # refuses a prompt that is too long now, not at the first piece
        stop = [stop] if isinstance(stop, str) else stop
        drafter = self._draft or Lookup() if speculate and self._sequences.rewinds_freely else None
        return Generation(self._sequences, self.tokenizer, tokens, sampler, max_tokens, stop, drafter)

    def use_draft(self, draft: Session) -> None:
        """Have a smaller model with the same vocabulary guess ahead."""
        if not (self._sequences.rewinds_freely and draft._sequences.rewinds_freely):
            raise FrontendError(
                "a draft model cannot pay with recurrent layers, in static mode, or in stateful mode off the CPU; "
                "drop --draft or use --mode stateless"
            )
        own, theirs = self.tokenizer.vocabulary.tokens, draft.tokenizer.vocabulary.tokens
        n_shared = next((i for i, pair in enumerate(zip(own, theirs, strict=False)) if pair[0] != pair[1]), len(own))
        if n_shared < 0.99 * len(own) or len(theirs) < 0.99 * len(own):  # the last few are often markers or padding
            raise FrontendError("the draft model has another vocabulary; choose a smaller model of the same family")
        self._draft = DraftModel(draft._sequences, min(self.n_vocab, draft.n_vocab))

    @cached_property
    def _grammars(self) -> Grammars:
        return Grammars(self.tokenizer, self.n_vocab)

    @cached_property
    def _template(self) -> ChatTemplate:
        return ChatTemplate(self._metadata, self.tokenizer)

    def _encode(self, prompt: str | Sequence[Message], raw: bool, variables: Mapping[str, Any]) -> list[int]:
        if not isinstance(prompt, str):
            if raw:
                raise FrontendError("a raw prompt is a string, not a list of messages")
            return self._template.encode(prompt, variables)
        if raw or not self.has_chat_template:
            return self.tokenizer.with_bos(self.tokenizer.encode(prompt, parse_special=True))
        return self._template.encode([{"role": "user", "content": prompt}], variables)


def _in_background(build: Callable[[], Tokenizer]) -> Future[Tokenizer]:
    thread = ThreadPoolExecutor(1)
    future = thread.submit(build)
    thread.shutdown(wait=False)
    return future

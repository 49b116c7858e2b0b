"""A reply, as it is generated."""

import time
from collections.abc import Iterator, Sequence
from typing import Literal

from ov_frontend.text.stream import cut_at_stop, decode_stream
from ov_frontend.text.tokenizer import Tokenizer

from .drafting import Drafter
from .runner import AWKWARD_ON_CPU, Logits
from .sampling import Sampler
from .sequence import Sequences

_MAX_GUESSES = AWKWARD_ON_CPU.start - 2


class Generation(Iterator[str]):
    """Pieces of text. The attributes describe what has been generated so far."""

    def __init__(
        self,
        sequences: Sequences,
        tokenizer: Tokenizer,
        prompt: list[int],
        sampler: Sampler,
        max_tokens: int | None,
        stop: Sequence[str],
        drafter: Drafter | None,
    ) -> None:
        self.prompt = prompt
        self.tokens: list[int] = []  # an end-of-turn token included
        self.finish_reason: Literal["stop", "length"] | None = None
        self.n_prefilled = 0  # prompt tokens that were not in the cache
        self.n_guessed = 0  # tokens that needed no inference of their own
        self._drafter = drafter
        self.prefill_seconds = self.decode_seconds = 0.0
        self._sequences, self._end_tokens, self._sampler = sequences, tokenizer.end_tokens, sampler
        room = sequences.n_ctx - len(prompt) + 1  # the last token is never evaluated
        self._limit = room if max_tokens is None else min(room, max_tokens)
        self._pieces = cut_at_stop(decode_stream(map(tokenizer.piece, self._sample())), stop)

    def __next__(self) -> str:
        piece = next(self._pieces, None)
        if piece is None:
            self.finish_reason = self.finish_reason or "stop"
            raise StopIteration
        return piece

    def _sample(self) -> Iterator[int]:
        """Each token is sampled as if there were no guesses. A right guess only means that its logits are ready."""
        ready: list[tuple[int, Logits]] = []  # guesses, each with the logits that follow it
        while len(self.tokens) < self._limit:
            start = time.perf_counter()
            history = self.prompt + self.tokens
            if ready and ready[0][0] == history[-1]:
                logits = ready.pop(0)[1]
                self.n_guessed += 1
            else:
                logits, ready = self._evaluate(history)
            token = self._sampler.pick(logits, history)
            if self.tokens:
                self.decode_seconds += time.perf_counter() - start
            else:
                self.prefill_seconds = time.perf_counter() - start
            self.tokens.append(token)
            if token in self._end_tokens:
                return
            yield token
        self.finish_reason = "length"

    def _evaluate(self, history: list[int]) -> tuple[Logits, list[tuple[int, Logits]]]:
        new = self._sequences.rewind_for(history)  # between two steps, another generation may have used the sequence
        self.n_prefilled = self.n_prefilled if self.tokens else len(new)
        room = min(_MAX_GUESSES, self._limit - len(self.tokens) - 1)
        guesses = self._drafter.guess(history, room) if self._drafter and len(new) == 1 else []
        first, *later = self._sequences.continue_with(new, guesses)
        return first, list(zip(guesses, later, strict=True))

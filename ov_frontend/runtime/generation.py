"""A reply, as it is generated."""

import time
from collections.abc import Iterator, Sequence
from typing import Literal

from ov_frontend.text.stream import cut_at_stop, decode_stream
from ov_frontend.text.tokenizer import Tokenizer

from .sampling import Sampler
from .sequence import Sequences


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
    ) -> None:
        self.prompt = prompt
        self.tokens: list[int] = []  # an end-of-turn token included
        self.finish_reason: Literal["stop", "length"] | None = None
        self.n_prefilled = 0  # prompt tokens that were not in the cache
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
        while len(self.tokens) < self._limit:
            start = time.perf_counter()
            history = self.prompt + self.tokens
            # Between two steps, another generation may have used the sequence.
            new = self._sequences.rewind_for(history)
            token = self._sampler.pick(self._sequences.continue_with(new), history)
            if self.tokens:
                self.decode_seconds += time.perf_counter() - start
            else:
                self.n_prefilled, self.prefill_seconds = len(new), time.perf_counter() - start
            self.tokens.append(token)
            if token in self._end_tokens:
                return
            yield token
        self.finish_reason = "length"

"""What a sequence has been given."""

from collections.abc import Sequence

import numpy as np

from ov_frontend.decoder.batch import Span

NOT_TEXT = -1


class History:
    """Text is kept as ids. Embeddings, and tokens with positions of their own, are kept whole."""

    def __init__(self) -> None:
        self.tokens: list[int] = []  # NOT_TEXT where a span is kept
        self._spans: dict[int, Span] = {}  # by their starts, in rising order

    def __len__(self) -> int:
        return len(self.tokens)

    def position_after(self, length: int) -> int:
        """Text goes on from the highest position of the span before it."""
        start = max((start for start in self._spans if start < length), default=None)
        if start is None:
            return length
        span = self._spans[start][: length - start]
        return int(span.planes.max()) + 1 + length - start - len(span)

    def add(self, span: Span, is_text: bool) -> None:
        if not is_text:
            self._spans[len(self)] = span
        self.tokens += span.tokens.tolist() if is_text else [NOT_TEXT] * len(span)

    def truncate(self, length: int) -> None:
        del self.tokens[length:]
        self._spans = {start: span[: length - start] for start, span in self._spans.items() if start < length}

    def span_from(self, index: int) -> Span:
        """As far as it is of one kind."""
        for start, span in self._spans.items():
            if start <= index < start + len(span):
                return span[index - start :]
        end = min((start for start in self._spans if start > index), default=len(self))
        return Span.of_text(np.array(self.tokens[index:end], np.int32), self.position_after(index))

    def n_shared_with(self, tokens: Sequence[int]) -> int:
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next((index for index, (a, b) in pairs if a != b), min(len(self), len(tokens)))

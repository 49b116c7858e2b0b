"""One sequence of tokens, evaluated incrementally."""

from collections.abc import Sequence

import numpy as np

from ov_frontend.errors import FrontendError
from ov_frontend.lowering.interface import Interface

from .runner import Logits, Runner, Tokens


class TokenSequence:
    def __init__(self, runner: Runner, interface: Interface, n_ctx: int) -> None:
        self.tokens: list[int] = []
        self.n_ctx = n_ctx
        self._runner, self._interface = runner, interface

    def extend(self, tokens: Sequence[int], all_logits: bool = False) -> Logits:
        """Logits for the last of the new tokens, or for each."""
        pending = self._checked(tokens, len(self.tokens))
        rows: list[Logits] = []
        while len(pending):
            size = self._runner.step_size(len(pending))
            outputs = np.arange(0 if all_logits else size - 1, size, dtype=np.int32)
            logits = self._step(pending[:size], outputs)
            rows = [*rows, logits] if all_logits else [logits]
            pending = pending[size:]
        return rows[0] if len(rows) == 1 else np.concatenate(rows)

    def rewind_for(self, tokens: list[int]) -> list[int]:
        """Keep the start that this sequence shares with `tokens`. Returns the rest: at least one token."""
        if tokens[:-1] == self.tokens:
            return tokens[-1:]
        self._checked(tokens, 0)
        pairs = enumerate(zip(self.tokens, tokens[:-1], strict=False))
        n_shared = next((i for i, (a, b) in pairs if a != b), min(len(self.tokens), len(tokens) - 1))
        if self._interface.n_states and n_shared < len(self.tokens):  # recurrent state has no way back
            n_shared = 0
        del self.tokens[n_shared:]
        return tokens[n_shared:]

    def _step(self, tokens: Tokens, outputs: Tokens) -> Logits:
        try:
            logits = self._runner.run(tokens, len(self.tokens), outputs)
            if not np.isfinite(logits).all():
                raise FrontendError(
                    "the model produced NaN or infinite logits; its weights may be damaged, "
                    "or its values too large for this device (try --device CPU)"
                )
            self.tokens += tokens.tolist()
        except BaseException:  # an interrupt included: the state may be half written
            self.tokens.clear()
            raise
        return logits

    def _checked(self, tokens: Sequence[int], n_past: int) -> Tokens:
        ids, n_vocab = np.asarray(tokens), self._interface.n_vocab
        if ids.ndim != 1 or not ids.size or ids.dtype.kind not in "iu":
            raise FrontendError("expected a flat list of one or more token ids")
        if (outside := ids[(ids < 0) | (ids >= n_vocab)]).size:
            raise FrontendError(f"the token id {outside[0]} is outside the model's vocabulary of {n_vocab}")
        if n_past + len(ids) > self.n_ctx:
            raise FrontendError(
                f"{n_past + len(ids)} tokens do not fit the context of {self.n_ctx}; "
                "shorten the text or raise the context size (-c)"
            )
        return ids.astype(np.int32)

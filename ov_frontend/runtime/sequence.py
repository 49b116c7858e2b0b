"""Sequences, evaluated incrementally."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ov_frontend.decoder.batch import Span, Step
from ov_frontend.errors import FrontendError, blamed_on
from ov_frontend.lowering.interface import Interface

from .history import History
from .prompts import checked_tokens
from .runner import Logits, Runner, States
from .snapshots import Snapshots

MAX_SLOTS = 256
_RETRACTABLE = 6  # the next turn's prompt often differs in the last few tokens of this one


class _Slot:
    def __init__(self) -> None:
        self.history, self.snapshots = History(), Snapshots()
        self.n_run = 0  # less than the history holds, after a recurrent model is rewound


class Sequences:
    """One in each slot."""

    def __init__(self, runner: Runner, interface: Interface, n_ctx: int) -> None:
        self.n_ctx = n_ctx
        self.checkpoint: Callable[[], None] | None = None  # called before each inference
        self._runner, self._interface = runner, interface
        self._slots: dict[int, _Slot] = defaultdict(_Slot)

    @property
    def rewinds_freely(self) -> bool:
        """And runs a few tokens nearly as fast as one, so that guessing can pay."""
        interface = self._interface
        return (
            self._runner.rewinds_freely and interface.is_causal and not (interface.n_states or interface.static_chunk)
        )

    def history(self, slot: int) -> History:
        if not (isinstance(slot, int | np.integer) and 0 <= slot < MAX_SLOTS):
            raise FrontendError(f"a slot is an integer from 0 to {MAX_SLOTS - 1}, not {slot!r}")
        if slot and not self._runner.has_slots:
            raise FrontendError("a stateful model has only slot 0; load it in stateless or static mode for more")
        return self._slots[slot].history

    def hold(self, inputs: States) -> None:
        """Give these inputs to every inference from now on. The sequences start anew."""
        for slot in self._slots:
            self.rewind(slot, 0)
        for values in inputs.values():
            values.flags.writeable = False
        self._runner.held = inputs

    def text(self, tokens: Sequence[int] | None, slot: int = 0) -> Span:
        history = self.history(slot)
        return Span.of_text(checked_tokens(tokens, self._interface), history.position_after(len(history)))

    def extend(self, spans: Mapping[int, Span], all_logits: bool = False, is_text: bool = True) -> dict[int, Logits]:
        """Logits for the last token of each span, or for each token."""
        for slot, span in spans.items():
            self._check_room(max(len(self.history(slot)) + len(span), int(span.planes.max()) + 1))
            if len(span) > self._runner.chunk and not self._interface.is_causal:
                raise FrontendError(f"{len(span)} tokens that see each other need a prefill chunk of that size (-ub)")
        if self.checkpoint:  # stopping here keeps the sequence
            self.checkpoint()
        try:
            for slot, span in spans.items():
                self._catch_up(slot)
                self._keep_snapshot(slot, is_landmark=len(span) > 1)
                self.history(slot).add(span, is_text)
            return self._run(spans, all_logits)
        except BaseException:  # an interrupt included: the state may be half written
            for slot in spans:
                self.rewind(slot, 0)
            raise

    def rewind(self, slot: int, length: int) -> None:
        history, kept = self.history(slot), self._slots[slot]
        if not (isinstance(length, int | np.integer) and 0 <= length <= len(history)):
            raise FrontendError(f"cannot rewind to {length!r} tokens: the sequence has {len(history)}")
        history.truncate(length)
        if length < kept.n_run:
            kept.n_run, states = kept.snapshots.rewind(length) if self._interface.n_states else (length, None)
            if states:
                self._runner.restore_states(slot, states)
        if not length:
            self._runner.release(slot)

    def rewind_for(self, tokens: list[int]) -> list[int]:
        """Keep the start that slot 0 shares with `tokens`. Returns the rest: at least one token."""
        history = self.history(0)
        if tokens[:-1] != history.tokens:
            self._check_room(len(checked_tokens(tokens, self._interface)))
            self.rewind(0, history.n_shared_with(tokens[:-1]))
        return tokens[len(history) :]

    def continue_with(self, tokens: list[int], guesses: Sequence[int] = ()) -> Logits:
        """A row of logits after a prompt or a token of its reply, and one after each guess."""
        if guesses:
            return self.extend({0: self.text([*tokens, *guesses])}, all_logits=True)[0][len(tokens) - 1 :]
        is_worth_a_snapshot = self._interface.n_states and len(tokens) > _RETRACTABLE
        if is_worth_a_snapshot and not self._interface.static_chunk:
            self.extend({0: self.text(tokens[:-_RETRACTABLE])})
            tokens = tokens[-_RETRACTABLE:]
        return self.extend({0: self.text(tokens)})[0]

    def _check_room(self, length: int) -> None:
        if length > self.n_ctx:
            raise FrontendError(
                f"{length} tokens do not fit the context of {self.n_ctx}; "
                "shorten the text or raise the context size (-c)"
            )

    def _catch_up(self, slot: int) -> None:
        kept = self._slots[slot]
        while kept.n_run < len(kept.history):
            self._run({slot: kept.history.span_from(kept.n_run)}, all_logits=False)

    def _keep_snapshot(self, slot: int, is_landmark: bool) -> None:
        kept = self._slots[slot]
        if self._interface.n_states and kept.snapshots.is_due(kept.n_run, is_landmark):
            kept.snapshots.add(kept.n_run, self._runner.save_states(slot))

    def _run(self, spans: Mapping[int, Span], all_logits: bool) -> dict[int, Logits]:
        pending = dict(spans)
        rows: dict[int, list[Logits]] = {slot: [] for slot in spans}
        while pending:
            slots, size = self._next_step(pending)
            outputs = np.arange(0 if all_logits else size - 1, size, dtype=np.int32)
            kept = {slot: self._slots[slot] for slot in slots}
            logits = self._step(
                {i: Step(pending[i][:size], s.n_run, outputs, s.history.tokens) for i, s in kept.items()}
            )
            for slot, new in zip(slots, logits, strict=True):
                rows[slot] = [*rows[slot], new] if all_logits else [new]
            pending = {slot: span[size:] if slot in slots else span for slot, span in pending.items()}
            pending = {slot: span for slot, span in pending.items() if len(span)}
            if pending and self.checkpoint:
                self.checkpoint()
        return {slot: parts[0] if len(parts) == 1 else np.concatenate(parts) for slot, parts in rows.items()}

    def _next_step(self, pending: Mapping[int, Span]) -> tuple[list[int], int]:
        """Which slots run together, and how many tokens of each."""
        runner, slots = self._runner, sorted(pending)
        if not self._interface.is_causal:
            return slots[:1], len(pending[slots[0]])
        slots = slots[: runner.chunk if runner.is_batched else 1]
        shortest = min(len(pending[slot]) for slot in slots)
        return slots, runner.step_size(min(shortest, runner.chunk // len(slots)))

    def _step(self, steps: Mapping[int, Step]) -> Logits:
        for slot, step in steps.items():
            self._keep_snapshot(slot, is_landmark=False)
            self._slots[slot].n_run += len(step.span)
        with blamed_on("the model failed to run; if it is an export or a dump, make it again"):
            logits = self._runner.run(steps)
        if not np.isfinite(logits).all():
            raise FrontendError(
                "the model produced NaN or infinite logits; its weights may be damaged, "
                "or its values too large for this device (try --device CPU)"
            )
        return logits

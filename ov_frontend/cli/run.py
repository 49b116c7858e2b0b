"""`run`: answer one prompt, or chat."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

import ov_frontend
from ov_frontend.errors import FrontendError
from ov_frontend.options import Sampling

from .common import combined, model_options, note, read_standard_input, speculation_options, threads_option, timed_load

if TYPE_CHECKING:
    from ov_frontend import Generation, Session

_SAMPLING = {
    "temperature": ("--temp", "0 always takes the likeliest token."),
    "top_k": ("--top-k", "Keep this many tokens; 0 keeps all."),
    "top_p": ("--top-p", "Keep the likeliest tokens up to this probability."),
    "min_p": ("--min-p", "Drop tokens below this share of the likeliest."),
    "repeat_penalty": ("--repeat-penalty", "Divide the logits of recent tokens."),
    "presence_penalty": ("--presence-penalty", "Subtract from the logits of recent tokens."),
    "frequency_penalty": ("--frequency-penalty", "Subtract once for each recent use."),
    "repeat_last_n": ("--repeat-last-n", "Tokens that count as recent; -1 for all."),
    "seed": ("--seed", "-1 for a random one."),
}
_sampling_options = combined(
    *(
        click.option(flag, name, default=getattr(Sampling, name), show_default=True, help=text)
        for name, (flag, text) in _SAMPLING.items()
    )
)


@click.command()
@click.option("-p", "--prompt", help="Without it: standard input, or a chat on a terminal.")
@click.option("-sys", "--system-prompt", help="The system message.")
@click.option("-n", "--n-predict", type=click.IntRange(min=-1), default=-1, help="The most tokens to generate.")
@click.option("--raw", is_flag=True, help="Continue the text as it is, without the chat template.")
@click.option("-r", "--stop", multiple=True, help="Stop before this text. May be repeated.")
@model_options
@threads_option
@speculation_options
@_sampling_options
def run(prompt: str | None, system_prompt: str | None, n_predict: int, raw: bool, **options: Any) -> None:
    """Answer a prompt, or chat. The answer goes to stdout and all else to stderr."""
    if raw and system_prompt is not None:
        raise click.UsageError("--raw has no system prompt; put it in the text")
    settings = {name: options.pop(name) for name in _SAMPLING}
    Sampling(**settings)  # refuses bad values before the model is loaded
    settings |= {name: options.pop(name) for name in ("stop", "speculate")}
    settings |= {"max_tokens": None if n_predict < 0 else n_predict}
    if prompt is None and not sys.stdin.isatty():
        prompt = read_standard_input() if raw else read_standard_input().rstrip()  # editors end files as they like

    session = timed_load(ov_frontend.load, **options)
    history = [] if system_prompt is None else [{"role": "system", "content": system_prompt}]
    chat = _Chat(session, settings, history, raw=raw or not (history or session.has_chat_template))
    if prompt is None:
        chat.converse()
    else:
        chat.answer(prompt)


class _Chat:
    def __init__(self, session: Session, settings: dict[str, Any], history: list[dict[str, str]], raw: bool) -> None:
        self._session, self._settings, self._history, self._raw = session, settings, history, raw
        self._n_opening = len(history)

    def converse(self) -> None:
        with suppress(ImportError):  # line editing, where Python has it
            import readline  # noqa: F401
        note("Type a message. /clear forgets the conversation, Ctrl-C stops a reply, /exit leaves.")
        while (line := _read_line()) not in (None, "/exit"):
            if line == "/clear":
                del self._history[self._n_opening :]
            elif line:
                try:
                    self.answer(line)
                except FrontendError as error:
                    note(f"Error: {error}")
                except KeyboardInterrupt:
                    note("Stopped.")

    def answer(self, text: str) -> None:
        question = {"role": "user", "content": text}
        prompt = text if self._raw else [*self._history, question]
        generation = self._session.generate(prompt, raw=self._raw, **self._settings)
        pieces = []
        try:
            for piece in generation:
                pieces.append(piece)
                print(piece, end="", flush=True)
        finally:
            if generation.tokens:
                print(flush=True)
                self._history += [question, {"role": "assistant", "content": "".join(pieces)}]
        note(self._summary(generation))

    def _summary(self, generation: Generation) -> str:
        n_generated, n_cached = len(generation.tokens), len(generation.prompt) - generation.n_prefilled
        if not n_generated:
            return "Generated no tokens"
        summary = f"Prompt: {generation.n_prefilled} tokens" + (f" and {n_cached} cached" if n_cached else "")
        summary += f", {generation.n_prefilled / generation.prefill_seconds:.1f} tokens/s"
        summary += f" | Reply: {n_generated} tokens"
        if n_generated > 1:
            summary += f", {(n_generated - 1) / generation.decode_seconds:.1f} tokens/s"
        if generation.n_guessed:
            summary += f", {generation.n_guessed} guessed ahead"
        if generation.finish_reason == "length":
            is_full = len(generation.prompt) + n_generated > self._session.n_ctx
            summary += " | Stopped for length: " + ("the context is full (-c)" if is_full else "the limit of -n")
        return summary


def _read_line() -> str | None:
    try:
        if sys.stdout.isatty():
            return input("> ").strip()
        click.echo("> ", err=True, nl=False)  # stdout holds the answers alone
        return input().strip()
    except EOFError, KeyboardInterrupt:
        note("")
        return None

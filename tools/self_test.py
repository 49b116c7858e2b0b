"""Compare an NPU or a GPU with this machine's CPU. Please include the output in any report of a fault.

Both run the same graphs and weights, so any difference is the device's arithmetic or its compiler.
"""

import platform
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

import ov_frontend
from divergence import divergence, passages
from ov_frontend import FrontendError, Session
from ov_frontend.api import export_folder
from ov_frontend.devices.discovery import available_devices, require_device
from ov_frontend.options import Options
from ov_translators.toolkit import ov

MAX_DIVERGENCE = 0.02  # well below what 4-bit weights cost
PROMPT_LENGTHS = (1, 30, 250, 500)  # decoding after the longer two crosses into the next static window
N_DECODED = 16


def predictions(session: Session, tokens: list[int], n_prompt: int) -> np.ndarray:
    session.reset()
    steps = [tokens[:n_prompt], *([token] for token in tokens[n_prompt : n_prompt + N_DECODED])]
    return np.concatenate([session.eval(step) for step in steps])


def compare(folder: Path, device: str) -> bool:
    cpu, other = ov_frontend.load(folder), ov_frontend.load(folder, device)
    (tokens,) = passages(lambda text: cpu.tokenizer.encode(text, True), 1, max(PROMPT_LENGTHS) + N_DECODED)
    agrees = True
    for n_prompt in PROMPT_LENGTHS:
        expected, actual = predictions(cpu, tokens, n_prompt), predictions(other, tokens, n_prompt)
        distance, same = divergence([expected], [actual]), np.mean(expected.argmax(-1) == actual.argmax(-1))
        agrees &= distance <= MAX_DIVERGENCE
        print(f"prompt of {n_prompt:3}: KL {distance:.4f} (at most {MAX_DIVERGENCE}), same top token {same:.0%}")
    for session in (cpu, other):
        reply = session.generate("Why is the sky blue?", temperature=0, max_tokens=48)
        text = "".join(reply)
        print(f"{session.device}: {(len(reply.tokens) - 1) / reply.decode_seconds:.1f} tokens/s: {text!a}")
    del other, session, reply
    warm = ov_frontend.load(folder, device)
    repeats = np.array_equal(predictions(warm, tokens, PROMPT_LENGTHS[-1]), actual)
    print(f"second start: cache hit {warm.cache_hit}, equal logits {repeats}")
    return agrees and repeats


@click.command(help=__doc__)
@click.argument("device")
@click.argument("model", default="HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0")
def main(device: str, model: str) -> None:
    print(f"{platform.platform()}, OpenVINO {ov.get_version()}\n{available_devices()}\n{model}")
    try:
        options = Options(device)
        require_device(options.device)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            export_folder(model, Path(scratch, "model"), options)
            passed = compare(Path(scratch, "model"), options.device)
    except FrontendError as error:
        raise click.ClickException(str(error)) from None
    print("PASSED" if passed else "FAILED")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()

"""KL divergence from the unquantised model: ours beside llama.cpp's, on the same quantised files.

Everything runs on the CPU: --device picks the graphs and weight layouts, but not the f16 arithmetic.
Exits 1 if the device's accuracy bound is broken.
"""

import sys
import tempfile
from pathlib import Path

import click

from divergence import all_logits, divergence, passages
from llama_reference import Llama, quantise
from ov_frontend import Session
from ov_frontend.conversion import Conversion
from ov_frontend.devices import weight_plan
from ov_frontend.devices.compiler import Compiler
from ov_frontend.hub import locate
from ov_frontend.options import Options
from ov_frontend.weights.gguf_file import GgufFile

PASSAGE = 512  # tokens
BOUNDS = {"CPU": (1.1, 0.002), "GPU": (1.1, 0.002), "NPU": (1.25, 0.01)}  # times llama.cpp's, plus a constant


def session_on_cpu(path: Path, device: str, compact: bool) -> Session:
    program = Conversion(GgufFile.open(path), Options(device, n_ctx=PASSAGE, compact=compact), is_portable=False)
    return Session(program, Compiler.create(program, "CPU", exact=False), PASSAGE, None)


@click.command(help=__doc__)
@click.argument("model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
@click.option("--device", "devices", type=click.Choice(list(BOUNDS)), multiple=True, default=["CPU"])
@click.option("--compact", is_flag=True, help="Measure the lossy 4-bit layout, which has no bound.")
@click.option("--quant", "kinds", multiple=True, default=["Q8_0", "Q4_K_M", "Q4_0"], show_default=True)
@click.option("--passages", "n_passages", default=4, show_default=True, help=f"Of {PASSAGE} tokens each.")
@click.option("--rotate-small", is_flag=True, help="Give a small model the integer products that a large one gets.")
def main(model: str, devices: list[str], compact: bool, kinds: list[str], n_passages: int, rotate_small: bool) -> None:
    if rotate_small:
        weight_plan.MIN_ROTATED = dict.fromkeys(weight_plan.MIN_ROTATED, 1)
    source, holds = locate(model), True
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # In f32, because llama.cpp rounds activations to the type of a 16-bit weight.
        unquantised = Llama(quantise(source, Path(folder, "F32.gguf"), "F32"))
        texts = passages(lambda text: unquantised.tokenize(text, add_special=True), n_passages, PASSAGE)
        references = [unquantised.logits(tokens) for tokens in texts]
        print(f"{'file':8}{'device':7}{'llama.cpp':>10}{'ours':>9}{'bound':>9}")
        for kind in kinds:
            path = quantise(source, Path(folder, f"{kind}.gguf"), kind)
            theirs = divergence(references, [Llama(path).logits(tokens, exact=False) for tokens in texts])
            for device in devices:
                ours = divergence(references, all_logits(session_on_cpu(path, device, compact), texts))
                bound = float("inf") if compact else BOUNDS[device][0] * theirs + BOUNDS[device][1]
                holds &= ours <= bound
                verdict = "" if ours <= bound else "  BROKEN"
                print(f"{kind:8}{device:7}{theirs:10.4f}{ours:9.4f}{bound:9.4f}{verdict}", flush=True)
    sys.exit(0 if holds else 1)


if __name__ == "__main__":
    main()

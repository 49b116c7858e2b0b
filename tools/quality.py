"""KL divergence from the unquantised model: ours beside llama.cpp's, on the same quantised files.

The text is the language reference that ships with Python. Exits 1 if the accuracy bound is broken.
"""

import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import click
import numpy as np

import ov_frontend
from llama_reference import Llama, quantise
from ov_frontend.hub import locate

PASSAGE = 512  # tokens
BOUND = (1.1, 0.002)  # ours may be this many times llama.cpp's, plus this much


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))


def divergence(references: list[np.ndarray], logits: list[np.ndarray]) -> float:
    """The mean over all positions."""
    pairs = zip(references, map(log_probabilities, logits), strict=True)
    return float(np.mean([(np.exp(p) * (p - q)).sum(axis=-1).mean() for p, q in pairs]))


def our_logits(path: Path, passages: list[list[int]]) -> list[np.ndarray]:
    session = ov_frontend.load(path)
    return [session.reset() or session.eval(passage, all_logits=True) for passage in passages]


@click.command(help=__doc__)
@click.argument("model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
@click.option("--quant", "kinds", multiple=True, default=["Q8_0", "Q4_K_M", "Q4_0"], show_default=True)
@click.option("--passages", "n_passages", default=4, show_default=True, help=f"Of {PASSAGE} tokens each.")
def main(model: str, kinds: list[str], n_passages: int) -> None:
    source = locate(model)
    with tempfile.TemporaryDirectory() as folder:
        # In f32, because llama.cpp rounds activations to the type of a 16-bit weight.
        unquantised = Llama(quantise(source, Path(folder, "F32.gguf"), "F32"))
        texts = (unquantised.tokenize(topics[name], add_special=True) for name in sorted(topics))
        passages = [tokens[:PASSAGE] for tokens in texts if len(tokens) >= PASSAGE][:n_passages]
        references = [log_probabilities(unquantised.logits(passage)) for passage in passages]

        print(f"{'file':8}{'llama.cpp':>11}{'ours':>9}{'bound':>9}")
        holds = True
        for kind in kinds:
            path = quantise(source, Path(folder, f"{kind}.gguf"), kind)
            theirs = divergence(references, [Llama(path).logits(passage, exact=False) for passage in passages])
            ours, bound = divergence(references, our_logits(path, passages)), BOUND[0] * theirs + BOUND[1]
            holds &= ours <= bound
            print(f"{kind:8}{theirs:11.4f}{ours:9.4f}{bound:9.4f}{'' if ours <= bound else '  BROKEN'}", flush=True)
        del unquantised  # Windows cannot delete a mapped file
    sys.exit(0 if holds else 1)


if __name__ == "__main__":
    main()

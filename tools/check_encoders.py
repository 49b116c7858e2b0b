"""Compare embeddings, and transcripts of espeak-ng's speech, with those of the reference models in transformers.

PYTHON is an interpreter that has torch and transformers.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

import ov_frontend
from ov_frontend.options import MODES
from ov_frontend.speech.audio import read_audio

TEXTS = ["Hello", "Crème brûlée isn't 3.14 — 世界 🦙", "", "The ferry turned north before dawn. " * 40]
STORY = (
    "The old man walked down to the harbour every morning. He looked at the boats, and then he bought some bread. "
    "In the afternoon it often rained, so he stayed at home and read a book. His daughter lived in the city, and she "
    "called him on Sundays. They talked about the weather, the garden and the children. One day in spring she came "
    "to visit, and they went to the top of the hill together. From there they could see the whole island. "
    "It was the best day of the year, he said, and she agreed with him."
)
SPEECH = [
    ("en-us", "Hello, this is a test of speech recognition."),
    ("en-gb", "Please open the window, and turn off the light."),
    ("de", "Guten Morgen, wie geht es dir heute? Das Wetter ist sehr schön."),
    ("es", "Buenos días. Me gustaría comprar un billete de tren para mañana."),
    ("en-us", STORY),
]


def speak(folder: Path) -> list[Path]:
    paths = [folder / f"{number}.wav" for number in range(len(SPEECH))]
    for path, (voice, text) in zip(paths, SPEECH, strict=True):
        subprocess.run(["espeak-ng", "-v", voice, "-s", "135", "-w", path, text], check=True)
        np.save(path.with_suffix(".npy"), np.concatenate(list(read_audio(path))))
    return paths


@click.command(help=__doc__)
@click.argument("python", type=Path)
@click.option("--embedder", default="sentence-transformers/all-MiniLM-L6-v2", show_default=True)
@click.option("--transcriber", default="openai/whisper-tiny", show_default=True)
def main(python: Path, embedder: str, transcriber: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        paths, job = speak(Path(scratch)), {"embedder": embedder, "texts": TEXTS, "transcriber": transcriber}
        Path(scratch, "job.json").write_text(json.dumps(job))
        subprocess.run([python, Path(__file__).with_name("encoders_reference.py"), scratch], check=True)
        expected, holds = json.loads(Path(scratch, "answer.json").read_bytes()), True
        vectors = np.array(expected["embeddings"]) / np.linalg.norm(expected["embeddings"], axis=1, keepdims=True)
        for mode in MODES:
            cosine = np.vecdot(ov_frontend.load_embedder(embedder, mode=mode).embed(TEXTS), vectors).min()
            print(f"{mode}: the lowest cosine is {cosine:.7f}")
            model = ov_frontend.load_transcriber(transcriber, mode=mode)
            holds &= cosine >= 0.999 and model._tokens.annotations == [i for i in expected["suppressed"] if i < 50256]
            for path, theirs in zip(paths, expected["transcripts"], strict=True):
                ours = {"text": "".join(segment.text for segment in model.transcribe(path)), "language": model.language}
                holds &= ours == theirs
                verdict = "the same" if ours == theirs else f"DIFFERS: {ours} and {theirs}"
                print(f"{mode}: {model.seconds_heard:.0f} s of {model.language}, {verdict}", flush=True)
    sys.exit(0 if holds else 1)


if __name__ == "__main__":
    main()

"""Check the tokenizer on a folder of vocabularies, such as llama.cpp's `models`.

Each NAME.gguf is checked against its vectors, NAME.gguf.inp and NAME.gguf.out, and against libllama on
random text, on each token's piece and on which tokens end a reply. Vocabularies of a kind that is not
supported are listed and passed over.
"""

import random
import sys
from pathlib import Path

import click

from llama_reference import Llama
from ov_frontend import FrontendError, Tokenizer

SEPARATOR = "\n__ggml_vocab_test__\n"
FRAGMENTS = [
    *("the", " The", "HTTPServer", "naïve", "e\u0301", "İ", "ß", "привет", "مرحبا", "नमस्ते", "สวัสดี"),
    *("世界", "かな", "한국", "'s", "'LL", "'ve", "’", "1", "23", "4567", "3.14", "٣", "½"),
    *("🦙", "👨\u200d👩", "€", "+=", "$", "`", "/", "...", "。", "<", "\x00", "\x7f", "▁"),
    *(" ", " ", "  ", "     ", "\t", "\n", "\n\n", "\r\n", " \n ", "\u00a0", "\u3000"),
    *("[\u200c", "'\u017f", "\u03a3", "\u3105", "_", "\\", "\ufeff", "\x1c", "1234567", "aaaa", "\n\n\n"),
]


def random_texts(count: int, markers: list[str]) -> list[str]:
    """Runs of the fragments at which pre-tokenizers differ."""
    draw = random.Random(0)
    return ["".join(draw.choices(FRAGMENTS + markers, k=draw.randint(0, 24))) for _ in range(count)]


def vectors(path: Path) -> list[tuple[str, list[int]]]:
    inputs, outputs = path.with_name(f"{path.name}.inp"), path.with_name(f"{path.name}.out")
    if not inputs.exists():
        return []
    texts = inputs.read_bytes().decode().removesuffix(SEPARATOR).split(SEPARATOR)
    return [
        (text, [*map(int, line.split())]) for text, line in zip(texts, outputs.read_text().splitlines(), strict=True)
    ]


def is_same_piece(ours: bytes, theirs: bytes) -> bool:
    # For a token that is not spelt in bytes as it should be, libllama gives a diagnostic and we give its text.
    return ours == theirs or b"[UNK_BYTE_" in theirs


def check(path: Path, tokenizer: Tokenizer) -> bool:
    llama, specials = Llama(path, vocabulary_only=True), list(tokenizer.vocabulary.specials)
    cases, texts = vectors(path), random_texts(1000, specials[:3] + specials[-3:])
    wrong = [text for text, ids in cases if tokenizer.encode(text) != ids]
    wrong += [text for text in texts if tokenizer.encode(text, True, True) != llama.tokenize(text, True, True)]
    tokens, ends = tokenizer.vocabulary.tokens, tokenizer.end_tokens ^ llama.end_tokens()
    wrong += [
        text for i, text in enumerate(tokens) if i in ends or not is_same_piece(tokenizer.piece(i), llama.piece(i))
    ]
    summary = f"{len(wrong)} of {len(cases)} vectors, {len(texts)} random texts and {len(tokens)} tokens differ"
    print(f"FAIL {path.name}: {summary}, such as {min(wrong, key=len)!a}" if wrong else f"ok   {path.name}: {summary}")
    return not wrong


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    results = []
    for path in sorted(folder.glob("*.gguf")):
        try:
            tokenizer = Tokenizer.from_gguf(path)
        except FrontendError as error:
            print(f"--   {path.name}: {error}")
            results += [] if "not supported" in str(error) else [False]
        else:
            results.append(check(path, tokenizer))
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()

"""An embedding model."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ov_frontend.devices.compiler import Compiler
from ov_frontend.errors import FrontendError
from ov_frontend.lowering.program import Program
from ov_frontend.text.tokenizer import Tokenizer
from ov_frontend.text.vocabulary import Vocabulary

from .loaded import Loaded

Rows = NDArray[np.float32]
# By llama.cpp's numbers. A file that names none gets the mean, as in Sentence Transformers.
_POOLINGS: dict[int, Callable[[Rows], Rows]] = {
    0: lambda rows: rows.mean(axis=0),
    1: lambda rows: rows.mean(axis=0),
    2: lambda rows: rows[0],
    3: lambda rows: rows[-1],
}


class Embedder(Loaded):
    """Not for use from several threads at once."""

    def __init__(self, program: Program, compiler: Compiler, n_ctx: int) -> None:
        keys = program.metadata.under(program.metadata.text("general.architecture"))
        if keys.integer("pooling_type", 0) not in _POOLINGS:
            raise FrontendError("the model ranks or classifies texts, which is not supported; give an embedding model")
        self.width, self._pool = keys.integer("embedding_length"), _POOLINGS[keys.integer("pooling_type", 0)]
        self.tokenizer = Tokenizer(Vocabulary.read(program.metadata))
        super().__init__(program, compiler, n_ctx, n_ctx)

    def embed(self, texts: str | Sequence[str]) -> Rows:
        """A unit vector for each text."""
        return self.embed_tokens(self.encode([texts] if isinstance(texts, str) else texts))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = [self.tokenizer.encode(text, add_special=True) for text in texts]
        for number, tokens in enumerate(encoded, 1):
            if len(tokens) > self.n_ctx:
                raise FrontendError(f"text {number} has {len(tokens)} tokens and the context is {self.n_ctx}; split it")
        return encoded

    def embed_tokens(self, encoded: Sequence[Sequence[int]]) -> Rows:
        rows = np.empty((len(encoded), self.width), np.float32)
        # By length, since each new length costs kernels.
        for index in sorted(range(len(encoded)), key=lambda index: len(encoded[index])):
            self._sequences.rewind(0, 0)
            rows[index] = self._pool(self._sequences.extend({0: self._sequences.text(encoded[index])}, True)[0])
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
        return rows

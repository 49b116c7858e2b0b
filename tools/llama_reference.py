"""llama.cpp as the reference for the tools and the tests."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

import llama_cpp as lib
import numpy as np

_silence = lib.llama_log_callback(lambda *_: None)
lib.llama_log_set(_silence, None)
lib.llama_backend_init()

_BATCH = 512


def quantise(source: Path, target: Path, kind: str) -> Path:
    params = lib.llama_model_quantize_default_params()
    params.ftype = lib.LLAMA_FTYPE_ALL_F32 if kind == "F32" else getattr(lib, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if lib.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(params)):
        raise RuntimeError(f"llama.cpp could not quantise {source} to {kind}")
    return target


class Llama:
    def __init__(self, path: Path, vocabulary_only: bool = False) -> None:
        params = lib.llama_model_default_params()
        params.vocab_only, params.n_gpu_layers = vocabulary_only, 0
        self._free = lib.llama_model_free
        self._model = lib.llama_model_load_from_file(bytes(path), params)
        if not self._model:
            raise RuntimeError(f"llama.cpp could not load {path}")
        self._vocab = lib.llama_model_get_vocab(self._model)
        self.n_vocab = lib.llama_vocab_n_tokens(self._vocab)

    def __del__(self) -> None:
        self._free(self._model)

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = False) -> list[int]:
        data = text.encode()
        ids = (lib.llama_token * (3 * len(data) + 8))()
        return ids[: lib.llama_tokenize(self._vocab, data, len(data), ids, len(ids), add_special, parse_special)]

    def piece(self, token: int, special: bool = False) -> bytes:
        buffer = ctypes.create_string_buffer(1024)
        n_bytes = lib.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, special)
        return buffer.raw[:n_bytes]

    def end_tokens(self) -> set[int]:
        return {token for token in range(self.n_vocab) if lib.llama_vocab_is_eog(self._vocab, token)}

    def logits(self, tokens: Sequence[int], n_ctx: int | None = None, exact: bool = True) -> np.ndarray:
        """A row for each token. `exact` uses an f32 cache and plain attention instead of the defaults."""
        params = lib.llama_context_default_params()
        params.n_ctx, params.n_batch, params.n_ubatch = n_ctx or len(tokens), _BATCH, _BATCH
        params.n_threads = params.n_threads_batch = min(8, os.cpu_count() or 1)
        if exact:
            params.type_k = params.type_v = lib.GGML_TYPE_F32
            params.flash_attn_type = lib.LLAMA_FLASH_ATTN_TYPE_DISABLED
        context, batch = lib.llama_init_from_model(self._model, params), lib.llama_batch_init(_BATCH, 0, 1)
        rows = []
        for start in range(0, len(tokens), _BATCH):
            part = tokens[start : start + _BATCH]
            batch.n_tokens = len(part)
            for i, token in enumerate(part):
                batch.token[i], batch.pos[i], batch.logits[i] = token, start + i, True
                batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
            if lib.llama_decode(context, batch):
                raise RuntimeError("llama.cpp could not evaluate the tokens")
            rows.append(np.ctypeslib.as_array(lib.llama_get_logits(context), (len(part), self.n_vocab)).copy())
        lib.llama_batch_free(batch)
        lib.llama_free(context)
        return np.concatenate(rows)

"""llama.cpp as the reference for the tools and the tests."""

import ctypes
import os
from collections import Counter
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
    def __init__(self, path: Path, vocabulary_only: bool = False, needs_flash: bool = False) -> None:
        """Flash attention is less exact, but some sparse models are dense without it."""
        self.needs_flash = needs_flash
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
        """A row for each token."""
        context = Context(self, n_ctx or len(tokens), exact)
        return np.concatenate([context.eval(tokens[i : i + _BATCH]) for i in range(0, len(tokens), _BATCH)])

    def embedding(self, tokens: Sequence[int]) -> np.ndarray:
        """With the file's pooling."""
        params = lib.llama_context_default_params()
        params.embeddings, params.flash_attn_type = True, lib.LLAMA_FLASH_ATTN_TYPE_DISABLED
        context, ids = lib.llama_init_from_model(self._model, params), (lib.llama_token * len(tokens))(*tokens)
        if lib.llama_encode(context, lib.llama_batch_get_one(ids, len(ids))):
            raise RuntimeError("llama.cpp could not encode the batch")
        row = np.array(lib.llama_get_embeddings_seq(context, 0)[: lib.llama_model_n_embd(self._model)])
        lib.llama_free(context)
        return row


class Context:
    """`exact` uses an f32 cache and plain attention instead of the defaults."""

    def __init__(self, model: Llama, n_ctx: int, exact: bool = True, n_sequences: int = 1) -> None:
        params = lib.llama_context_default_params()
        params.n_ctx, params.n_batch, params.n_ubatch = n_ctx, _BATCH, _BATCH
        params.n_seq_max, params.kv_unified = n_sequences, True
        params.n_threads = params.n_threads_batch = min(8, os.cpu_count() or 1)
        if exact:
            params.type_k = params.type_v = lib.GGML_TYPE_F32
            params.flash_attn_type = (
                lib.LLAMA_FLASH_ATTN_TYPE_ENABLED if model.needs_flash else lib.LLAMA_FLASH_ATTN_TYPE_DISABLED
            )
        self._model, self._free = model, lib.llama_free
        self._context = lib.llama_init_from_model(model._model, params)
        self._lengths: Counter[int] = Counter()

    def __del__(self) -> None:
        self._free(self._context)

    def set_loras(self, scales: dict[Path, float]) -> None:
        adapters = [lib.llama_adapter_lora_init(self._model._model, bytes(path)) for path in scales]
        pointers = (lib.llama_adapter_lora_p_ctypes * len(scales))(*adapters)
        factors = (ctypes.c_float * len(scales))(*scales.values())
        if not all(adapters) or lib.llama_set_adapters_lora(self._context, pointers, len(scales), factors):
            raise RuntimeError("llama.cpp could not apply the adapters")

    def set_control_vector(self, rows: np.ndarray, first: int, last: int) -> None:
        """`rows` begin with that of layer 1."""
        data = np.ctypeslib.as_ctypes(rows.astype(np.float32).reshape(-1))
        if lib.llama_set_adapter_cvec(self._context, data, rows.size, rows.shape[1], first, last):
            raise RuntimeError("llama.cpp could not apply the control vector")

    def eval(
        self, inputs: Sequence[int] | np.ndarray, positions: np.ndarray | None = None, slots: Sequence[int] = ()
    ) -> np.ndarray:
        """A row of logits for each token or embedding. `slots` gives the sequence of each."""
        slots, are_tokens = slots or [0] * len(inputs), np.ndim(inputs) == 1
        batch = lib.llama_batch_init(4 * len(inputs), 0 if are_tokens else len(inputs[0]), 1)
        batch.n_tokens = len(inputs)
        for i, slot in enumerate(slots):
            batch.pos[i], batch.logits[i], batch.n_seq_id[i], batch.seq_id[i][0] = self._lengths[slot], True, 1, slot
            self._lengths[slot] += 1
        for field, values in ((batch.token if are_tokens else batch.embd, inputs), (batch.pos, positions)):
            if values is not None:
                np.ctypeslib.as_array(field, (np.size(values),))[:] = np.ravel(values)
        failed = lib.llama_decode(self._context, batch)
        lib.llama_batch_free(batch)
        if failed:
            raise RuntimeError("llama.cpp could not evaluate the batch")
        return np.ctypeslib.as_array(lib.llama_get_logits(self._context), (len(inputs), self._model.n_vocab)).copy()

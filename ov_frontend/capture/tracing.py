"""libllama's graph for a batch, and the values that it gives the inputs. Nothing is computed."""

import ctypes
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp as lib
import numpy as np
from numpy.typing import NDArray

from ov_frontend.decoder.batch import EMPTY, Batch, Span
from ov_frontend.errors import FrontendError
from ov_frontend.options import Adapter

from .libggml import DTYPES, IS_COMPUTED, GgmlTensor
from .records import Record, record_nodes

CELL_BLOCK = 256  # attention reads a whole number of these
MAX_BATCH = 512
_ERROR_LEVEL = 4

_errors: list[str] = []


@lib.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace"))


@dataclass(frozen=True)
class Trace:
    records: list[Record]
    inputs: dict[int, NDArray[Any]]  # by the index of the record
    batch: Batch  # with the cache's rows where llama.cpp has them


def whole_blocks(n_cells: int) -> int:
    return n_cells + -n_cells % CELL_BLOCK


def _checked(handle: Any, action: str) -> Any:
    if not handle:
        raise FrontendError(
            f"llama.cpp cannot {action}: {_errors[0].split(': ', 1)[-1].strip() if _errors else 'it gives no cause'}"
        )
    return handle


class Model:
    """Its weights are mapped, and so shared with any other reader of the file."""

    def __init__(self, path: Path, loras: Sequence[Adapter], steering: NDArray[np.float32] | None) -> None:
        os.environ["LLAMA_GRAPH_REUSE_DISABLE"] = "1"
        lib.llama_log_set(_log, None)
        lib.llama_backend_init()
        params = lib.llama_model_default_params()
        params.n_gpu_layers, params.use_extra_bufts = 0, False
        params.devices = ctypes.cast(no_devices := (ctypes.c_void_p * 1)(), ctypes.c_void_p)
        self.handle = _checked(lib.llama_model_load_from_file(os.fsencode(path), params), "load the model")
        del no_devices
        if lib.llama_model_has_encoder(self.handle) or lib.llama_model_is_diffusion(self.handle):
            raise FrontendError("the model is an encoder-decoder or a diffusion model, which is not supported")
        self.n_vocab = lib.llama_vocab_n_tokens(lib.llama_model_get_vocab(self.handle))
        self.window = lib.llama_model_n_swa(self.handle)
        self.steering = steering
        self.loras = [
            (_checked(lib.llama_adapter_lora_init(self.handle, os.fsencode(path)), f"apply {path.name}"), scale)
            for path, scale in loras
        ]


class Tracer:
    """One sequence, in a context of `n_cells`."""

    def __init__(self, model: Model, n_cells: int) -> None:
        self._model, self._nodes = model, list[int]()
        self._tokens: list[int] = []
        self._random = np.random.default_rng(0)
        params = lib.llama_context_default_params()
        params.n_ctx, params.n_batch, params.n_ubatch = n_cells, MAX_BATCH, MAX_BATCH
        params.n_threads = params.n_threads_batch = params.n_seq_max = 1
        params.flash_attn_type, params.swa_full, params.kv_unified = lib.LLAMA_FLASH_ATTN_TYPE_ENABLED, True, False
        params.cb_eval = self._callback = lib.ggml_backend_sched_eval_callback(self._take)
        self._context = _checked(lib.llama_init_from_model(model.handle, params), "build the model's graph")
        if model.loras:
            adapters, scales = zip(*model.loras, strict=True)
            arrays = (lib.llama_adapter_lora_p_ctypes * len(scales))(*adapters), (ctypes.c_float * len(scales))(*scales)
            _checked(not lib.llama_set_adapters_lora(self._context, arrays[0], len(scales), arrays[1]), "apply a LoRA")
        if (rows := model.steering) is not None:
            data = np.ctypeslib.as_ctypes(rows.reshape(-1))
            failed = lib.llama_set_adapter_cvec(self._context, data, rows.size, rows.shape[1], 1, len(rows))
            _checked(not failed, "apply the control vector")

    def close(self) -> None:
        lib.llama_free(self._context)

    def skip(self, n_tokens: int) -> None:
        for start in range(0, n_tokens, MAX_BATCH):
            self._decode(min(MAX_BATCH, n_tokens - start), 1)

    def restart_at(self, position: int) -> None:
        lib.llama_memory_clear(lib.llama_get_memory(self._context), False)
        self._tokens = [0] * position

    def trace(self, n_tokens: int, n_outputs: int) -> Trace:
        n_past = len(self._tokens)
        self._decode(n_tokens, n_outputs)
        records = record_nodes(self._nodes)
        inputs = {
            index: np.frombuffer(record.read_bytes() or b"", DTYPES.get(record.type, np.uint8))
            for index, record in enumerate(records)
            if record.is_input and record.op == "NONE"
        }
        cells = np.arange(whole_blocks(n_past + n_tokens), dtype=np.int32)
        batch = Batch(
            span=Span.of_text(np.array(self._tokens[n_past:], np.int32), n_past),
            n_real=n_tokens,
            positions=cells[n_past : n_past + n_tokens],
            kv_positions=np.where(cells < n_past + n_tokens, cells, EMPTY),
            outputs=np.arange(n_tokens - n_outputs, n_tokens, dtype=np.int32),
            earlier=self._tokens[:n_past],
        )
        return Trace(records, inputs, batch)

    def _take(self, address: int, is_asking: bool, _: object) -> bool:
        node = GgmlTensor.from_address(address)
        if node.flags & IS_COMPUTED:
            self._nodes.append(address)
            node.flags &= ~IS_COMPUTED
        return False

    def _decode(self, n_tokens: int, n_outputs: int) -> None:
        batch = lib.llama_batch_init(n_tokens, 0, 1)
        batch.n_tokens = n_tokens
        for index, token in enumerate(self._random.integers(self._model.n_vocab, size=n_tokens).tolist()):
            batch.token[index], batch.pos[index], batch.logits[index] = (
                token,
                len(self._tokens),
                index >= n_tokens - n_outputs,
            )
            batch.n_seq_id[index], batch.seq_id[index][0] = 1, 0
            self._tokens.append(token)
        self._nodes.clear()
        failed = lib.llama_decode(self._context, batch)
        lib.llama_batch_free(batch)
        _checked(not failed, "build the graph for a batch of text")

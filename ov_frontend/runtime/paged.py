"""A stateful model on the CPU, with PagedAttention in the place of its variables.

The plugin's ordinary attention uses a one-token kernel whenever there is a past, which makes long
prompts and later turns of a chat up to 2.6 times slower.
"""

import numpy as np

from ov_frontend.decoder.roles import OutputIds, Positions, TokenIds
from ov_frontend.devices.compiler import Compiled
from ov_frontend.lowering.ports import LOGITS
from ov_frontend.lowering.serving import Inputs, select_outputs
from ov_translators.toolkit import ov, paged_attention_transformation

from .runner import Logits, Runner, Tokens

_BLOCK = 32  # tokens in a block of the CPU plugin's cache

# For batches of these sizes the plugin makes and keeps a second copy of every weight, in another
# layout. It is cheaper to split the smaller of them and to pad the larger.
_AWKWARD = range(7, 81)
_PAD_FROM = 48


def make_paged(model: ov.Model) -> None:
    paged_attention_transformation(model)
    select_outputs(model, token_axis=0)


class PagedRunner(Runner):
    def __init__(self, compiled: Compiled, n_ctx: int, chunk: int) -> None:
        super().__init__(chunk)
        self._compiled = compiled
        self._request = compiled.model.create_infer_request()
        self._blocks = np.arange((n_ctx + _AWKWARD.stop) // _BLOCK + 1, dtype=np.int32)
        self._caches = []  # the request only borrows them
        for port in compiled.model.inputs:
            if port.any_name.startswith(("key_cache.", "value_cache.")):
                block = [dimension.get_length() for dimension in list(port.partial_shape)[1:]]
                # Untouched zeros take no memory, so the cost follows the tokens and not the context.
                self._caches.append(np.zeros((len(self._blocks), *block), port.element_type.to_dtype()))
                self._request.set_tensor(port, ov.Tensor(self._caches[-1], shared_memory=True))

    def step_size(self, n_remaining: int) -> int:
        size = super().step_size(n_remaining)
        return _AWKWARD.start - 1 if size in _AWKWARD and size < _PAD_FROM else size

    def run(self, tokens: Tokens, n_past: int, outputs: Tokens) -> Logits:
        if len(tokens) in _AWKWARD:  # no earlier token sees the padding, and the next run overwrites it
            tokens = np.resize(tokens, _AWKWARD.stop)
        n_kv = n_past + len(tokens)
        n_blocks = -(-n_kv // _BLOCK)
        inputs: Inputs = {
            TokenIds.name: tokens.astype(np.int64),
            Positions.name: np.arange(n_past, n_kv, dtype=np.int64),
            OutputIds.name: outputs,
            "past_lens": np.array([n_past], np.int32),
            "subsequence_begins": np.array([0, len(tokens)], np.int32),
            "block_indices": self._blocks[:n_blocks],
            "block_indices_begins": np.array([0, n_blocks], np.int32),
            "max_context_len": np.array(n_kv, np.int32),
        }
        self._compiled.infer(self._request, inputs)
        return np.array(self._request.get_tensor(LOGITS).data).reshape(len(outputs), -1)

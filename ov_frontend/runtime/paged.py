"""A stateful model on the CPU, with PagedAttention in the place of its KV variables.

The plugin's ordinary attention uses a one-token kernel whenever there is a past, which makes long
prompts and later turns of a chat up to 2.6 times slower.
"""

import math
import mmap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ov_frontend.decoder.batch import Step
from ov_frontend.devices.compiler import Compiled
from ov_frontend.lowering.interface import Interface
from ov_frontend.lowering.paging import CACHE_PREFIXES, page_attention
from ov_frontend.lowering.serving import Inputs, select_outputs
from ov_frontend.lowering.tidying import fuse_early, merge_reshapes
from ov_translators.toolkit import ov

from .runner import Logits
from .variables import VariableRunner

_BLOCK = 32  # tokens in a block of the CPU plugin's cache
_PAD_FROM = 48  # awkward batches below this size are cheaper to split than to pad


def make_paged(model: ov.Model) -> None:
    page_attention(model)
    select_outputs(model)
    fuse_early(model)
    merge_reshapes(model)


class PagedRunner(VariableRunner):
    rewinds_freely = True

    def __init__(self, compiled: Compiled, interface: Interface, chunk: int, awkward: range, n_ctx: int) -> None:
        super().__init__(compiled, interface, chunk, awkward)
        self._blocks = np.arange((n_ctx + self._awkward.stop) // _BLOCK + 1, dtype=np.int32)
        ports = [port for port in compiled.model.inputs if port.any_name.startswith(CACHE_PREFIXES)]
        self._pages = [_empty_cache(port, len(self._blocks)) for port in ports]  # the request only borrows them
        for port, pages in zip(ports, self._pages, strict=True):
            self._request.set_tensor(port, ov.Tensor(pages, shared_memory=True))
            self._input_names.remove(port.any_name)

    def step_size(self, n_remaining: int) -> int:
        size = min(n_remaining, self.chunk)
        return size if size >= _PAD_FROM and not self._states else super().step_size(n_remaining)

    def run(self, steps: Mapping[int, Step]) -> Logits:
        ((slot, step),) = steps.items()
        if len(step.span) in self._awkward:  # no earlier token sees the padding, and the next run overwrites it
            step = replace(step, span=step.span.padded(self._awkward.stop))
        return super().run({slot: step})

    def _standard_inputs(self, step: Step) -> Inputs:
        n_kv = step.n_past + len(step.span)
        n_blocks = -(-n_kv // _BLOCK)
        return super()._standard_inputs(step) | {
            "past_lens": np.array([step.n_past], np.int32),
            "subsequence_begins": np.array([0, len(step.span)], np.int32),
            "block_indices": self._blocks[:n_blocks],
            "block_indices_begins": np.array([0, n_blocks], np.int32),
            "max_context_len": np.array(n_kv, np.int32),
        }


def _empty_cache(port: ov.Output, n_blocks: int) -> NDArray[Any]:
    """Untouched pages take no memory, so the cost follows the tokens and not the context.

    NumPy's zeros may be huge pages, or come from the heap and be cleared at once.
    """
    shape, dtype = (n_blocks, *port.partial_shape[1:].to_shape()), port.element_type.to_dtype()
    return np.ndarray(shape, dtype, mmap.mmap(-1, math.prod(shape) * dtype.itemsize, access=mmap.ACCESS_COPY))

"""A program on a device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from ov_frontend.devices.compiler import Compiler
from ov_frontend.errors import blamed_on
from ov_frontend.lowering.interface import DYNAMIC_GRAPH, Mode
from ov_frontend.lowering.program import Program
from ov_frontend.lowering.serving import select_outputs
from ov_frontend.options import DEFAULT_BATCH
from ov_frontend.weights.rotation import Kernel

from .fed import FedRunner
from .paged import PagedRunner, make_paged
from .runner import AWKWARD_ON_CPU, Runner
from .sequence import Sequences
from .variables import VariableRunner


class Loaded:
    def __init__(self, program: Program, compiler: Compiler, n_ctx: int, batch: int | None) -> None:
        self.device, self.mode, self.n_ctx = compiler.device, program.interface.mode, n_ctx
        self._compiler = compiler
        with blamed_on("the model failed to start; if it is an export or a dump, make it again"):
            self._sequences = Sequences(start_runner(program, compiler, n_ctx, batch), program.interface, n_ctx)

    @property
    def cache_hit(self) -> bool | None:
        """Whether all that was looked for in the compile cache was there. None if nothing was."""
        return all(self._compiler.cache_hits) if self._compiler.cache_hits else None

    @contextmanager
    def interruptible(self, checkpoint: Callable[[], None]) -> Iterator[None]:
        """Within the block, call `checkpoint` before each inference. It raises an exception to stop the work."""
        self._sequences.checkpoint = checkpoint
        try:
            yield
        finally:
            self._sequences.checkpoint = None


def start_runner(program: Program, compiler: Compiler, n_ctx: int, batch: int | None) -> Runner:
    interface = program.interface
    # For the convolution, a smaller batch is as fast and takes less memory.
    is_halved = program.main_kernel is Kernel.CONVOLUTION and interface.is_causal
    batch = batch or (DEFAULT_BATCH // 2 if is_halved else DEFAULT_BATCH)
    batch = min(batch, interface.max_batch or batch)
    awkward = AWKWARD_ON_CPU if compiler.kind == "CPU" and not program.main_kernel else range(0)
    if interface.mode is Mode.STATEFUL and interface.is_pageable and compiler.kind == "CPU":
        return PagedRunner(compiler.compile(DYNAMIC_GRAPH, make_paged), interface, batch, awkward, n_ctx)
    if interface.mode is Mode.STATEFUL:
        return VariableRunner(compiler.compile(DYNAMIC_GRAPH, select_outputs), interface, batch, awkward)

    compile_graph = cache(compiler.compile)
    for name, extent in interface.graphs.items():
        # A pause in the middle of a reply is worse than one at the start, but on a CPU or GPU each
        # graph that is compiled costs a copy of the weights.
        if (
            not extent
            or name == "prefill"
            or (compiler.kind == "NPU" and (extent.n_outputs == 1 or interface.is_encoder))
        ):
            compile_graph(name)
    return FedRunner(compile_graph, interface, batch)

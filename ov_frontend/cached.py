"""A model that is converted once. Later starts need neither its graph nor the code that makes one."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ov_translators.toolkit import ov

from .devices.blobs import suits_blob
from .devices.cache import CompileCache
from .devices.target import Target
from .dumps.reading import GraphDump
from .lowering.interface import Interface, Mode
from .lowering.ir import IrFiles, write_ir
from .lowering.plugin_ops import allow_plugin_ops
from .lowering.program import Program
from .lowering.stores import in_memory
from .options import Options
from .storage import digest
from .weights.gguf_file import GgufFile
from .weights.metadata import Metadata
from .weights.rotation import Kernel

if TYPE_CHECKING:
    from .conversion import Conversion

_DESCRIPTION = "program.json"


class CachedProgram(Program):
    """Its models are in the cache as IR; or else the compiler caches them, and `convert` serves when that misses."""

    def __init__(
        self, folder: Path, key: str, metadata: Metadata, convert: Callable[[], Conversion], cache_hit: bool
    ) -> None:
        fields = json.loads((folder / _DESCRIPTION).read_bytes())
        self.interface = Interface.from_data(fields["interface"])
        self.main_kernel = Kernel(fields["main_kernel"]) if fields["main_kernel"] else None
        self.metadata, self.cache_hit, self._key, self._convert = metadata, cache_hit, key, convert
        if fields["is_cached_compiled"]:
            self.model_for_blob = lambda name, store: convert().lone_model(name, store)
        else:
            self.ir = IrFiles(folder, self.interface.graphs)
        allow_plugin_ops()

    @property
    def fingerprint(self) -> str:
        return self._key

    def model(self, name: str) -> ov.Model:
        return self.ir.model(name) if self.ir else self._convert().lone_model(name, in_memory)


def cached_program(source: GgufFile | GraphDump, options: Options) -> Program:
    """Even a first start reads its weights from the cache's file, because those can be paged out."""
    mode, cache = Target.of(options).mode(options.mode), CompileCache()  # which may refuse, so before any wait
    with ThreadPoolExecutor(1) as thread:  # the files are hashed while the CPU plugin loads
        contents = thread.submit(digest, [*source.paths, *options.adapter_paths])
        target = Target.of(options, is_portable=False)
    options = replace(
        options, device=target.kind, mode=mode, prefill_chunk=options.prefill_chunk if mode is Mode.STATIC else None
    )
    for_any_context, for_this_context = (
        digest([], salt=f"{contents.result()} {target} {replace(options, n_ctx=None)} {context}")
        for context in ("any", options.n_ctx)
    )

    def convert(key: str) -> Conversion:
        from .conversion import Conversion  # slow to import

        n_ctx = None if key == for_any_context else options.n_ctx
        return Conversion(source, replace(options, n_ctx=n_ctx), is_portable=False)

    for key in (for_any_context, for_this_context):
        if entry := cache.find(key):
            return CachedProgram(entry, key, source.metadata, partial(convert, key), cache_hit=True)

    conversion, key = convert(for_this_context), for_this_context
    if conversion.origin.holds_for_any_context and mode is not Mode.STATIC:
        conversion, key = convert(for_any_context), for_any_context

    def write(folder: Path) -> Program:
        interface = conversion.interface
        has_one_graph = len(interface.graphs) == 1  # each blob holds all the weights
        is_cached_compiled = target.kind == "CPU" and has_one_graph and suits_blob(conversion.decoded.graph)
        if not is_cached_compiled:
            write_ir({name: conversion.model(name) for name in interface.graphs}, folder)
            conversion.release()
        fields = {
            "interface": interface.to_data(),
            "main_kernel": conversion.main_kernel,
            "is_cached_compiled": is_cached_compiled,
        }
        (folder / _DESCRIPTION).write_text(json.dumps(fields), encoding="utf-8")
        return CachedProgram(folder, key, source.metadata, lambda: conversion, cache_hit=False)

    conversion.cache_hit = False
    return cache.add(key, write) or conversion

"""A model that is converted once. Later starts need neither its graph nor the code that makes one."""

import json
from dataclasses import replace
from pathlib import Path

from ov_translators.toolkit import ov

from .devices.cache import CompileCache
from .devices.target import Target
from .dumps.reading import GraphDump
from .lowering.integer_products import allow_mixed_types
from .lowering.interface import Interface, Mode
from .lowering.ir import IrFiles, write_ir
from .lowering.program import Program
from .options import Options
from .storage import digest
from .weights.gguf_file import GgufFile
from .weights.metadata import Metadata
from .weights.rotation import Kernel

_DESCRIPTION = "program.json"


class CachedProgram(Program):
    ir: IrFiles

    def __init__(self, folder: Path, key: str, metadata: Metadata, cache_hit: bool) -> None:
        fields = json.loads((folder / _DESCRIPTION).read_bytes())
        self.interface = Interface.from_data(fields["interface"])
        self.main_kernel = Kernel(fields["main_kernel"]) if fields["main_kernel"] else None
        self.ir = IrFiles(folder, self.interface.graphs)
        self.metadata, self.cache_hit, self._key = metadata, cache_hit, key
        allow_mixed_types()

    @property
    def fingerprint(self) -> str:
        return self._key

    def model(self, name: str) -> ov.Model:
        return self.ir.model(name)


def cached_program(source: GgufFile | GraphDump, options: Options) -> Program:
    """Even a first start reads its weights from the cache's file, because those can be paged out."""
    target, cache = Target.of(options, is_portable=False), CompileCache()
    mode = target.mode(options.mode)
    options = replace(
        options, device=target.kind, mode=mode, prefill_chunk=options.prefill_chunk if mode is Mode.STATIC else None
    )
    contents = digest([*source.paths, *options.adapter_paths])
    for_any_context, for_this_context = (
        digest([], salt=f"{contents} {target} {replace(options, n_ctx=None)} {context}")
        for context in ("any", options.n_ctx)
    )
    for key in (for_any_context, for_this_context):
        if entry := cache.find(key):
            return CachedProgram(entry, key, source.metadata, cache_hit=True)

    from .conversion import Conversion  # slow to import

    conversion, key = Conversion(source, options, is_portable=False), for_this_context
    if conversion.origin.holds_for_any_context and mode is not Mode.STATIC:
        conversion, key = Conversion(source, replace(options, n_ctx=None), is_portable=False), for_any_context

    def write(folder: Path) -> Program:
        write_ir({name: conversion.model(name) for name in conversion.interface.graphs}, folder)
        conversion.release()
        fields = {"interface": conversion.interface.to_data(), "main_kernel": conversion.main_kernel}
        (folder / _DESCRIPTION).write_text(json.dumps(fields), encoding="utf-8")
        return CachedProgram(folder, key, source.metadata, cache_hit=False)

    conversion.cache_hit = False
    return cache.add(key, write) or conversion

"""Give the readers mutated files, under a cap on memory. Each must work, or be refused quickly in one line.

KIND is what is mutated: a GGUF header, a whisper.cpp header, a JSON dump, or an export's manifest. MODEL is small.
"""

import faulthandler
import json
import logging
import os
import random
import re
import struct
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import psutil
from click.testing import CliRunner

import ov_frontend
from ov_frontend.api import export_folder
from ov_frontend.cli import main as command
from ov_frontend.options import Options
from ov_frontend.weights.gguf_file import GgufFile

SECONDS, SPARE_BYTES = 30, 2 << 30
NUMBERS = [0, 1, 2, 3, 7, 8, 9, 33, 255, 1024, 1025, 65536, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1]
VALUES = [
    None,
    True,
    -1,
    0.5,
    float("nan"),
    "",
    "x",
    "../x",
    "n_tokens",
    "n_kv*n_kv",
    "MUL",
    "Q8_0",
    [],
    [[]],
    {},
    *NUMBERS,
]


def mutated_bytes(data: bytes, n_mutable: int, draw: random.Random) -> bytes:
    result = bytearray(data)
    for _ in range(draw.choice([1, 1, 1, 2, 8])):
        at, kind = draw.randrange(n_mutable), draw.random()
        if kind < 0.6:  # most numbers follow a name and a type
            at = at if kind < 0.2 else max(0, data.find(b"\0\0\0", at) + 3)
            packed = struct.pack("<Q", draw.choice(NUMBERS))[: draw.choice([4, 4, 8])]
            result[at : at + len(packed)] = packed
        elif kind < 0.9:
            result[at : at + 1] = draw.randbytes(1)
        else:
            result[at : draw.choice([at, at + 4, len(data)])] = draw.randbytes(draw.randrange(3))
    return bytes(result)


def mutated_json(data: bytes, draw: random.Random) -> bytes:
    if draw.random() < 0.1:
        return mutated_bytes(data, len(data), draw)
    root, places = json.loads(data), []
    pending: list[Any] = [root]
    while pending:
        parent = pending.pop()
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        places += [(parent, key) for key in keys]
        pending += [parent[key] for key in keys if isinstance(parent[key], dict | list)]
    parent, key = draw.choice(places)
    if draw.random() < 0.15:
        del parent[key]
    else:
        parent[key] = draw.choice(VALUES)
    return json.dumps(root).encode()


def invoke(*arguments: object) -> None:
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise ov_frontend.FrontendError(result.stderr.splitlines()[-1])


def evaluate(path: Path, **options: Any) -> None:
    session = ov_frontend.load(path, **options)
    session.eval([1, 2, 3])
    session.eval([1])


def prepare(
    kind: str, mode: str, model: Path, folder: Path
) -> tuple[Path, Callable[[random.Random], bytes], Callable[[], None]]:
    """The file to overwrite, a way to mutate it, and a way to use it."""
    path = folder / "mutated"
    if kind == "manifest":
        export_folder(model, folder / "export", Options(mode=mode, n_ctx=16, prefill_chunk=4))
        data = (folder / "export" / "manifest.json").read_bytes()
        return (
            folder / "export" / "manifest.json",
            lambda draw: mutated_json(data, draw),
            lambda: evaluate(folder / "export"),
        )
    if kind == "dump":
        invoke("dump", model, "--format", "json", "--random-weights", "-o", path)
        data = path.read_bytes()
        return path, lambda draw: mutated_json(data, draw), lambda: (invoke("dump", path), evaluate(path))
    data = model.read_bytes()
    if kind == "whisper":
        return path, lambda draw: mutated_bytes(data, 56, draw), lambda: ov_frontend.load_transcriber(path)
    n_header = len(data) - sum(tensor.data.size for tensor in GgufFile.open(model).tensors.values())

    def use() -> None:
        invoke("info", path, "--metadata")
        list(ov_frontend.load(path, source="builtin").generate("hi", max_tokens=2))

    return path, lambda draw: mutated_bytes(data, n_header, draw), use


@click.command(help=__doc__)
@click.argument("kind", type=click.Choice(["header", "whisper", "dump", "manifest"]))
@click.argument("model", type=Path)
@click.option("-n", "count", default=1000, show_default=True)
@click.option("--first", default=0, show_default=True, help="Each case is seeded by its number.")
@click.option("--mode", default="static", show_default=True, help="Of the export.")
def main(kind: str, mode: str, model: Path, count: int, first: int) -> None:
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ |= {"XDG_CACHE_HOME": folder, "OV_FRONTEND_CACHE_GB": "0"}
        path, mutate, use = prepare(kind, mode, model, Path(folder))
        if sys.platform == "linux":
            limit = psutil.Process().memory_info().vms + SPARE_BYTES + (os.cpu_count() << 27)  # threads reserve heaps
            psutil.Process().rlimit(psutil.RLIMIT_AS, (limit, limit))
        for case in range(first, first + count):
            path.unlink(missing_ok=True)  # the last one may still be mapped
            path.write_bytes(mutate(random.Random(case)))
            print(case, end="\r", file=sys.stderr)  # in case of a crash
            faulthandler.dump_traceback_later(SECONDS, exit=True)
            try:
                use()
                outcomes["ran"] += 1
            except Exception as error:
                is_refusal = isinstance(error, ov_frontend.FrontendError) and not re.search(
                    "out of memory|allocate|bad_alloc", str(error)
                )
                outcomes["refused" if is_refusal else "FAILED"] += 1
                if not is_refusal:
                    place = next(
                        frame
                        for frame in traceback.extract_tb(error.__traceback__)[::-1]
                        if "/ov_" in frame.filename or frame.filename == __file__
                    )
                    print(f"case {case}: {Path(place.filename).name}:{place.lineno} {error!r:.200}")
    print(dict(outcomes))
    sys.exit(outcomes["FAILED"] > 0)


if __name__ == "__main__":
    main()

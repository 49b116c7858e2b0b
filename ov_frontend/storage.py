"""Mapped files, files that appear whole or not at all, and the cache folder."""

import mmap
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash
from numpy.typing import NDArray

STAGING_PREFIX = ".incomplete-"
_READ_SIZE = 1 << 18  # it stays in the processor's cache
_PART_SIZE = 1 << 26


def cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("ov-frontend", appauthor=False) / name


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path to write a file or folder to, which is renamed to `destination` if the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=destination.parent))
    try:
        yield folder / destination.name
        (folder / destination.name).replace(destination)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def worker_pool() -> ThreadPoolExecutor:
    """For going through a large file in parts."""
    return ThreadPoolExecutor(min(8, os.process_cpu_count() or 1))


def digest(paths: Iterable[Path], salt: str = "") -> str:
    """A hash of every byte of some files."""
    parts = [(path, start) for path in paths for start in range(0, path.stat().st_size + 1, _PART_SIZE)]
    with worker_pool() as pool:
        return xxhash.xxh3_128_hexdigest(b"".join([salt.encode(), *pool.map(_hash_part, parts)]))


def _hash_part(part: tuple[Path, int]) -> bytes:
    hasher, buffer = xxhash.xxh3_128(), np.empty(_READ_SIZE, np.uint8).data
    with part[0].open("rb") as file:
        file.seek(part[1])
        for _ in range(_PART_SIZE // _READ_SIZE):
            if not (n_bytes := file.readinto(buffer)):
                break
            hasher.update(buffer[:n_bytes])
    return hasher.digest()


def map_file(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def mapped_bytes(path: Path) -> NDArray[np.uint8]:
    return np.frombuffer(map_file(path), np.uint8)


def release_pages(array: object) -> None:
    """If an array lies in a read-only mapped file, stop holding that file in this process's memory."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, memoryview) and owner.readonly and hasattr(owner.obj, "madvise"):  # not on Windows
        owner.obj.madvise(mmap.MADV_DONTNEED)


@contextmanager
def releasing_pages(array: object) -> Iterator[None]:
    """Keep releasing a mapped file while the block reads through it once."""
    done = threading.Event()

    def release_until_done() -> None:
        while not done.wait(0.02):
            release_pages(array)

    thread = threading.Thread(target=release_until_done)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        release_pages(array)

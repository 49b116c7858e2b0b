"""Compiled models on disk. The cache is disposable: any trouble with it is a miss."""

import logging
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

import ov_translators
from ov_frontend import storage
from ov_frontend.errors import FrontendError, last_line

SIZE_VARIABLE = "OV_FRONTEND_CACHE_GB"
_DEFAULT_GB = 20
_ABANDONED_AFTER_SECONDS = 24 * 3600
_CHECKSUM_BYTES = 16
_READ_SIZE = 1 << 24

_log = logging.getLogger(__name__)


@cache
def code_fingerprint() -> str:
    """Of this package's source, which changes more often than its version."""
    packages = (Path(module.__file__ or "").parent for module in (storage, ov_translators))
    return storage.digest(sorted(path for package in packages for path in package.rglob("*.py")))


def _mapped(path: Path) -> NDArray[np.uint8]:
    return np.frombuffer(storage.map_file(path), np.uint8)


def _checksum(blob: NDArray[np.uint8]) -> bytes:
    hasher = xxhash.xxh3_128()
    for start in range(0, blob.size, _READ_SIZE):
        hasher.update(blob[start : start + _READ_SIZE].data)
        storage.release_pages(blob)
    return hasher.digest()


class CompileCache:
    """An entry is a blob followed by its checksum. The entries used longest ago make room for new ones."""

    def __init__(self) -> None:
        self._folder = storage.cache_folder("compiled")
        try:
            self._limit = float(os.environ.get(SIZE_VARIABLE, _DEFAULT_GB)) * 1e9
        except ValueError:
            raise FrontendError(f"{SIZE_VARIABLE} must be a number of gigabytes; 0 turns the cache off") from None

    def load(self, key: str) -> NDArray[np.uint8] | None:
        if self._limit <= 0:
            return None
        try:
            entry = _mapped(self._path(key))
        except (OSError, ValueError):
            return None
        blob = entry[:-_CHECKSUM_BYTES]
        if _checksum(blob) != entry[-_CHECKSUM_BYTES:].tobytes():
            return None
        with suppress(OSError):
            self._path(key).touch()
        return blob

    def store(self, key: str, write: Callable[[Path], None]) -> None:
        if self._limit <= 0:
            return
        try:
            with storage.staged(self._path(key)) as path:
                write(path)
                if path.stat().st_size > min(self._limit, shutil.disk_usage(path.parent).free):
                    raise OSError(f"it is larger than {SIZE_VARIABLE} allows, or than the disk can spare")
                checksum = _checksum(_mapped(path))
                with path.open("ab") as file:
                    file.write(checksum)
            self._evict()
        except (OSError, RuntimeError) as error:
            _log.warning("The compiled model was not cached: %s", last_line(error))

    def _path(self, key: str) -> Path:
        return self._folder / f"{xxhash.xxh3_128_hexdigest(key.encode())}.blob"

    def _evict(self) -> None:
        with suppress(OSError):  # another process may be evicting, or on Windows using, the same entries
            for folder in self._folder.glob(f"{storage.STAGING_PREFIX}*"):
                if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(folder)
        total = 0
        with suppress(OSError):
            for path in sorted(self._folder.glob("*.blob"), key=lambda path: -path.stat().st_mtime_ns):
                total += path.stat().st_size
                if total > self._limit:
                    path.unlink()

"""Converted and compiled models on disk. The cache is disposable: any trouble with it is a miss."""

import json
import logging
import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import xxhash

import ov_translators
from ov_frontend import storage
from ov_frontend.errors import FrontendError, last_line
from ov_translators.toolkit import ov

SIZE_VARIABLE = "OV_FRONTEND_CACHE_GB"
_DEFAULT_GB = 20
_SEAL = "seal.json"
_ABANDONED_AFTER_SECONDS = 24 * 3600

_log = logging.getLogger(__name__)


class CompileCache:
    """An entry is a folder. It counts only once it is sealed with its files' hashes, and while they hold."""

    def __init__(self, is_on: bool = True) -> None:
        self._folder = storage.cache_folder("compiled")
        try:
            self._limit = float(os.environ.get(SIZE_VARIABLE, _DEFAULT_GB)) * 1e9 * is_on
        except ValueError:
            self._limit = math.nan
        if not self._limit >= 0:
            raise FrontendError(f"{SIZE_VARIABLE} must be a number of gigabytes; 0 turns the cache off")

    def find(self, key: str) -> Path | None:
        if not self._limit:
            return None
        with suppress(OSError):
            for seal in self._folder.glob(f"{_prefix(key)}*/{_SEAL}"):
                if _holds(seal):
                    with suppress(OSError):  # the folder may be read-only
                        seal.touch()
                    return seal.parent
                self.remove(seal.parent)
        return None

    def add[T](self, key: str, fill: Callable[[Path], T]) -> T | None:
        """Have `fill` write a new entry, and return its result even if the entry cannot be kept.

        The entry is not moved afterwards, because a plugin may remember its path.
        """
        if not self._limit:
            return None
        entry, result = None, None
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            entry = Path(tempfile.mkdtemp(prefix=_prefix(key), dir=self._folder))
            result = fill(entry)
            self._seal(entry)
            with suppress(OSError):  # another process may be evicting too
                self._evict(keep=entry)
        except OSError as error:
            _log.warning("The model was not cached: %s", last_line(error))
        finally:
            if entry and not (entry / _SEAL).exists():
                self.remove(entry)
        return result

    @staticmethod
    def remove(entry: Path) -> None:
        with suppress(OSError):
            for path in entry.iterdir():  # OpenVINO makes its files read-only, and Windows would keep them
                path.chmod(0o700)
        shutil.rmtree(entry, ignore_errors=True)

    def _seal(self, entry: Path) -> None:
        if _size(entry) > min(self._limit, shutil.disk_usage(entry).free):
            raise OSError(f"it is larger than {SIZE_VARIABLE} allows, or than the disk can spare")
        hashes = {path.name: storage.digest([path]) for path in entry.iterdir() if path.is_file()}
        with storage.staged(entry / _SEAL) as seal:
            seal.write_text(json.dumps(hashes))

    def _evict(self, keep: Path) -> None:
        """The entries that were used longest ago make room."""
        others = [entry for entry in self._folder.iterdir() if entry != keep]
        sealed = [entry for entry in others if (entry / _SEAL).exists()]
        doomed = [e for e in others if e not in sealed and time.time() - e.stat().st_mtime > _ABANDONED_AFTER_SECONDS]
        total = _size(keep)
        for entry in sorted(sealed, key=lambda entry: -(entry / _SEAL).stat().st_mtime_ns):
            total += _size(entry)
            if total > self._limit:
                doomed.append(entry)
        for entry in doomed:
            self.remove(entry)


@cache
def _versions() -> str:
    """OpenVINO's version and a hash of this package's source, which changes more often than its version."""
    packages = (Path(module.__file__ or "").parent for module in (storage, ov_translators))
    return f"{ov.get_version()} {storage.digest(sorted(path for p in packages for path in p.rglob('*.py')))}"


def _prefix(key: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"{_versions()} {key}".encode()) + "-"


def _size(entry: Path) -> int:
    return sum(path.stat().st_size for path in entry.iterdir())


def _holds(seal: Path) -> bool:
    try:
        hashes = json.loads(seal.read_bytes())
        return all(storage.digest([seal.with_name(name)]) == expected for name, expected in hashes.items())
    except OSError, ValueError:
        return False

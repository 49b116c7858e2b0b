"""A GGUF model, which may be spread over several shards."""

import re
from dataclasses import dataclass
from pathlib import Path

from ov_frontend.errors import FrontendError

from .header import StoredTensor, read_header
from .metadata import Metadata

MAX_SHARDS = 99_999
SHARD_SUFFIX = re.compile(r"-(\d{5})-of-(\d{5})(?=(\.gguf)?$)", re.IGNORECASE)


@dataclass(frozen=True)
class GgufFile:
    paths: tuple[Path, ...]
    metadata: Metadata
    tensors: dict[str, StoredTensor]

    @classmethod
    def open(cls, path: Path) -> GgufFile:
        """Open the whole model, given any of its shards."""
        metadata, tensors = read_header(path)
        n_shards = metadata.integer("split.count", 1)
        if n_shards <= 1:
            return cls((path,), metadata, tensors)
        paths = _shard_paths(path, n_shards)
        shards = [(metadata, tensors) if shard == path else read_header(shard) for shard in paths]
        metadata = shards[0][0]
        tensors = {name: tensor for _, shard in shards for name, tensor in shard.items()}
        expected = metadata.integer("split.tensors.count", len(tensors))
        if len(tensors) != expected:
            raise FrontendError(
                f"the shards of {path} hold {len(tensors)} tensors, not {expected}; download them again"
            )
        return cls(paths, metadata, tensors)

    @property
    def architecture(self) -> str:
        return self.metadata.text("general.architecture")


def _shard_paths(path: Path, n_shards: int) -> tuple[Path, ...]:
    if n_shards > MAX_SHARDS or not SHARD_SUFFIX.search(path.name):
        raise FrontendError(f"{path} is one of {n_shards} shards; name them like NAME-00001-of-{n_shards:05}.gguf")
    names = [SHARD_SUFFIX.sub(f"-{i:05}-of-{n_shards:05}", path.name) for i in range(1, n_shards + 1)]
    if missing := [name for name in names if not path.with_name(name).exists()]:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise FrontendError(f"shards are missing: {', '.join(missing[:3])}{more}; put them in {path.parent}")
    return tuple(map(path.with_name, names))

"""From what a user calls a model to a GGUF file on this machine."""

import re
from pathlib import Path

from ov_frontend.errors import FrontendError

from .whisper import is_whisper_cpp, packed_whisper_cpp

_REPOSITORY = re.compile(r"(?:hf\.co/|(?:https://)?huggingface\.co/)?(\w[\w.-]*/[\w.-]+)(?::([\w.-]+))?", re.ASCII)


def locate(model: str | Path) -> Path:
    """A path that exists is never taken for a repository's name, and a `Path` never is."""
    path = Path(model)
    if path.is_dir():
        return _from_folder(path)
    if path.exists():
        return _from_file(path)
    name = _REPOSITORY.fullmatch(model) if isinstance(model, str) else None
    if not name or name[1].lower().endswith(".gguf"):
        raise FrontendError(f"{model} does not exist; give a GGUF file, a folder, or a name like owner/model")
    from .download import download  # slow to import

    return _as_gguf(download(name[1], name[2]), name[2])


def _from_file(path: Path) -> Path:
    return packed_whisper_cpp(path) if is_whisper_cpp(path) else path


def _from_folder(folder: Path) -> Path:
    from .selection import POOLING, select_files

    names = [path.name for path in folder.iterdir()] + [POOLING] * (folder / POOLING).exists()
    return _as_gguf([folder / name for name in select_files(str(folder), names, None)], None)


def _as_gguf(files: list[Path], tag: str | None) -> Path:
    if files[0].suffix != ".json":
        return _from_file(files[0])
    from .checkpoint import packed_checkpoint

    return packed_checkpoint(files, tag)

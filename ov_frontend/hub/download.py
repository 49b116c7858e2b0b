"""Downloads from Hugging Face. A model that was downloaded before needs no network."""

import json
import os
from contextlib import suppress
from pathlib import Path

import xxhash

from ov_frontend.errors import FrontendError, last_line
from ov_frontend.storage import cache_folder, staged

from .selection import CHECKPOINT_EXTRAS, select_files


def download(repository: str, tag: str | None) -> list[Path]:
    # The hub's own cache cannot say which files a name stands for without asking the hub.
    record = cache_folder("downloads") / xxhash.xxh3_64_hexdigest(f"{repository}:{tag} {CHECKPOINT_EXTRAS}".encode())
    with suppress(OSError, ValueError):
        files = [Path(name) for name in json.loads(record.read_bytes())]
        if all(file.exists() for file in files):
            return files
    files = _fetch(repository, tag)
    with suppress(OSError), staged(record) as path:
        path.write_text(json.dumps([str(file) for file in files]), encoding="utf-8")
    return files


def _fetch(repository: str, tag: str | None) -> list[Path]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import errors, hf_hub_download, model_info

    try:
        info = model_info(repository)
        names = select_files(repository, [file.rfilename for file in info.siblings or []], tag)
        return [Path(hf_hub_download(repository, name, revision=info.sha)) for name in names]
    except FrontendError:
        raise
    except errors.GatedRepoError:
        raise FrontendError(f"{repository} is gated; accept its terms, then run `hf auth login`") from None
    except errors.RepositoryNotFoundError:
        raise FrontendError(
            f"{repository} is neither a path nor a Hugging Face model; if it is private, run `hf auth login`"
        ) from None
    except Exception as error:  # the hub passes on whatever its HTTP library raises
        raise FrontendError(f"{repository} is not a path, and its download failed: {last_line(error)}") from None

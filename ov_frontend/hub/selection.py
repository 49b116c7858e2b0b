"""Which of a repository's files make up the model that was asked for."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ov_frontend.errors import FrontendError
from ov_frontend.weights.gguf_file import SHARD_SUFFIX

PREFERRED_TAGS = ("Q4_K_M", "Q4_0", "Q8_0")
CONFIG = "config.json"

_COMPANIONS = re.compile(r"(^|[/._-])(mmproj|imatrix)|(^|/)mtp-", re.IGNORECASE)
_WHISPER_CPP = re.compile(r"ggml-((tiny|base|small|medium|large)[\w.-]*)\.bin")
_CHECKPOINT_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
MODULES, POOLING = "modules.json", "1_Pooling/config.json"  # of Sentence Transformers
CHECKPOINT_EXTRAS = (
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "chat_template.jinja",
    MODULES,
    POOLING,
)


def select_files(where: str, names: Sequence[str], tag: str | None) -> list[str]:
    """The shards of one GGUF model, or else the files of a safetensors checkpoint, its config first."""
    models = defaultdict(list)
    for name in sorted(names):
        if name.lower().endswith(".gguf") and not _COMPANIONS.search(name):
            models[SHARD_SUFFIX.sub("", name)[: -len(".gguf")]].append(name)
        elif whisper := _WHISPER_CPP.fullmatch(name):
            models[whisper[1]].append(name)
    if models:
        return models[_choose(where, list(models), tag)]
    weights = sorted(filter(_CHECKPOINT_WEIGHTS.fullmatch, names))
    if CONFIG not in names or not weights:
        raise FrontendError(f"{where} holds no GGUF file and no safetensors checkpoint; give the model itself")
    return [CONFIG, *weights, *(name for name in CHECKPOINT_EXTRAS if name in names)]


def has_tag(name: str, tag: str) -> bool:
    """Q4_0 is not in Q4_0_4_8, nor F16 in BF16."""
    return bool(re.search(rf"(^|[/._-]){re.escape(tag)}($|[/.-])", name, re.IGNORECASE))


def _choose(where: str, models: list[str], tag: str | None) -> str:
    if tag is None and len(models) == 1:
        return models[0]
    if tag in models:
        return str(tag)
    for wanted in [tag.removesuffix(".gguf")] if tag else PREFERRED_TAGS:
        matches = [model for model in models if has_tag(model, wanted)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise FrontendError(f"{where} has several {wanted} models: {', '.join(matches)}; name one in full")
    raise FrontendError(f"{where} has no {tag or PREFERRED_TAGS[0]} model; name one of {', '.join(models)}")

"""The files beside a stateful model that OpenVINO GenAI and OpenVINO Model Server read."""

import json
import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ov_frontend.errors import FrontendError
from ov_frontend.text.chat import ChatTemplate
from ov_frontend.text.spelling import Spelling
from ov_frontend.text.vocabulary import Vocabulary
from ov_frontend.weights.metadata import Metadata
from ov_translators.toolkit import ov

_log = logging.getLogger(__name__)


def write_genai_files(metadata: Metadata, folder: Path) -> None:
    try:
        vocabulary = Vocabulary.read(metadata)
    except FrontendError as error:
        _log.warning("No tokenizer was written: %s", error)
        return
    template = metadata.text(ChatTemplate.KEY, "")
    chat = {"chat_template": template} if template else {}
    special_ids = {"bos": vocabulary.bos, "eos": vocabulary.eos, "pad": vocabulary.eos}
    ids = {f"{name}_token_id": i for name, i in special_ids.items() if i is not None}
    config = {key.removesuffix("_id"): vocabulary.tokens[i] for key, i in ids.items()}
    _write_json(folder / "tokenizer_config.json", config | chat)
    ends = sorted(vocabulary.end_tokens, key=lambda token: token != vocabulary.eos)
    _write_json(folder / "generation_config.json", ids | {"eos_token_id": ends})
    if template:
        (folder / "chat_template.jinja").write_bytes(template.encode())

    try:
        models = _tokenizer_models(vocabulary)
    except FrontendError as error:
        _log.warning("No tokenizer IR was written, which GenAI needs and `run` does not: %s", error)
        return
    for name, model in models.items():
        for key, value in (ids | chat).items():
            model.set_rt_info(value, key)
        ov.serialize(model, folder / f"openvino_{name}.xml")


def _tokenizer_models(vocabulary: Vocabulary) -> dict[str, ov.Model]:
    rules = vocabulary.pre_tokenizer
    if vocabulary.model not in ("llama", "gpt2", "gemma4"):
        raise FrontendError(f"it cannot express the tokenizer {vocabulary.model!r}")
    if rules and (rules.normalize or rules.spelling is Spelling.VERBATIM):
        raise FrontendError(f"it cannot express the pre-tokenizer {vocabulary.keys.text('pre')!r}")
    if vocabulary.marks_first_word:
        raise FrontendError("it cannot express the prepend scheme 'first'")
    if not find_spec("openvino_tokenizers"):
        raise FrontendError("convert with the genai extra")
    from .tokenizer_ir import tokenizer_models

    return tokenizer_models(vocabulary)


def _write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")

"""A BERT checkpoint as a GGUF file."""

import json
from pathlib import Path
from typing import Any

import gguf
from gguf import PoolingType, TokenType

from ov_frontend.errors import FrontendError
from ov_frontend.text.spelling import SPACE_MARK

from .packing import add_tensor, check_packable, checkpoint_tensors
from .selection import MODULES, POOLING

_POOLINGS = {"mean_tokens": PoolingType.MEAN, "cls_token": PoolingType.CLS, "lasttoken": PoolingType.LAST}
_POOLINGS |= {"mean": PoolingType.MEAN, "cls": PoolingType.CLS}


def pack_bert(files: list[Path], config: dict[str, Any], tag: str | None, path: Path) -> gguf.GGUFWriter:
    if (config["hidden_act"], config.get("position_embedding_type", "absolute")) != ("gelu", "absolute"):
        raise FrontendError("cannot pack a BERT checkpoint with relative positions or an activation other than GELU")
    writer = gguf.GGUFWriter(path, "bert", use_temp_file=True)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_pooling_type(_pooling(files[0].parent))
    _add_word_pieces(writer, json.loads(files[0].with_name("tokenizer.json").read_bytes()), config["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for source_name, tensor in checkpoint_tensors(files):
        name = source_name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
        if name.startswith("classifier."):
            raise FrontendError("the model ranks or classifies texts, which is not supported; give an embedding model")
        if not name.startswith(("pooler.", "cls.")):  # heads for pre-training
            name = check_packable(source_name, tensor, names.get_name(name, try_suffixes=(".weight", ".bias")))
            add_tensor(writer, name, tensor, "F32" if name.startswith(("token_types", "position_embd")) else tag)
    return writer


def _pooling(folder: Path) -> PoolingType:
    if not (folder / MODULES).exists():
        return PoolingType.MEAN
    steps = {module["type"].rpartition(".")[2] for module in json.loads((folder / MODULES).read_bytes())}
    settings = json.loads((folder / POOLING).read_bytes())
    modes = [key.removeprefix("pooling_mode_") for key, on in settings.items() if "pooling_mode_" in key and on]
    mode = "+".join(modes) or str(settings["pooling_mode"])
    if others := steps - {"Transformer", "Pooling", "Normalize"} | {mode} - set(_POOLINGS):
        raise FrontendError(f"cannot pack an embedding model that ends with {', '.join(sorted(others))}")
    return _POOLINGS[mode]


def _add_word_pieces(writer: gguf.GGUFWriter, definition: dict[str, Any], n_vocab: int) -> None:
    """GGUF marks the pieces that start a word, where the checkpoint marks those that do not."""
    normalizer = definition["normalizer"] or {}
    if normalizer.get("type") != "BertNormalizer" or not isinstance(ids := definition["model"]["vocab"], dict):
        raise FrontendError("cannot pack a BERT checkpoint whose tokenizer is not WordPiece; use a GGUF of it")
    entries = {
        i: (text[2:] if text.startswith("##") else SPACE_MARK + text, TokenType.NORMAL) for text, i in ids.items()
    }
    for added in definition["added_tokens"]:
        entries[added["id"]] = added["content"], TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
    tokens, types = zip(*(entries.get(i, (f"[PAD{i}]", TokenType.UNUSED)) for i in range(n_vocab)), strict=True)
    writer.add_tokenizer_model("bert")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_bos_token_id(ids["[CLS]"])
    writer.add_sep_token_id(ids["[SEP]"])
    writer.add_unk_token_id(ids["[UNK]"])
    writer.add_bool("tokenizer.ggml.normalizer.lowercase", normalizer["lowercase"])
    if normalizer.get("strip_accents") is not None:
        writer.add_bool("tokenizer.ggml.normalizer.strip_accents", normalizer["strip_accents"])

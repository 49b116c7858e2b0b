"""`info` and `devices`: what a model is, and what it could run on."""

import math
import reprlib
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from ov_frontend.errors import FrontendError
from ov_frontend.options import Options

if TYPE_CHECKING:
    from ov_frontend.export.manifest import Manifest
    from ov_frontend.weights.gguf_file import GgufFile
    from ov_frontend.weights.metadata import Metadata

_HEADLINE_KEYS = {
    "Name": "general.name",
    "Architecture": "general.architecture",
    "Layers": "{}.block_count",
    "Width": "{}.embedding_length",
    "Heads": "{}.attention.head_count",
    "KV heads": "{}.attention.head_count_kv",
    "Context": "{}.context_length",
    "Tokenizer": "tokenizer.ggml.model",
    "Pre-tokenizer": "tokenizer.ggml.pre",
}


@click.command()
@click.argument("model")
@click.option("--metadata", "all_keys", is_flag=True, help="Also list every metadata key.")
def info(model: str, all_keys: bool) -> None:
    """Show a model's header, and whether it will run."""
    from ov_frontend.api import open_model
    from ov_frontend.dumps.reading import GraphDump
    from ov_frontend.export.reader import Export
    from ov_frontend.tasks import Task

    file = open_model(model)
    if isinstance(file, GraphDump):
        _print_rows({"Dump": f"{len(file.stored.nodes)} nodes, for a context of {file.n_ctx}"})
        return
    values = file.metadata.values
    keys = {label: key.format(values.get("general.architecture")) for label, key in _HEADLINE_KEYS.items()}
    rows = {label: values[key] for label, key in keys.items() if key in values}
    rows |= _describe_export(file.manifest) if isinstance(file, Export) else _describe_gguf(file)
    task = Task.of(file.metadata)
    _print_rows(rows | (_describe_text(file.metadata) if task is Task.GENERATE else {"Command": task.value[1]}))
    if all_keys:
        click.echo()
        _print_rows({key: reprlib.Repr().repr(value) for key, value in values.items()})


@click.command()
def devices() -> None:
    """List the devices that OpenVINO finds here."""
    from ov_frontend.devices.discovery import available_devices

    _print_rows(dict(available_devices()))


def _describe_export(manifest: Manifest) -> dict[str, object]:
    interface = manifest.interface
    return {
        "Export": f"{manifest.format}, of {manifest.source} ({sum(manifest.files.values()) / 1e6:,.1f} MB)",
        "For": f"{manifest.device}, {interface.mode}, context {interface.n_ctx}{', exact' * manifest.exact}",
        "Graphs": ", ".join(interface.graphs),
        "Runs": "yes",
    }


def _describe_gguf(file: GgufFile) -> dict[str, object]:
    from ov_frontend.conversion import Conversion

    types = Counter(tensor.type for tensor in file.tensors.values())
    shards = f" in {len(file.paths)} shards" if len(file.paths) > 1 else ""
    return {
        "File": f"{file.paths[0]} ({sum(path.stat().st_size for path in file.paths) / 1e6:,.1f} MB{shards})",
        "Parameters": f"{sum(math.prod(tensor.ne) for tensor in file.tensors.values()):,}",
        "Tensors": ", ".join(f"{count} {name}" for name, count in types.most_common()) or "none",
        "Runs": _verdict(lambda: Conversion(file, Options())),
    }


def _describe_text(metadata: Metadata) -> dict[str, object]:
    from ov_frontend.text.chat import ChatTemplate
    from ov_frontend.text.tokenizer import Tokenizer
    from ov_frontend.text.vocabulary import Vocabulary

    try:
        tokenizer = Tokenizer(Vocabulary.read(metadata))
    except FrontendError as error:
        return {"Text": f"no: {error}"}
    return {
        "Text": f"yes, {len(tokenizer.vocabulary.tokens):,} tokens",
        "Chat": _verdict(lambda: ChatTemplate(metadata, tokenizer).encode([{"role": "user", "content": "Hi"}])),
    }


def _verdict(attempt: Callable[[], object]) -> str:
    try:
        attempt()
    except FrontendError as error:
        return f"no: {error}"
    return "yes"


def _print_rows(rows: dict[str, object]) -> None:
    width = max(map(len, rows), default=0)
    for label, value in rows.items():
        # A file's strings must not reach the terminal as control codes.
        click.echo("".join(c if c.isprintable() else " " for c in f"{label:{width}}  {value}"))

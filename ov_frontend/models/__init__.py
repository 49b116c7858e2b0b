"""Builders: for each architecture, the graph that llama.cpp computes."""

from collections.abc import Callable

from ov_frontend.cgraph import Graph, Tensor
from ov_frontend.errors import FrontendError
from ov_frontend.options import Options
from ov_frontend.tasks import Task
from ov_frontend.weights.blocks import is_readable
from ov_frontend.weights.gguf_file import GgufFile

from . import gemma3, llama, phi3, qwen2, qwen3, qwen3next, qwen3vl, qwen35
from .tensors import is_auxiliary
from .transformer import Transformer

BUILDERS: dict[str, Callable[[Transformer], Tensor]] = {
    "gemma3": gemma3.forward,
    "llama": llama.forward,
    "phi3": phi3.forward,
    "qwen2": qwen2.forward,
    "qwen3": qwen3.forward,
    "qwen35": qwen35.forward,
    "qwen35moe": qwen35.forward,
    "qwen3moe": qwen3.forward,
    "qwen3next": qwen3next.forward,
    "qwen3vl": qwen3vl.forward,
    "qwen3vlmoe": qwen3vl.forward,
}


def check_supported(file: GgufFile, by_builder: bool) -> None:
    """Name, at once and from the header alone, everything that keeps a model from running."""
    name = file.paths[0].name
    if file.metadata.text("general.type", "") == "adapter":
        raise FrontendError(f"{name} is a LoRA adapter, not a model; give the model, and this file with --lora")
    if file.architecture == "controlvector":
        raise FrontendError(f"{name} is a control vector; give the model, and this file with --control-vector")
    if file.architecture == "clip":
        raise FrontendError(f"{name} is a multimodal projector; give the language model that goes with it")
    if not file.tensors:
        raise FrontendError(f"{name} holds only a vocabulary and no weights; give the whole model")

    problems = builder_gaps(file) if by_builder else []
    is_causal = file.metadata.under(file.architecture).flag("attention.causal", True)
    if not is_causal and Task.of(file.metadata) is Task.GENERATE:
        problems.append("non-causal attention, in an embedding model other than bert and nomic-bert")
    types = {tensor.type for name, tensor in file.tensors.items() if not is_auxiliary(name)}
    if unknown := sorted(type_name for type_name in types if not is_readable(type_name)):
        problems.append(f"tensors of {', '.join(unknown)}")
    if problems:
        raise FrontendError(f"{name} needs what is not supported: {'; '.join(problems)}")


def builder_gaps(file: GgufFile) -> list[str]:
    """What only a graph from llama.cpp has."""
    gaps = []
    if file.architecture not in BUILDERS:
        gaps.append(f"the architecture {file.architecture!r} (built in: {', '.join(BUILDERS)})")
    elif file.metadata.under(file.architecture).integer("expert_group_count", 0) > 1:
        gaps.append(f"groups of experts in the architecture {file.architecture!r}")
    if any(key.startswith("prism.hadamard.") for key in file.metadata.values):
        gaps.append("weights folded with a Hadamard transform (prism.hadamard)")
    return gaps


def trained_context(file: GgufFile) -> int:
    return file.metadata.under(file.architecture).integer("context_length", minimum=1)


def depends_on_context(file: GgufFile) -> bool:
    """Whether a graph built for one context size is wrong for a larger one, as with LongRoPE."""
    return "rope_factors_long.weight" in file.tensors


def build(file: GgufFile, n_ctx: int, options: Options | None = None) -> Graph:
    check_supported(file, by_builder=True)
    model = Transformer(file, n_ctx, options or Options())
    return model.graph(BUILDERS[file.architecture](model))

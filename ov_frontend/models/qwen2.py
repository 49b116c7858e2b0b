"""Qwen2 and Qwen2.5: Llama with the other pairing of rotated elements."""

from ov_frontend.cgraph import Tensor

from . import llama
from .transformer import Transformer


def forward(model: Transformer) -> Tensor:
    return llama.forward(model, rope_mode="NEOX")

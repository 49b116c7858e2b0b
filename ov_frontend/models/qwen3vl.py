"""The language model of Qwen3-VL: Qwen3 with positions in four planes, and deepstack features."""

from ov_frontend.cgraph import Tensor
from ov_frontend.errors import FrontendError

from . import qwen3
from .transformer import Transformer


def forward(model: Transformer) -> Tensor:
    n_deepstack_layers = model.keys.integer("n_deepstack_layers", 0)
    if n_deepstack_layers > len(model.layers):
        raise FrontendError(f"n_deepstack_layers is {n_deepstack_layers}, and the model has {len(model.layers)} layers")
    return qwen3.forward(model, "IMROPE", n_deepstack_layers)

"""Feed-forward blocks in which each token chooses a few of many experts."""

from ov_frontend.cgraph import Tensor, ops
from ov_frontend.errors import FrontendError

from .transformer import Layer

# One tensor, under llama.cpp's name and ik_llama's. Each expert's gate comes first in both.
_MERGED = ("ffn_gate_up_exps", "ffn_up_gate_exps")


def dense_or_experts(layer: Layer, x: Tensor) -> Tensor:
    if not layer.model.n_experts:
        return layer.feed_forward("SWIGLU", x)
    routed = _routed(layer, x)
    return ops.add(routed, _shared(layer, x)) if layer.has("ffn_gate_inp_shexp") else routed


def _routed(layer: Layer, x: Tensor) -> Tensor:
    model, n_tokens = layer.model, x.ne[1]
    n_used = model.keys.integer("expert_used_count", minimum=1)
    if n_used > model.n_experts:
        raise FrontendError(f"expert_used_count is {n_used}, and the model has {model.n_experts} experts")
    scores = ops.reshape(layer.linear("ffn_gate_inp", x, model.n_experts), 1, model.n_experts, n_tokens)
    ids = ops.top_k(ops.reshape(scores, model.n_experts, n_tokens), n_used)
    # The same as a softmax over all experts, with the chosen ones' shares scaled to a sum of 1.
    shares = ops.soft_max(ops.reshape(ops.get_rows(scores, ids), n_used, 1, n_tokens))

    def linear(name: str, rows: Tensor, width: int) -> Tensor:
        return model.expert_linear(layer.full_name(name), rows, ids, width)

    n_ff = _hidden_size(layer, "ffn_down_exps", model.n_experts)
    rows = ops.reshape(x, model.width, 1, n_tokens)
    if merged := next(filter(layer.has, _MERGED), None):
        hidden = ops.glu("SWIGLU", linear(merged, rows, 2 * n_ff))
    else:
        hidden = ops.glu("SWIGLU", linear("ffn_gate_exps", rows, n_ff), linear("ffn_up_exps", rows, n_ff))
    results = ops.cont(ops.transpose(linear("ffn_down_exps", hidden, model.width)))
    return ops.reshape(ops.mul_mat(results, shares), model.width, n_tokens)


def _shared(layer: Layer, x: Tensor) -> Tensor:
    """The expert that every token uses, as far as its own gate says."""
    result = layer.feed_forward("SWIGLU", x, "_shexp", _hidden_size(layer, "ffn_down_shexp"))
    return ops.mul(result, ops.unary("SIGMOID", layer.linear("ffn_gate_inp_shexp", x, 1)))


def _hidden_size(layer: Layer, down: str, n_experts: int = 1) -> int:
    """From the weight: architectures differ in which key gives it."""
    size = layer.model.tensors.required(layer.full_name(f"{down}.weight"), None, layer.model.width, n_experts).ne[0]
    assert isinstance(size, int)
    return size

"""BERT, and Nomic's variant with rotary positions and a gated unit. The result is each token's last hidden state."""

from dataclasses import asdict

from ov_frontend.cgraph import N_OUTPUTS, N_TOKENS, Graph, Tensor, ops
from ov_frontend.decoder.masks import Mask
from ov_frontend.decoder.roles import Positions
from ov_frontend.weights.gguf_file import GgufFile

from .blocks import Blocks
from .rope import read_attributes
from .tensors import FileTensors


def build(file: GgufFile, n_ctx: int) -> Graph:
    model, is_nomic = Blocks(FileTensors(file), file.metadata.under(file.architecture)), file.architecture != "bert"
    tensors, width = model.tensors, model.width
    positions = ops.input_("inp_pos", "I32", [N_TOKENS], role=Positions())
    mask = ops.input_("kq_mask", "F16", [N_TOKENS, N_TOKENS], role=Mask(is_causal=False, has_cache=False))

    x = ops.get_rows(tensors.required("token_embd.weight", width, None), ops.input_("inp_tokens", "I32", [N_TOKENS]))
    if "token_types.weight" in tensors:  # every token is of the first sentence
        x = ops.add(x, ops.view(tensors.required("token_types.weight", width, None), [width], [1]))
    if not is_nomic:
        x = ops.add(x, ops.get_rows(model.position_table("position_embd.weight", n_ctx), positions))
    x = model.norm("token_embd_norm", x)
    for layer in (f"blk.{index}" for index in model.layers()):
        q, k, v = _qkv(model, layer, x)
        if is_nomic:
            rope = asdict(read_attributes(model.keys, "NEOX", model.head_size))
            q, k = ops.rope(q, positions, **rope), ops.rope(k, positions, **rope)
        attended = model.linear(f"{layer}.attn_output", model.attend_within_batch(q, k, v, mask), width)
        x = model.norm(f"{layer}.attn_output_norm", ops.add(x, attended))
        up = model.linear(f"{layer}.ffn_up", x)
        hidden = (
            ops.glu("SWIGLU", model.linear(f"{layer}.ffn_gate", x, up.ne[0]), up)
            if is_nomic
            else ops.unary("GELU_ERF", up)
        )
        x = model.norm(f"{layer}.layer_output_norm", ops.add(x, model.linear(f"{layer}.ffn_down", hidden, width)))
    tensors.check_all_used()
    return Graph.build(ops.get_rows(x, ops.input_("inp_out_ids", "I32", [N_OUTPUTS])))


def _qkv(model: Blocks, layer: str, x: Tensor) -> list[Tensor]:
    if f"{layer}.attn_qkv.weight" not in model.tensors:
        return [model.heads(f"{layer}.attn_{name}", x) for name in "qkv"]
    parts = ops.split_rows(model.linear(f"{layer}.attn_qkv", x, 3 * model.width), [model.width] * 3)
    return [ops.as_heads(part, model.n_heads) for part in parts]

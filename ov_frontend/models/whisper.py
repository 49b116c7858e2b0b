"""Whisper's two graphs. Tensors have whisper.cpp's names."""

from dataclasses import replace
from functools import reduce

from ov_frontend.cgraph import N_OUTPUTS, N_TOKENS, Graph, Tensor, ops
from ov_frontend.decoder.roles import CrossCache, Embeddings, Positions
from ov_frontend.weights.gguf_file import GgufFile

from .attention import CachedAttention
from .blocks import Blocks
from .tensors import FileTensors

_TAPS = 3


def build_encoder(file: GgufFile, n_rows: int) -> Graph:
    """From two frames of the spectrum in each row, to that row of every layer's cross-attention keys and values."""
    model = _blocks(file, for_encoder=True)
    n_mels = model.keys.integer("audio.mel_count", minimum=1)
    frames = ops.input_("mel", "F32", [2 * n_mels, N_TOKENS], role=Embeddings(2 * n_mels))
    x = ops.reshape(ops.cont(ops.transpose(ops.reshape(frames, n_mels, 2 * N_TOKENS))), 2 * N_TOKENS, 1, n_mels)
    x = _convolve(model, "encoder.conv1", x, 1)
    x = _convolve(model, "encoder.conv2", x, 2)
    x = _with_positions(model, "encoder", ops.cont(ops.transpose(ops.reshape(x, N_TOKENS, model.width))), n_rows)
    for layer in (f"encoder.blocks.{index}" for index in model.layers("audio.block_count")):
        attended = model.attend_within_batch(*_qkv(model, layer, x), None)
        x = _add_mlp(model, layer, ops.add(x, model.linear(f"{layer}.attn.out", attended, model.width)))
    x = ops.get_rows(model.norm("encoder.ln_post", x), ops.input_("inp_out_ids", "I32", [N_OUTPUTS]))
    names = (f"decoder.blocks.{index}.cross_attn.{kind}" for index in model.layers() for kind in ("key", "value"))
    rows = [model.linear(name, x, model.width) for name in names]
    model.tensors.check_all_used()
    return Graph.build(reduce(lambda a, b: ops.concat(a, b, 0), rows))


def build_decoder(file: GgufFile, n_ctx: int) -> Graph:
    model, writes = _blocks(file, for_encoder=False), list[Tensor]()
    attention, table = (
        CachedAttention(n_ctx, writes),
        model.tensors.required("decoder.token_embedding.weight", model.width, None),
    )
    x = _with_positions(model, "decoder", ops.get_rows(table, ops.input_("inp_tokens", "I32", [N_TOKENS])), n_ctx)
    for index in model.layers():
        layer = f"decoder.blocks.{index}"
        q, k, v = _qkv(model, layer, x)
        x = ops.add(
            x, model.linear(f"{layer}.attn.out", attention(index, q, k, v, model.head_size**-0.5, None), model.width)
        )
        q = model.heads(f"{layer}.cross_attn.query", model.norm(f"{layer}.cross_attn_ln", x))
        x = ops.add(x, model.linear(f"{layer}.cross_attn.out", _attend_to_audio(model, index, q), model.width))
        x = _add_mlp(model, layer, x)
    x = model.norm("decoder.ln", ops.get_rows(x, ops.input_("inp_out_ids", "I32", [N_OUTPUTS])))
    model.tensors.check_all_used()
    return Graph.build(ops.named("output", ops.mul_mat(table, x)), after=writes)


def _blocks(file: GgufFile, for_encoder: bool) -> Blocks:
    def is_encoders(name: str) -> bool:
        return name.startswith("encoder.") or ".cross_attn.key." in name or ".cross_attn.value." in name

    own = {name: tensor for name, tensor in file.tensors.items() if is_encoders(name) == for_encoder}
    return Blocks(FileTensors(replace(file, tensors=own)), file.metadata.under("whisper"))


def _convolve(model: Blocks, name: str, x: Tensor, stride: int) -> Tensor:
    kernel = ops.reshape(
        model.tensors.required(f"{name}.weight", _TAPS, x.ne[2], model.width), _TAPS, 1, x.ne[2], model.width
    )
    bias = ops.reshape(model.tensors.required(f"{name}.bias", 1, model.width), 1, 1, model.width)
    return ops.unary("GELU_ERF", ops.add(ops.named(name, ops.conv_along_rows(kernel, x, stride)), bias))


def _with_positions(model: Blocks, part: str, x: Tensor, count: int) -> Tensor:
    positions = ops.input_("inp_pos", "I32", [N_TOKENS], role=Positions())
    return ops.add(x, ops.get_rows(model.position_table(f"{part}.positional_embedding", count), positions))


def _qkv(model: Blocks, layer: str, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x = model.norm(f"{layer}.attn_ln", x)
    q, k, v = (model.heads(f"{layer}.attn.{name}", x) for name in ("query", "key", "value"))
    return q, k, v


def _attend_to_audio(model: Blocks, layer: int, q: Tensor) -> Tensor:
    shape = model.n_heads, model.keys.integer("audio.context_length", minimum=1), model.head_size
    k, v = (
        ops.input_(f"cross_{kind}_l{layer}", "F32", role.shape[::-1], role=role)
        for kind in ("key", "value")
        for role in [CrossCache(kind, layer, *shape)]
    )
    shares = ops.soft_max(ops.mul_mat(k, ops.permute(ops.scale(ops.cont(q), model.head_size**-0.5), 0, 2, 1, 3)))
    return ops.cont(ops.permute(ops.mul_mat(v, shares), 0, 2, 1, 3), model.width, N_TOKENS)


def _add_mlp(model: Blocks, layer: str, x: Tensor) -> Tensor:
    hidden = ops.unary("GELU_ERF", model.linear(f"{layer}.mlp.0", model.norm(f"{layer}.mlp_ln", x)))
    return ops.add(x, model.linear(f"{layer}.mlp.2", hidden, model.width))

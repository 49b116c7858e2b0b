"""Tiny GGUF models with seeded random weights, scaled so that every layer moves the logits."""

import json
import zlib
from itertools import pairwise
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf.vocab import bytes_to_unicode

ARCHITECTURES = ["llama", "qwen2", "qwen3", "gemma3", "phi3"]
HYBRIDS = ["qwen35", "qwen35moe", "qwen3next"]
N_EXPERTS = 5
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
BOS, EOS, IM_START, IM_END = 256, 257, 258, 259
_CHARACTER_OF_BYTE = bytes_to_unicode()


def tokens(count, n_vocab=96):
    return np.random.default_rng(count).integers(n_vocab, size=count).tolist()


def error(actual, expected):
    """The worst row's normalised mean squared error."""
    assert actual.shape == expected.shape
    return float((((actual - expected) ** 2).mean(-1) / (expected**2).mean(-1)).max())


def byte_level(data):
    return "".join(_CHARACTER_OF_BYTE[byte] for byte in data)


def chat_vocabulary(template=CHAT_TEMPLATE, **keys):
    """The id of a byte is its value."""
    words = [*byte_level(range(256)), "<s>", "</s>", "<|im_start|>", "<|im_end|>", "<think>", "hi"]
    values = {"model": "gpt2", "pre": "qwen2", "tokens": words, "token_type": [1] * 256 + [3, 3, 3, 3, 4, 1]}
    values |= {"merges": ["h i"], "bos_token_id": BOS, "eos_token_id": EOS} | keys
    return {f"tokenizer.ggml.{key}": value for key, value in values.items()} | {"tokenizer.chat_template": template}


class Model:
    """`keys` and `tensors` may be changed before `write`. Shapes are in NumPy's order."""

    def __init__(self, architecture, *, layers=2, width=128, heads=4, kv_heads=2, head=32, value_head=None, ff=192,
                 vocabulary=None, fused=False, tied=False, experts=None):  # fmt: skip
        self.architecture, self.keys, self.tensors = architecture, {}, {}
        self.keys = dict(vocabulary or {"tokenizer.ggml.model": "no_vocab"})
        self.n_vocab = len(self.keys.get("tokenizer.ggml.tokens", range(96)))
        value_head = value_head or head
        self.set(
            {
                "vocab_size": self.n_vocab,
                "context_length": 512,
                "block_count": layers,
                "embedding_length": width,
                "feed_forward_length": ff,
                "attention.head_count": heads,
                "attention.head_count_kv": kv_heads,
                "attention.key_length": head,
                "attention.value_length": value_head,
                "attention.layer_norm_rms_epsilon": 1e-5,
            }
        )
        self.add("token_embd.weight", self.n_vocab, width).add("output_norm.weight", width)
        if not tied:
            self.add("output.weight", self.n_vocab, width)
        is_hybrid = architecture in HYBRIDS
        rows = {"attn_q": heads * head * (1 + is_hybrid), "attn_k": kv_heads * head, "attn_v": kv_heads * value_head}
        rows = {"attn_qkv": sum(rows.values())} if fused else rows
        attention = {name: (n, width) for name, n in rows.items()} | {"attn_output": (width, heads * value_head)}
        if architecture.startswith(("qwen3", "gemma3")):
            attention |= {"attn_q_norm": (head,), "attn_k_norm": (head,)}
        shapes = {"attn_norm": (width,), "post_attention_norm" if is_hybrid else "ffn_norm": (width,)}
        if experts or architecture.endswith(("moe", "next")):
            shapes |= self._experts(width, ff, experts or N_EXPERTS, shared=is_hybrid)
        else:
            rows = {"ffn_up": 2 * ff} if architecture == "phi3" else {"ffn_gate": ff, "ffn_up": ff}
            shapes |= {name: (n, width) for name, n in rows.items()} | {"ffn_down": (width, ff)}
        if architecture == "gemma3":
            shapes |= {"post_attention_norm": (width,), "post_ffw_norm": (width,)}
            self.set({"attention.sliding_window": 8, "attention.sliding_window_pattern": 2, "rope.freq_base": 1e6})
        if architecture.startswith(("qwen3vl", "qwen35")):
            self.set({"rope.dimension_sections": [5, 4, 4, 3]})
        for layer in range(layers):
            mixer = self._delta_net(layer, width) if is_hybrid and layer % 2 == 0 else attention
            for name, shape in (mixer | shapes).items():
                self.add(f"blk.{layer}.{name}.weight", *shape)

    def _experts(self, width, ff, count, shared):
        self.set({"expert_count": count, "expert_used_count": 2, "expert_feed_forward_length": ff})
        shapes = {"ffn_gate_inp": (count, width), "ffn_down_exps": (count, width, ff)}
        shapes |= {"ffn_gate_exps": (count, ff, width), "ffn_up_exps": (count, ff, width)}
        if shared:
            self.set({"expert_shared_feed_forward_length": 64})
            shapes |= {"ffn_gate_inp_shexp": (width,), "ffn_down_shexp": (width, 64)}
            shapes |= {"ffn_gate_shexp": (64, width), "ffn_up_shexp": (64, width)}
        return shapes

    def _delta_net(self, layer, width):
        """With 2 key heads and 4 value heads of 16."""
        sizes = {"conv_kernel": 4, "inner_size": 64, "state_size": 16, "time_step_rank": 4, "group_count": 2}
        self.set({f"ssm.{key}": value for key, value in sizes.items()} | {"full_attention_interval": 2})
        self.add(f"blk.{layer}.ssm_dt.bias", 4).tensors[f"blk.{layer}.ssm_a"] = -np.float32([0.02, 0.1, 0.5, 3])
        shapes = {"attn_qkv": (128, width), "attn_gate": (64, width), "ssm_out": (width, 64)}
        shapes |= {"ssm_conv1d": (128, 4), "ssm_norm": (16,)}
        if self.architecture == "qwen3next":
            return shapes | {"ssm_ba": (8, width)}
        return shapes | {"ssm_beta": (4, width), "ssm_alpha": (4, width)}

    def merge(self, merged, *names):
        """Join the rows of these weights, in every layer that has them all."""
        for layer in range(self.keys[f"{self.architecture}.block_count"]):
            keys = [f"blk.{layer}.{name}.weight" for name in names]
            if all(key in self.tensors for key in keys):
                self.tensors[f"blk.{layer}.{merged}.weight"] = np.concatenate(list(map(self.tensors.pop, keys)), -2)
        return self

    def set(self, keys):
        self.keys |= {f"{self.architecture}.{key}": value for key, value in keys.items()}
        return self

    def add(self, name, *shape):
        draw = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)
        if "rope" in name or name.endswith("scale"):
            draw = 1 + np.abs(draw)
        elif len(shape) == 1:
            draw = 0.2 * draw + ("norm" in name)
        self.tensors[name] = draw / np.float32(shape[-1] ** 0.5 if len(shape) > 1 and "embd" not in name else 1)
        return self

    def add_beside(self, suffix, *names):
        """A bias or a scale for the weights of these names, in every layer."""
        for name, weight in list(self.tensors.items()):
            if name.split(".")[-2] in names:
                self.add(name.replace("weight", suffix), len(weight) if suffix == "bias" or weight.ndim == 3 else 1)
        return self

    def quantise(self, choose_type):
        """Store each matrix as `choose_type(index)`, by ggml's own quantiser."""
        import ggml_reference

        matrices = [name for name, values in self.tensors.items() if values.ndim > 1 and values.shape[-1] > 4]
        for index, name in enumerate(matrices):
            type = Type[choose_type if isinstance(choose_type, str) else choose_type(index)]
            self.tensors[name] = ggml_reference.quantise(self.tensors[name], type), type
        return self

    def write(self, path, alignment=None, **writer_options):
        writer = gguf.GGUFWriter(path, self.architecture, **writer_options)
        if alignment:
            writer.add_custom_alignment(alignment)
        for key, value in self.keys.items():
            if isinstance(value, tuple) and isinstance(value[0], list):
                writer.add_key_value(key, value[0], gguf.GGUFValueType.ARRAY, gguf.GGUFValueType[value[1]])
            elif isinstance(value, tuple):
                writer.add_key_value(key, value[0], gguf.GGUFValueType[value[1]])
            elif type(value) is int:
                writer.add_uint32(key, value)
            elif value is not None:
                writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
        for name, values in self.tensors.items():
            data, raw_type = values if isinstance(values, tuple) else (values, None)
            writer.add_tensor(name, data, raw_dtype=raw_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path


def from_spec(name):
    """An architecture without a builder, from its keys and shapes in data/specs."""
    spec = json.loads((Path(__file__).parent / "data" / "specs" / f"{name}.json").read_text())
    model = Model(spec["architecture"], layers=0)
    model.keys, model.tensors = {key: (value, kind) for key, (kind, value) in spec["metadata"].items()}, {}
    for tensor, ne in spec["tensors"].items():
        values = model.add(tensor, *ne[::-1]).tensors[tensor]
        if tensor.endswith("ssm_a"):
            model.tensors[tensor] = -0.05 - np.abs(values)
        elif "embd" in tensor:
            values /= 2
        elif "norm.weight" in tensor or "scale" in tensor:  # larger ones make attention chaotic
            model.tensors[tensor] = 0.8 + 0.1 * values - 0.1 * values.mean()
    return model


def reciting(script, **vocabulary_keys):
    """A model that follows each token of a script with the next, and any other token with the first."""
    model = Model("llama", layers=1, width=288, vocabulary=chat_vocabulary(**vocabulary_keys))
    for name in ("blk.0.attn_output.weight", "blk.0.ffn_down.weight", "output.weight"):
        model.tensors[name][:] = 0
    model.tensors["output_norm.weight"][:] = 1
    model.tensors["token_embd.weight"] = np.eye(model.n_vocab, 288, dtype=np.float32)
    successors = dict(pairwise(script))
    for token in range(model.n_vocab):
        model.tensors["output.weight"][successors.get(token, script[0]), token] = 5
    return model


def overflowing(architecture, **sizes):
    """Like Gemma 3, its residual stream passes f16's range."""
    model = Model(architecture, **sizes)
    for name, values in model.tensors.items():
        if architecture == "gemma3":
            values *= 1e5 if "post_" in name else 1
        else:
            values *= 300 if "ffn_up" in name or "ffn_down" in name else 1
    return model

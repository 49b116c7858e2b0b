"""PagedAttention in the place of a stateful model's attention and KV variables, for one sequence.

OpenVINO's own transformation moves the tokens to the batch axis, which breaks whatever else relates tokens
to each other. So it is applied to a lone attention, whose result is then grafted into the model.
"""

from functools import cache

import numpy as np

from ov_frontend.cgraph import N_KV, N_TOKENS
from ov_frontend.decoder import KvCache
from ov_frontend.decoder.masks import Mask
from ov_frontend.decoder.roles import Positions
from ov_translators import Context
from ov_translators.attention import flash_attn_ext
from ov_translators.toolkit import Value, opset, ov, paged_attention_transformation
from ov_translators.values import as_value, heads_first, length, reshaped

from .ports import LOGITS
from .serving import ServingPorts
from .shapes import Shapes
from .state import ModelState, cache_shape

CACHE_PREFIXES = "key_cache.", "value_cache."
_CACHE_SLOTS, _SCALE_SLOT, _WINDOW_SLOT = (3, 4), 9, 10  # among PagedAttention's operands


def page_attention(model: ov.Model) -> None:
    shared: dict[int, Value] = {}  # the operands that all layers have in common, by slot
    attentions = [node for node in model.get_ordered_ops() if node.get_type_name() == "ScaledDotProductAttention"]
    for layer, attention in enumerate(attentions):
        q, keys, values, mask, scale = attention.input_values()
        k, v = (_take_cache(model, rows) for rows in (keys, values))
        template = _template(*(length(x, axis) for x, axis in ((q, 1), (k, 1), (k, 3), (v, 3)))).clone()
        paged = next(node for node in template.get_ops() if node.get_type_name() == "PagedAttentionExtension")
        window = opset.constant(np.int32(_window(mask)))
        own = dict(enumerate(map(_by_token, (q, k, v)))) | {_SCALE_SLOT: scale, _WINDOW_SLOT: window}
        for slot, prefix in zip(_CACHE_SLOTS, CACHE_PREFIXES, strict=True):
            own[slot] = paged.input_value(slot)
            own[slot].set_names({f"{prefix}{layer}"})
        for slot, port in enumerate(paged.inputs()):
            source = own[slot] if slot in own else shared.setdefault(slot, port.get_source_output())
            port.replace_source_output(as_value(source))
        paged.set_friendly_name(attention.friendly_name)
        heads = reshaped(paged.output(0), 1, -1, length(q, 1), length(v, 3))
        _replace_by_tokens(attention.output(0), as_value(heads))
    _declare_inputs(model)
    model.validate_nodes_and_infer_types()


def _replace_by_tokens(by_heads: Value, by_tokens: Value) -> None:
    """A reader that only puts the tokens first again gives way too."""
    for port in by_heads.get_target_inputs():
        reader = port.get_node()
        if reader.get_type_name() == "Transpose" and as_value(heads_first(reader)) == by_heads:
            reader.output(0).replace(by_tokens)
    by_heads.replace(as_value(heads_first(by_tokens)))


def _declare_inputs(model: ov.Model) -> None:
    """Those that are read, and no others: the plugin would spend time on each change of the mask's shape."""
    for parameter in model.get_parameters():
        model.remove_parameter(parameter)
    model.add_parameters([node for node in model.get_ops() if node.get_type_name() == "Parameter"])


def _by_token(heads: Value) -> Value:
    return reshaped(heads_first(heads), -1, (length(heads, 1) or 0) * (length(heads, 3) or 0))


def _take_cache(model: ov.Model, rows: Value) -> Value:
    """Remove the variable behind a cache's rows, and return the new ones among them."""
    node = rows.get_node()
    while node.get_type_name() != "Concat":  # past the repetition of grouped heads
        node = node.input_value(0).get_node()
    name = node.input_value(0).get_node().input_value(0).get_node().get_variable_id()
    model.remove_sink(next(sink for sink in model.get_sinks() if sink.get_variable_id() == name))
    model.remove_variable(model.get_variable_by_id(name))
    return node.input_value(1)


def _window(mask: Value) -> int:
    """As `ServingPorts` spells it, or 0."""
    pending = [mask.get_node()]
    while pending:
        node = pending.pop()
        if node.get_type_name() == "Greater":
            return -int(node.input_value(1).get_node().input_value(1).get_node().data)
        pending += [operand.get_node() for operand in node.input_values()]
    return 0


@cache
def _template(n_heads: int, n_kv_heads: int, key_size: int, value_size: int) -> ov.Model:
    ports = ServingPorts(Shapes({}))
    state = ModelState(ports)
    q = ports.input("q", ov.Type.f32, (1, n_heads, N_TOKENS, key_size))
    k, v = (
        state.append(kind, ports.input(kind.kind, ov.Type.f32, cache_shape(kind, N_TOKENS)), N_KV - N_TOKENS)
        for kind in (KvCache("key", 0, n_kv_heads, key_size), KvCache("value", 0, n_kv_heads, value_size))
    )
    ports.derive(Positions())
    ports.output(LOGITS, flash_attn_ext(q, k, v, ports.derive(Mask()), scale=1.0, context=Context()))
    model = ports.model()
    paged_attention_transformation(model)
    return model

"""All that a mode means to lowering: whether sizes are bound, where inputs come from, who keeps state."""

from dataclasses import dataclass

from ov_frontend.cgraph import Tensor
from ov_frontend.decoder import Decoded
from ov_frontend.decoder.batch import Extent
from ov_frontend.decoder.roles import Embeddings
from ov_translators import Context
from ov_translators.toolkit import Value, ov

from .assemble import Assembler
from .constants import WeightSource
from .emitter import Emitter
from .interface import Mode
from .plugin_ops import delta_net_op
from .ports import Ports
from .serving import ServingPorts
from .shapes import Shapes
from .state import CallerState, ModelState


@dataclass(frozen=True)
class Lowered:
    model: ov.Model
    values: dict[Tensor, list[Value]]  # what each node of the graph computes
    nodes: dict[Tensor, list[ov.Node]]  # and what it became


def context_for(device: str, has_own_cache: bool = False) -> Context:
    return Context(
        # The CPU fuses attention only with a cache of its own, and otherwise decomposes it wastefully.
        fuses_attention=device != "CPU" or has_own_cache,
        has_expert_kernel=device != "NPU",
        # Its kernel for separate heads computes something else once the compiled model is saved and imported.
        joins_heads_to_rotate=device == "CPU",
    )


def lower(
    decoded: Decoded,
    weights: WeightSource,
    mode: Mode,
    extent: Extent | None = None,
    device: str = "CPU",
    cache_type: ov.Type = ov.Type.f32,
    has_taps: bool = False,
    is_portable: bool = True,
) -> Lowered:
    """`extent` fixes all sizes; `cache_type` is that of a cache which the caller keeps.

    Only other runtimes give a stateful model several sequences.
    """
    context = context_for(device, has_own_cache=mode is Mode.STATEFUL and decoded.has_plain_attention)
    shapes = Shapes(extent.sizes if extent else {})
    context.n_positions = extent.n_past + extent.n_tokens if extent else None
    context.delta_net_op = delta_net_op if device == "CPU" and not is_portable else None
    is_batched = not extent and decoded.is_batchable and (is_portable or mode is Mode.STATELESS)
    ports = Ports(shapes, is_batched)
    if mode is Mode.STATEFUL:
        is_text_only = not any(isinstance(role, Embeddings) for role in decoded.inputs.values())
        ports = ServingPorts(shapes, is_batched, is_text_only)
    state = ModelState(ports, decoded.has_plain_attention) if mode is Mode.STATEFUL else CallerState(ports, cache_type)
    emitter = Emitter(shapes, context)
    values = Assembler(decoded, ports, state, emitter).run(weights, has_taps)
    return Lowered(ports.model(), values, emitter.nodes)

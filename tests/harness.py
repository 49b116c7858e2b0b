"""Ways to run graphs and commands that the tests share."""

from collections import Counter

import numpy as np
from click.testing import CliRunner

from ov_frontend.cli import main
from ov_frontend.conversion import Conversion
from ov_frontend.devices.compiler import Compiler
from ov_frontend.devices.properties import compile_properties
from ov_frontend.lowering.constants import Weights
from ov_frontend.lowering.modes import context_for
from ov_frontend.lowering.piece import Piece, lower_piece
from ov_frontend.options import Options
from ov_frontend.runtime.session import Session
from ov_frontend.weights import layouts
from ov_translators.toolkit import core


def lower_alone(graph, policy=layouts.exact, device="CPU"):
    """Lower a graph whose inputs play no role in a model."""
    piece = Piece(graph, graph.nodes)
    return lower_piece(piece, Weights(dict.fromkeys(piece.weights, policy)), context_for(device))[0]


def compile_exactly(model):
    return core().compile_model(model, "CPU", compile_properties("CPU", exact=True))


def evaluate(graph, values, policy=layouts.exact, device="CPU"):
    compiled = compile_exactly(lower_alone(graph, policy, device))
    arrays = [values[leaf] for leaf in Piece(graph, graph.nodes).inputs]
    feeds = []
    for port, array in zip(compiled.inputs, arrays, strict=True):
        shape = ((1,) * 4 + array.shape)[-len(port.partial_shape) :]
        feeds.append(np.reshape(array, shape).astype(port.element_type.to_dtype()))
    return compiled(feeds)[0]


def session_for(graph, mode, n_ctx=64, chunk=4):
    program = Conversion(graph, Options(mode=mode, n_ctx=n_ctx, prefill_chunk=chunk, exact=True))
    return Session(program, Compiler.create(program, "CPU", exact=True), n_ctx, None)


def stepwise(session, tokens, n_prompt):
    """Every token's logits: a prompt at once, and then the rest one by one."""
    session.reset()
    pieces = [tokens[:n_prompt], *([token] for token in tokens[n_prompt:])]
    return np.concatenate([session.eval(piece, all_logits=True) for piece in pieces])


def op_counts(model):
    return Counter(node.get_type_name() for node in model.get_ops())


def command(*arguments, **options):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False, **options)


def exported(model, *options):
    """Convert a GGUF file into a new folder beside it."""
    folder = model.with_name(f"export{len(list(model.parent.iterdir()))}")
    result = command("convert", model, "-o", folder, *options)
    assert result.exit_code == 0, result.stderr
    return folder


def read_graph(folder, name):
    """As any OpenVINO program would."""
    return core().read_model(
        folder / f"{name}.xml", folder / ("weights.bin" if (folder / "weights.bin").exists() else f"{name}.bin")
    )


def nodes(model, type_name):
    return [node for node in model.get_ordered_ops() if node.get_type_name() == type_name]


def source(node, operand=0):
    return node.input_value(operand).get_node()

"""Ops that the CPU plugin otherwise makes for itself while it compiles. Only the IR reader can make them for us."""

from functools import cache

from ov_translators.toolkit import Value, core, ov
from ov_translators.values import as_value, rank


def allow_plugin_ops() -> None:
    """The CPU plugin defines them once it is loaded."""
    core().get_property("CPU", "FULL_DEVICE_NAME")


def plugin_op(op: str, version: str, attributes: str, *values: Value) -> Value:
    """`attributes` are spelt as in IR."""
    operands = [as_value(value) for value in values]
    forms = ((x.get_element_type().get_type_name(), rank(x)) for x in operands)
    template = _template(op, version, attributes, *forms).clone()
    node = template.get_result().input_value(0).get_node()
    for port, operand in zip(node.inputs(), operands, strict=True):
        port.replace_source_output(operand)
    node.validate_and_infer_types()
    return node.output(0)


def delta_net_op(*operands: Value) -> list[Value]:
    """From queries, keys, values, the state, log decays and betas: the outputs and the next state."""
    attributes = 'fuse_qk_l2norm="false" q_l2_norm_eps="1e-6" k_l2_norm_eps="1e-6"'
    return list(plugin_op("GatedDeltaNet", "extension", attributes, *operands).get_node().outputs())


@cache
def _template(op: str, version: str, attributes: str, *forms: tuple[str, int]) -> ov.Model:
    """For operands of these types and ranks."""
    allow_plugin_ops()
    n = len(forms)  # also the id of the op's layer, and of its output's port
    operands = "".join(
        f'<layer id="{i}" name="{i}" type="Parameter" version="opset1">'
        f'<data shape="{",".join("?" * n_axes)}" element_type="{type}"/>'
        f'<output><port id="0" precision="UNSPECIFIED"/></output></layer>'
        for i, (type, n_axes) in enumerate(forms)
    )
    ports = "".join(f'<port id="{i}"/>' for i in range(n))
    edges = "".join(f'<edge from-layer="{i}" from-port="0" to-layer="{n}" to-port="{i}"/>' for i in range(n))
    xml = f"""<net name="template" version="11"><layers>{operands}
        <layer id="{n}" name="{op}" type="{op}" version="{version}"><data {attributes}/>
            <input>{ports}</input><output><port id="{n}" precision="UNSPECIFIED"/></output></layer>
        <layer id="{n + 1}" name="result" type="Result" version="opset1"><input><port id="0"/></input></layer>
        </layers><edges>{edges}<edge from-layer="{n}" from-port="{n}" to-layer="{n + 1}" to-port="0"/></edges></net>"""
    return core().read_model(xml.encode())

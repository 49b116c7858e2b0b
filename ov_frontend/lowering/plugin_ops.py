"""Ops that the CPU plugin otherwise makes for itself while it compiles. Only the IR reader can make them for us."""

from functools import cache

from ov_translators.toolkit import Value, core, ov
from ov_translators.values import as_value


def allow_plugin_ops() -> None:
    """The CPU plugin defines them once it is loaded."""
    core().get_property("CPU", "FULL_DEVICE_NAME")


def plugin_op(op: str, version: str, attributes: str, a: Value, b: Value) -> Value:
    """`attributes` are spelt as in IR."""
    operands = as_value(a), as_value(b)
    template = _template(op, version, attributes, *(x.get_element_type().get_type_name() for x in operands)).clone()
    node = template.get_result().input_value(0).get_node()
    for port, operand in zip(node.inputs(), operands, strict=True):
        port.replace_source_output(operand)
    node.validate_and_infer_types()
    return as_value(node)


@cache
def _template(op: str, version: str, attributes: str, a_type: str, b_type: str) -> ov.Model:
    allow_plugin_ops()
    operands = "".join(
        f'<layer id="{i}" name="{i}" type="Parameter" version="opset1"><data shape="..." element_type="{type}"/>'
        f'<output><port id="0" precision="UNSPECIFIED"/></output></layer>'
        for i, type in enumerate((a_type, b_type))
    )
    xml = f"""<net name="template" version="11"><layers>{operands}
        <layer id="2" name="{op}" type="{op}" version="{version}"><data {attributes}/>
            <input><port id="0"/><port id="1"/></input><output><port id="2" precision="UNSPECIFIED"/></output></layer>
        <layer id="3" name="3" type="Result" version="opset1"><input><port id="0"/></input></layer>
        </layers><edges><edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
        <edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
        <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/></edges></net>"""
    return core().read_model(xml.encode())

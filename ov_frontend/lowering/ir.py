"""OpenVINO's IR format, for several models that share one file of weights."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ov_translators.toolkit import ov
from ov_translators.values import MARKS


def write_ir(models: Sequence[ov.Model], weights_path: Path) -> list[bytes]:
    """Write the weights, and return each model's XML.

    OpenVINO stores equal constants of one model once, so the models are saved as one and then parted.
    """
    union = ov.Model(
        [result for model in models for result in model.get_results()],
        [sink for model in models for sink in model.get_sinks()],
        [parameter for model in models for parameter in model.get_parameters()],
        models[0].friendly_name,
    )
    xml_path = weights_path.with_name(f"{weights_path.name}.xml")
    ov.serialize(union, xml_path, weights_path)
    net = ElementTree.fromstring(xml_path.read_bytes())
    xml_path.unlink()
    _add_marks(net, union)
    if len(models) == 1:
        return [ElementTree.tostring(net)]

    def ids(layer_type: str) -> list[str]:
        return [layer.attrib["id"] for layer in net.iterfind(f"layers/layer[@type='{layer_type}']")]

    parameters, results = iter(ids("Parameter")), iter(ids("Result"))
    ports = [[next(parameters) for _ in model.inputs] + [next(results) for _ in model.outputs] for model in models]
    return [ElementTree.tostring(_upstream_of(net, own_ports)) for own_ports in ports]


def read_ir(core: ov.Core, xml: bytes, weights: NDArray[np.uint8]) -> ov.Model:
    """The model borrows `weights`, as does any model compiled from it."""
    return core.read_model(xml, as_tensor(weights))


def as_tensor(data: NDArray[np.uint8]) -> ov.Tensor:
    return ov.Tensor(data, ov.Shape([data.size]), ov.Type.u8)


def _add_marks(net: ElementTree.Element, model: ov.Model) -> None:
    """A mark set from Python is honoured by plugins, but not saved."""
    marks = {node.friendly_name: [m for m in MARKS if f"{m}_0" in node.rt_info] for node in model.get_ops()}
    for layer in net.iterfind("layers/layer"):
        for mark in marks.get(layer.attrib["name"], []):
            section = layer.find("rt_info")
            section = ElementTree.SubElement(layer, "rt_info") if section is None else section
            ElementTree.SubElement(section, "attribute", name=mark, version="0")


def _upstream_of(net: ElementTree.Element, ports: list[str]) -> ElementTree.Element:
    sources = defaultdict(list)
    for edge in net.iterfind("edges/edge"):
        sources[edge.attrib["to-layer"]].append(edge.attrib["from-layer"])
    kept, pending = set(ports), list(ports)
    while pending:
        found = set(sources[pending.pop()]) - kept
        kept |= found
        pending += found
    part = ElementTree.Element(net.tag, net.attrib)
    for section, key in (("layers", "id"), ("edges", "to-layer")):
        ElementTree.SubElement(part, section).extend([e for e in net.iterfind(f"{section}/*") if e.get(key) in kept])
    return part

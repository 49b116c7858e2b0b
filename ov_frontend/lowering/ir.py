"""OpenVINO's IR format, for several models that share one file of weights."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ov_frontend.errors import last_line
from ov_frontend.storage import map_file
from ov_translators.toolkit import core, ov
from ov_translators.values import MARKS

SHARED_WEIGHTS = "weights.bin"


class IrFiles:
    """NAME.xml for each graph. All models read from it borrow one mapping of the weights."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        # Read now, so that the folder is no longer needed.
        self._graphs = {name: (folder / f"{name}.xml").read_bytes() for name in names}
        self.weights = np.frombuffer(map_file(folder / _weights_name(list(self._graphs))), np.uint8)

    def model(self, name: str) -> ov.Model:
        return core().read_model(self._graphs[name], ov.Tensor(self.weights, ov.Shape([self.weights.size]), ov.Type.u8))


def write_ir(models: Mapping[str, ov.Model], folder: Path) -> None:
    """OpenVINO stores the equal constants of one model once, so the models are saved as one and then parted."""
    first, *others = models.values()
    union = _union([first, *others]) if others else first
    xml_path = folder / f"{next(iter(models))}.xml"
    try:
        ov.serialize(union, xml_path, folder / _weights_name(list(models)))
    except RuntimeError as error:
        raise OSError(f"cannot write to {folder}, whose disk may be full: {last_line(error)}") from None
    net = ElementTree.fromstring(xml_path.read_bytes())
    _add_marks(net, union)

    def ids(layer_type: str) -> list[str]:
        return [layer.attrib["id"] for layer in net.iterfind(f"layers/layer[@type='{layer_type}']")]

    parameters, results = iter(ids("Parameter")), iter(ids("Result"))
    for name, model in models.items():
        ports = [next(parameters) for _ in model.inputs] + [next(results) for _ in model.outputs]
        part = _upstream_of(net, ports) if others else net
        (folder / f"{name}.xml").write_bytes(ElementTree.tostring(part, xml_declaration=True))


def _weights_name(names: list[str]) -> str:
    return f"{names[0]}.bin" if len(names) == 1 else SHARED_WEIGHTS


def _union(models: list[ov.Model]) -> ov.Model:
    assert not any(model.get_sinks() for model in models), "parting follows the results only"
    results = [result for model in models for result in model.get_results()]
    union = ov.Model(results, [port for model in models for port in model.get_parameters()], models[0].friendly_name)
    if models[0].has_rt_info("runtime_options"):
        for key, value in models[0].get_rt_info("runtime_options").astype(dict).items():
            union.set_rt_info(value, ["runtime_options", key])
    return union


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
    part.extend(net.findall("rt_info"))
    return part

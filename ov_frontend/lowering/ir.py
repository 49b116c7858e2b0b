"""OpenVINO's IR format, for several models that share one file of weights."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree import ElementTree

from ov_frontend.errors import last_line
from ov_frontend.storage import mapped_bytes
from ov_translators.toolkit import core, ov

from .stores import borrowed

SHARED_WEIGHTS = "weights.bin"
KEEP_COMPRESSED = "decompression_0"  # a mark on a Convert: do not fold it into the constant that it widens


class IrFiles:
    """NAME.xml for each graph. All models read from it borrow one mapping of the weights."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        # Read now, so that the folder is no longer needed.
        self._graphs = {name: (folder / f"{name}.xml").read_bytes() for name in names}
        self.weights = mapped_bytes(folder / _weights_name(list(self._graphs)))

    def model(self, name: str) -> ov.Model:
        return core().read_model(self._graphs[name], borrowed(self.weights))


def write_ir(models: Mapping[str, ov.Model], folder: Path) -> None:
    """OpenVINO stores the equal constants of one model once, so the models are saved as one and then parted."""
    first, *others = models.values()
    union = _union([first, *others]) if others else first
    xml_path = folder / f"{next(iter(models))}.xml"
    try:
        ov.serialize(union, xml_path, folder / _weights_name(list(models)))
    except RuntimeError as error:
        raise OSError(f"cannot write to {folder}, whose disk may be full: {last_line(error)}") from None
    marked = {node.friendly_name for node in union.get_ops() if KEEP_COMPRESSED in node.rt_info}
    if not (others or marked):
        return
    net = _Net(xml_path, marked)
    parameters, results = iter(net.ids_by_type["Parameter"]), iter(net.ids_by_type["Result"])
    for name, model in models.items():
        ports = [next(parameters) for _ in model.inputs] + [next(results) for _ in model.outputs]
        (folder / f"{name}.xml").write_text(net.upstream_of(ports + net.ids_by_type["Assign"]), encoding="utf-8")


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


class _Net:
    """A saved model's XML. Its layers are kept as text, since as elements they take ten times the memory."""

    def __init__(self, path: Path, marked: set[str]) -> None:
        self.ids_by_type: dict[str, list[str]] = defaultdict(list)
        self._layers: dict[str, str] = {}
        self._edges_into: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._marked = marked
        depth = 0
        for event, element in ElementTree.iterparse(path, ("start", "end")):
            depth += 1 if event == "start" else -1
            if event == "end" and depth == 2 and element.tag in ("layer", "edge"):
                self._take(element)
                element.clear()
        self._start = f'<?xml version="1.0"?>\n<net name="ggml" version="{element.get("version")}">'
        self._end = "".join(map(_text, element.findall("rt_info"))) + "</net>\n"

    def upstream_of(self, ids: list[str]) -> str:
        kept, pending = set(ids), list(ids)
        while pending:
            found = {source for source, _ in self._edges_into[pending.pop()]} - kept
            kept |= found
            pending += found
        layers = "".join(text for i, text in self._layers.items() if i in kept)
        edges = "".join(text for i in self._layers if i in kept for _, text in self._edges_into[i])
        return f"{self._start}\n<layers>\n{layers}</layers>\n<edges>\n{edges}</edges>\n{self._end}"

    def _take(self, element: ElementTree.Element) -> None:
        if element.tag == "edge":
            self._edges_into[element.attrib["to-layer"]].append((element.attrib["from-layer"], _text(element)))
            return
        if element.get("name") in self._marked:  # plugins honour a mark set from Python, but it is not saved
            section = element.find("rt_info")
            section = ElementTree.SubElement(element, "rt_info") if section is None else section
            ElementTree.SubElement(section, "attribute", name="decompression", version="0")
        self.ids_by_type[element.attrib["type"]].append(element.attrib["id"])
        self._layers[element.attrib["id"]] = _text(element)


def _text(element: ElementTree.Element) -> str:
    element.tail = "\n"
    return ElementTree.tostring(element, "unicode")

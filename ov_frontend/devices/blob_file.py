"""A CPU blob whose weights are written first, while they are packed.

The plugin then saves the compiled model without them. Its start is copied to the front, and its graph to the end,
with each constant's new place:

    start (versions, header, notes) | weights | what the plugin saved | graph

The plugin can import weights from a file of their own, but then it takes no reader of ours for PagedAttention.
"""

import io
import re
import struct
from typing import BinaryIO

import numpy as np

from ov_frontend.lowering.stores import WeightFile
from ov_translators.toolkit import opset, ov

_ROOM_FOR_START = 4096
_HEADER = struct.Struct("<6Q")  # offsets from the header and sizes: of the notes, the constants and the graph
_NOTES_START = b"<?xml"  # right after the header

# To parse the XML would take ten times as long. A name in it cannot hold a quote or a `<`.
_CONSTANT = re.compile(rb' type="Const".*?</layer>', re.DOTALL)
_PLACE = re.compile(rb' offset="(\d+)" size="(\d+)"')
_LEFT_OUT = re.compile(rb' element_type="(\w+)".* bin_offset="(\d+)"', re.DOTALL)


class BlobFile(WeightFile):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        file.write(bytes(_ROOM_FOR_START))

    def complete(self, compiled: ov.CompiledModel) -> None:
        file, saved_at = self._file, self.append([])
        compiled.export_model(_Forwarding(file))
        file.seek(saved_at)
        start = file.read(_ROOM_FOR_START)
        header = start.find(_NOTES_START) - _HEADER.size
        # The plugin stops silently at a write that fails, and fills in the header last.
        if header < 0 or not any(fields := _HEADER.unpack_from(start, header)):
            raise OSError(f"cannot write {file.name}, whose disk may be full")
        *notes, to_constants, _, to_graph, _ = fields
        origin = header + to_constants  # of a constant's offset

        def with_new_place(layer: re.Match[bytes]) -> bytes:
            offset, size = self._place(layer[0], saved_at + origin)
            return _PLACE.sub(b' offset="%d" size="%d"' % (offset - origin, size), layer[0])

        file.seek(saved_at + header + to_graph)
        graph = _CONSTANT.sub(with_new_place, file.read())
        graph_at = self.append([np.frombuffer(graph, np.uint8)])
        new_header = _HEADER.pack(*notes, to_constants, graph_at - origin, graph_at - header, len(graph))
        file.seek(0)
        file.write(start[:header] + new_header + start[header + _HEADER.size : origin])

    def _place(self, layer: bytes, others: int) -> tuple[int, int]:
        """A constant's offset in this file, and its size. Those that the plugin saved start at `others`."""
        if not (left_out := _LEFT_OUT.search(layer)):
            ((offset, size),) = _PLACE.findall(layer)
            return others + int(offset), int(size)
        type, offset = getattr(ov.Type, left_out[1].decode()), int(left_out[2])
        weight = self.constants[offset].get_node()
        if weight.get_element_type() == type:
            return offset, weight.get_byte_size()
        # The plugin also leaves out a weight that it has only converted.
        converted = ov.Tensor(type, weight.shape)
        opset.convert(weight, type).evaluate([converted], [weight.get_tensor_view()])
        return self.append([converted.data]), converted.byte_size


class _Forwarding(io.BytesIO):
    """`export_model` takes only a BytesIO, which would hold all that it saves in memory."""

    def __init__(self, file: BinaryIO) -> None:
        vars(self).update(write=file.write, seek=file.seek, tell=file.tell, flush=file.flush)

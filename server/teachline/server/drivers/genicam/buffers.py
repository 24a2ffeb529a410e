"""Finds the images in a GenTL buffer."""

from typing import Any

from genicam import gentl
from harvesters.util.pfnc import dict_by_ints

from teachline.server.drivers.genicam.nodes import Nodes
from teachline.server.drivers.genicam.payload import Part
from teachline.server.sources.driver import unusable

_TYPES = gentl.PAYLOADTYPE_INFO_IDS


def parts_of(buffer: Any, nodes: Nodes) -> list[Part]:
    """Return a buffer's images, or raise `unusable` for other payloads."""
    data = memoryview(buffer.raw_buffer)[: optional(buffer, "size_filled") or None]
    if buffer.payload_type == _TYPES.PAYLOAD_TYPE_MULTI_PART:
        return [
            Part(
                dict_by_ints.get(part.data_format, "an unknown format"),
                part.width,
                optional(part, "delivered_image_height") or part.height,
                optional(part, "x_padding") or 0,
                memoryview(buffer.raw_buffer)[part.data_offset :][: part.data_size],
            )
            for part in buffer.parts
            if optional(part, "width")
        ]
    is_image = buffer.payload_type in (_TYPES.PAYLOAD_TYPE_IMAGE, _TYPES.PAYLOAD_TYPE_CHUNK_DATA)
    width = optional(buffer, "width")
    if not (is_image or (buffer.payload_type == _TYPES.PAYLOAD_TYPE_UNKNOWN and width)):
        raise unusable("The camera sends no plain images; turn off GenDC and compression.")
    # With chunks, a buffer may leave its layout to the camera's features.
    name = dict_by_ints.get(optional(buffer, "pixel_format")) or nodes.value("PixelFormat")
    height = optional(buffer, "delivered_image_height") or optional(buffer, "height")
    size = width or nodes.value("Width"), height or nodes.value("Height")
    padding, offset = (optional(buffer, key) or 0 for key in ("padding_x", "image_offset"))
    return [Part(name, *size, padding, data[offset:])]


def optional(module: Any, name: str) -> Any:
    """Return a fact that a producer need not know."""
    try:
        return getattr(module, name)
    except gentl.GenericException:
        return None

"""The pictures that a server sends, and the ways to ask for them."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from teachline.client.clouds import range_header
from teachline.client.errors import Reason, TeachlineError
from teachline.client.frames import FrameInfo
from teachline.client.inputs import enum_value
from teachline.client.resources import read
from teachline.v1 import frame_pb2, image_pb2
from teachline.v1.image_pb2 import PixelFormat, Pixels

# The type of a value, and the values in a pixel.
_ARRAY_LAYOUTS: dict[int, tuple[str, int]] = {
    image_pb2.PIXEL_FORMAT_MONO8: ("u1", 1),
    image_pb2.PIXEL_FORMAT_MONO10: ("<u2", 1),
    image_pb2.PIXEL_FORMAT_MONO12: ("<u2", 1),
    image_pb2.PIXEL_FORMAT_MONO14: ("<u2", 1),
    image_pb2.PIXEL_FORMAT_MONO16: ("<u2", 1),
    image_pb2.PIXEL_FORMAT_RGB8: ("u1", 3),
    image_pb2.PIXEL_FORMAT_RICH_COLOR: ("u1", 9),
    image_pb2.PIXEL_FORMAT_COORD3D_C16: ("<u2", 1),
    image_pb2.PIXEL_FORMAT_COORD3D_C32F: ("<f4", 1),
    image_pb2.PIXEL_FORMAT_COORD3D_ABC32F: ("<f4", 3),
}


class ViewOptions(TypedDict, total=False):
    """The form in which a frame is sent. FrameView in frame.proto explains each."""

    part: Literal["processed", "unprocessed", "native", "range"]
    jpeg_quality: int
    max_side_px: int


def view_message(options: ViewOptions) -> frame_pb2.FrameView:
    """Return the form for the wire."""
    part = enum_value(frame_pb2.FramePart, "FRAME_PART", options.get("part", "processed"))
    fields: dict[str, Any] = {**options, "part": part}
    return frame_pb2.FrameView(**fields)


@dataclass(frozen=True)
class Picture:
    """Pixels, or a JPEG file. In a stream, one with `error` stands for frames that are missing."""

    frame: FrameInfo | None
    # Its size and format. The format is unspecified for JPEG.
    layout: Pixels = field(repr=False)
    data: bytes = field(repr=False)
    error: TeachlineError | None = None

    @property
    def pixels(self) -> NDArray[Any]:
        """A read-only array. Range data is in millimetres, with NaN for no point."""
        layout = self.layout
        if self.error is not None:
            raise self.error
        if layout.format not in _ARRAY_LAYOUTS:
            form = PixelFormat.Name(layout.format) if layout.format else "a JPEG file"
            raise TeachlineError(f"It is {form}; use its `data`.", Reason.INVALID_IMAGE)
        dtype, planes = _ARRAY_LAYOUTS[layout.format]
        rows = np.frombuffer(self.data, np.uint8).reshape(layout.height, -1)
        values: Any = rows[:, : layout.width * planes * np.dtype(dtype).itemsize].view(dtype)
        if layout.format == image_pb2.PIXEL_FORMAT_COORD3D_C16:
            values = np.where(values == 0, np.float32("nan"), values)
        if layout.unit_mm and values.dtype == np.float32:
            values = values * np.float32(layout.unit_mm)
        return np.asarray(values if planes == 1 else values.reshape(layout.height, -1, planes))


class Joiner:
    """Puts pictures together from their chunks."""

    def __init__(self) -> None:
        self._chunks: list[frame_pb2.PictureChunk] = []
        self.latest: Picture | None = None

    def add(self, chunk: frame_pb2.PictureChunk) -> Picture | None:
        """Take the next chunk, and return the picture that it completes."""
        self._chunks.append(chunk)
        if not chunk.last:
            return None
        chunks, self._chunks = self._chunks, []
        first = chunks[0]
        self.latest = Picture(
            frame=read(FrameInfo, first.frame) if first.HasField("frame") else None,
            layout=first.layout,
            data=b"".join(one.data for one in chunks),
            error=TeachlineError.from_item(first.error) if first.HasField("error") else None,
        )
        return self.latest


def range_message(ranges: NDArray[Any] | Pixels | None) -> Pixels | None:
    """Return an array of depth, or of XYZ, in millimetres as a message."""
    if ranges is None or isinstance(ranges, Pixels):
        return ranges
    message, array = range_header(ranges, is_list=False, reason=Reason.INVALID_IMAGE)
    message.data = array.tobytes()
    return message

"""Turns pictures and frames into the chunks that clients get, beside the searches' threads."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
import simplejpeg

from teachline.engines.preprocess.operator import COLOR, GREY, Shape
from teachline.engines.samples import Image
from teachline.server import fields
from teachline.server.errors import invalid_field
from teachline.server.images import CHUNK_BYTES
from teachline.server.pixels import Raw, invalid_image
from teachline.server.sources.frames import SourceFrame
from teachline.v1 import frame_pb2
from teachline.v1.frame_pb2 import FrameInfo, FrameView, PictureChunk
from teachline.v1.image_pb2 import PIXEL_FORMAT_UNSPECIFIED

_PARTS = frozenset[int](frame_pb2.FramePart.values())
_LONGEST_JPEG_SIDE = 65_500
# Viewers of one frame share its JPEG file. So many are kept for those who come a little later.
_SHARED_FILES = 16


@dataclass(frozen=True)
class View:
    """See FrameView."""

    part: int = frame_pb2.FRAME_PART_PROCESSED
    jpeg_quality: int = 0
    max_side_px: int = 0

    @classmethod
    def of(cls, message: FrameView) -> "View":
        """Check a request's view."""
        fields.choice(message.part, "view.part", _PARTS)
        fields.number(message.jpeg_quality, "jpeg_quality", 0, 100)
        view = cls(message.part or cls.part, message.jpeg_quality, message.max_side_px)
        if view.part == frame_pb2.FRAME_PART_NATIVE and (view.jpeg_quality or view.max_side_px):
            raise invalid_field("A NATIVE picture cannot be shrunk or compressed.")
        if view.part == frame_pb2.FRAME_PART_RANGE and view.max_side_px and not view.jpeg_quality:
            raise invalid_field("RANGE data can be shrunk only as JPEG.")
        return view

    def of_frame(self, frame: SourceFrame) -> Raw:
        """Return what it shows of a frame. It blocks."""
        match self.part:
            case frame_pb2.FRAME_PART_NATIVE:
                return frame.native
            case frame_pb2.FRAME_PART_UNPROCESSED:
                return self.of_picture(frame.picture())
            case frame_pb2.FRAME_PART_RANGE:
                if frame.range is None:
                    raise invalid_image(f'Source "{frame.info.source}" gives no range data.')
                return self.of_picture(_shaded(frame.range)) if self.jpeg_quality else frame.range
        return self.of_picture(frame.processed().pixels)

    def of_picture(self, picture: Image) -> Raw:
        """Return a picture in its size and form. A JPEG file has no pixel format. It blocks."""
        is_shrunk = 0 < self.max_side_px < max(picture.shape[:2])
        if (is_shrunk or self.jpeg_quality) and Shape.of(picture).planes not in (GREY, COLOR):
            # Of rich colour, the first three planes are the plain ones.
            picture = np.ascontiguousarray(picture[..., :COLOR])
        if is_shrunk:
            picture = _shrunk(picture, self.max_side_px)
        if not self.jpeg_quality:
            return Raw.of_array(picture)
        width, height, planes = Shape.of(picture)
        if max(width, height) > _LONGEST_JPEG_SIDE:
            raise invalid_field(
                f"JPEG holds at most {_LONGEST_JPEG_SIDE} pixels a side; shrink it."
            )
        packed = np.ascontiguousarray(picture).reshape(height, width, planes)
        space, sampling = ("GRAY", "Gray") if planes == GREY else ("RGB", "420")
        file = simplejpeg.encode_jpeg(packed, self.jpeg_quality, space, sampling)
        return Raw(width, height, PIXEL_FORMAT_UNSPECIFIED, file)


class Renderer:
    """For the event loop's thread only."""

    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="view")
        self._shared: dict[tuple[int, View], asyncio.Future[Raw]] = {}

    def close(self) -> None:
        """Drop the work that has not begun."""
        self._threads.shutdown(cancel_futures=True)

    def run(self, render: Callable[[], Raw]) -> asyncio.Future[Raw]:
        """Render on one of its threads."""
        return asyncio.get_running_loop().run_in_executor(self._threads, render)

    async def frame(self, frame: SourceFrame, view: View) -> Raw:
        """Return a view of a frame."""
        if not view.jpeg_quality:
            return await self.run(lambda: view.of_frame(frame))
        key = frame.info.id, view
        if key not in self._shared:
            self._shared[key] = self.run(lambda: view.of_frame(frame))
            if len(self._shared) > _SHARED_FILES:
                del self._shared[next(iter(self._shared))]
        return await asyncio.shield(self._shared[key])


def chunks(raw: Raw, frame: FrameInfo | None) -> Iterator[PictureChunk]:
    """Cut a picture into messages."""
    data = memoryview(raw.data)
    for start in range(0, len(data), CHUNK_BYTES):
        end = start + CHUNK_BYTES
        yield PictureChunk(
            frame=None if start else frame,
            layout=None if start else raw.layout(),
            data=bytes(data[start:end]),
            last=end >= len(data),
        )


def _shrunk(picture: Image, longest_side: int) -> Image:
    factor = longest_side / max(picture.shape[:2])
    size = [max(1, round(side * factor)) for side in picture.shape[1::-1]]
    # Averaging by any other ratio than 2 takes several times as long.
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        even = picture[: picture.shape[0] & ~1, : picture.shape[1] & ~1]
        picture = cast(Image, cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return cast(Image, cv2.resize(picture, size))


def _shaded(ranges: Raw) -> Image:
    """Return depth as grey, the nearest point white and no point black."""
    values = ranges.millimetres()
    depth = values if values.ndim == 2 else values[..., 2]
    is_point = np.isfinite(depth)
    near, far = (depth[is_point].min(), depth[is_point].max()) if is_point.any() else (0, 0)
    grey = 255 - (np.where(is_point, depth, near) - near) * (223 / (far - near or 1))
    return np.where(is_point, grey, 0).astype(np.uint8)

"""Pixels as cameras send them, and their conversion to 8-bit grey or RGB, or to millimetres."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.preprocess.operator import COLOR, GREY, LONGEST_SIDE, RICH_COLOR, Shape
from teachline.engines.samples import Image
from teachline.server.errors import ServiceError
from teachline.v1 import error_pb2, image_pb2
from teachline.v1.image_pb2 import PixelFormat, Pixels

_PLAIN_FORMATS = {
    GREY: image_pb2.PIXEL_FORMAT_MONO8,
    COLOR: image_pb2.PIXEL_FORMAT_RGB8,
    RICH_COLOR: image_pb2.PIXEL_FORMAT_RICH_COLOR,
}


class _Layout(NamedTuple):
    # The room of one pixel.
    bits: int
    # Of a grey or a Bayer value: the bits that count, or None if unknown, and how they are packed.
    depth: int | None = 8
    packing: str = ""
    # OpenCV's conversion to RGB.
    conversion: int | None = None
    is_range: bool = False


_MOSAICS = {
    "RG": cv2.COLOR_BayerRGGB2RGB,
    "GR": cv2.COLOR_BayerGRBG2RGB,
    "GB": cv2.COLOR_BayerGBRG2RGB,
    "BG": cv2.COLOR_BayerBGGR2RGB,
}
_OTHER_LAYOUTS = {
    "MONO_GUESSED": _Layout(16, depth=None),
    "RGB8": _Layout(24),
    "BGR8": _Layout(24, conversion=cv2.COLOR_BGR2RGB),
    "RGBA8": _Layout(32, conversion=cv2.COLOR_RGBA2RGB),
    "BGRA8": _Layout(32, conversion=cv2.COLOR_BGRA2RGB),
    "YUV422_8": _Layout(16, packing="YUYV"),
    "YUV422_8_UYVY": _Layout(16, packing="UYVY"),
    "COORD3D_C16": _Layout(16, is_range=True),
    "COORD3D_C32F": _Layout(32, is_range=True),
    "COORD3D_ABC32F": _Layout(96, is_range=True),
}


def _layout(name: str) -> _Layout | None:
    parts = re.fullmatch(r"(?:MONO|BAYER_(..))(\d+)(P|_PACKED|)", name)
    if parts is None:
        return _OTHER_LAYOUTS.get(name)
    mosaic, depth, packing = parts[1], int(parts[2]), parts[3]
    bits = {"P": depth, "_PACKED": 12, "": 8 * math.ceil(depth / 8)}[packing]
    return _Layout(bits, depth, packing, _MOSAICS.get(mosaic))


_NAMES = {number: name.removeprefix("PIXEL_FORMAT_") for name, number in PixelFormat.items()}
_LAYOUTS = {number: layout for number, name in _NAMES.items() if (layout := _layout(name))}
_BY_GENICAM_NAME = {_NAMES[number].replace("_", ""): number for number in _LAYOUTS} | {
    # What GigE Vision called them before the naming convention.
    "RGB8PACKED": image_pb2.PIXEL_FORMAT_RGB8,
    "BGR8PACKED": image_pb2.PIXEL_FORMAT_BGR8,
    "RGBA8PACKED": image_pb2.PIXEL_FORMAT_RGBA8,
    "BGRA8PACKED": image_pb2.PIXEL_FORMAT_BGRA8,
    "YUV422PACKED": image_pb2.PIXEL_FORMAT_YUV422_8_UYVY,
    "YUV422YUYVPACKED": image_pb2.PIXEL_FORMAT_YUV422_8,
    "YCBCR4228": image_pb2.PIXEL_FORMAT_YUV422_8,
}


def format_named(genicam_name: str) -> PixelFormat.ValueType | None:
    """Return the format of a name such as BayerRG12p, if it is one that is read."""
    return _BY_GENICAM_NAME.get(genicam_name.upper().replace("_", ""))


def row_bytes(pixel_format: PixelFormat.ValueType, width: int) -> int:
    """Return the bytes of one row without padding."""
    return math.ceil(width * _LAYOUTS[pixel_format].bits / 8)


@dataclass(frozen=True)
class Raw:
    """The fields of `Pixels`, without the copy that each access to a message's bytes makes."""

    width: int
    height: int
    format: PixelFormat.ValueType
    data: bytes | memoryview
    stride_bytes: int = 0
    unit_mm: float = 0.0

    @classmethod
    def of_message(cls, message: Pixels) -> "Raw":
        """Take a message. It is yet to be `checked`."""
        layout = message.width, message.height, message.format
        return cls(*layout, message.data, message.stride_bytes, message.unit_mm)

    @classmethod
    def of_array(
        cls, array: NDArray[Any], pixel_format: PixelFormat.ValueType | None = None
    ) -> "Raw":
        """Take an array: by default one of 8-bit grey or RGB."""
        width, height, planes = Shape.of(array)
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        return cls(width, height, pixel_format or _PLAIN_FORMATS[planes], data)

    @property
    def is_range(self) -> bool:
        """Whether it holds distances, and not a picture."""
        return _LAYOUTS[self.format].is_range

    @property
    def is_plain(self) -> bool:
        """Whether `picture` needs no memory of its own."""
        return self.format in _PLAIN_FORMATS.values()

    @property
    def shape(self) -> Shape:
        """That of its `picture`."""
        return shape_of(self.width, self.height, self.format)

    def layout(self) -> Pixels:
        """Return its message, without the data."""
        return Pixels(**{key: value for key, value in vars(self).items() if key != "data"})

    def checked(self, max_pixels: int | None) -> "Raw":
        """Return itself if its fields agree with each other and with the limit."""
        layout, width, height = _LAYOUTS.get(self.format), self.width, self.height
        if layout is None:
            raise invalid_image(
                f"Pixel format {self.format} is unknown or no input; image.proto lists the formats."
            )
        if self.format == image_pb2.PIXEL_FORMAT_COORD3D_ABC32F:
            check_points(width * height, max_pixels)
        else:
            check_size(width, height, max_pixels)
        name, least = _NAMES[self.format], row_bytes(self.format, width)
        if 0 < self.stride_bytes < least:
            raise invalid_image(
                f"stride_bytes is {self.stride_bytes}, but one row of pixels takes {least} bytes."
            )
        needed = self.stride_bytes * height or row_bytes(self.format, width * height)
        if len(self.data) != needed:
            raise invalid_image(
                f"{width}x{height} pixels of PIXEL_FORMAT_{name} take {needed} bytes, but "
                f"{len(self.data)} were sent. Check the size, the format and stride_bytes."
            )
        if name.startswith("YUV") and width % 2:
            raise invalid_image(f"{name} needs an even width, not {width}.")
        if name.startswith("BAYER") and min(width, height) < 3:
            raise invalid_image(f"{name} needs at least 3x3 pixels, not {width}x{height}.")
        if not 0 <= self.unit_mm <= 1e6:
            raise invalid_image(f"unit_mm must be from 0 to 1e6, but is {self.unit_mm}.")
        return self

    def picture(self) -> Image:
        """Return 8-bit grey or RGB, which may share the data's memory."""
        layout = _LAYOUTS[self.format]
        if layout.is_range:
            raise invalid_image(f"{_NAMES[self.format]} is range data, but a picture is needed.")
        if layout.packing in ("YUYV", "UYVY"):
            return _from_yuv422(self._values("u1"), layout.packing)
        if layout.packing:
            plain = self._unpacked(layout)
        elif layout.depth == 8:
            plain = self._values("u1")
        else:
            plain = self._from_two_bytes(layout.depth)
        if layout.conversion is None:
            return plain
        return cast(Image, cv2.cvtColor(plain, layout.conversion))

    def millimetres(self) -> NDArray[np.float32]:
        """Return range data: rows x columns of depth, or x 3 of XYZ. NaN means no point."""
        values = self.readings()
        if values.dtype == np.uint16:
            values = np.where(values == 0, np.float32("nan"), values)
        return np.asarray(values * np.float32(self.unit_mm or 1), np.float32)

    def readings(self) -> NDArray[Any]:
        """Return range data, or grey of two bytes, as it is. It may share the data's memory."""
        layout = _LAYOUTS[self.format]
        if layout.bits == 16 and not layout.packing and layout.conversion is None:
            return self.deep_values()
        if not layout.is_range:
            raise invalid_cloud(
                f"{_NAMES[self.format]} is a picture, but range data is needed: a COORD3D format, "
                "or grey of two bytes."
            )
        return self._values("<f4")

    def deep_values(self) -> NDArray[np.uint16]:
        """Return grey of two bytes as it is."""
        return self._values("<u2")

    def _values(self, dtype: str) -> NDArray[Any]:
        """Return rows x columns, x the values of a pixel if there are several."""
        rows = np.frombuffer(self.data, np.uint8).reshape(self.height, -1)
        rows = rows[:, : row_bytes(self.format, self.width)]
        values = rows if dtype == "u1" else np.ascontiguousarray(rows).view(dtype)
        return (
            values if values.shape[1] == self.width else values.reshape(self.height, self.width, -1)
        )

    def _from_two_bytes(self, depth: int | None) -> Image:
        values = self.deep_values()
        if depth is None:
            return to_8_bits(values, guess_bits(values))
        if depth < 16 and (highest := int(values.max())) >= 2**depth:
            raise invalid_image(
                f"A pixel is {highest}, above the {2**depth - 1} of {_NAMES[self.format]}. Check "
                "the format and the byte order."
            )
        return to_8_bits(values, depth)

    def _unpacked(self, layout: _Layout) -> Image:
        """Return the top eight bits of each value."""
        # Without a stride, rows follow each other bit by bit, like one long row.
        row_count = self.height if self.stride_bytes else 1
        rows = np.frombuffer(self.data, np.uint8).reshape(row_count, -1)
        output = np.empty((row_count, self.width * self.height // row_count), np.uint8)
        group_bytes = math.lcm(layout.bits, 8) // 8
        group_pixels = 8 * group_bytes // layout.bits
        for index in range(group_pixels):
            top_bits = 16 * index if layout.packing == "_PACKED" else layout.bits * (index + 1) - 8
            byte, shift = divmod(top_bits, 8)
            own = output[:, index::group_pixels]
            low, high = (rows[:, at::group_bytes][:, : own.shape[1]] for at in (byte, byte + 1))
            own[:] = (low >> shift) | (high << (8 - shift)) if shift else low
        return output.reshape(self.height, self.width)


def shape_of(width: int, height: int, pixel_format: PixelFormat.ValueType) -> Shape:
    """Return the shape of the picture that pixels of a format give."""
    return Shape(width, height, GREY if _NAMES[pixel_format].startswith("MONO") else COLOR)


def _from_yuv422(pairs: NDArray[np.uint8], order: str) -> Image:
    """OpenCV's own conversion takes the narrow range of video, which cameras do not send."""
    luma, chroma = cv2.split(pairs)[:: 1 if order == "YUYV" else -1]
    blue, red = (np.repeat(chroma[:, first::2], 2, axis=1) for first in (0, 1))
    return cast(Image, cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2RGB))


def guess_bits(values: NDArray[Any]) -> int:
    """Cameras put 10 to 14 bits into 16 without saying so. A lone hot pixel must not decide."""
    highest = int(cv2.erode(values, np.ones((2, 2), np.uint8), borderValue=(0, 0, 0)).max())
    return next(bits for bits in (8, 10, 12, 14, 16) if highest < 2**bits)


def to_8_bits(values: NDArray[Any], bits: int) -> Image:
    """Keep the top eight of so many bits. Higher values become white."""
    step = 2 ** (bits - 8)
    # The offset turns OpenCV's rounding into cutting off.
    return cast(Image, cv2.convertScaleAbs(values, alpha=1 / step, beta=(1 - step) / (2 * step)))


def check_size(width: int, height: int, max_pixels: int | None) -> None:
    """Refuse an empty picture, or one past the limit."""
    if width <= 0 or height <= 0:
        raise invalid_image(f"The image is {width}x{height} pixels; both must be above 0.")
    if max_pixels is not None and (
        width * height > max_pixels or max(width, height) > LONGEST_SIDE
    ):
        raise ServiceError(
            error_pb2.ERROR_REASON_IMAGE_TOO_LARGE,
            f"The image is {width}x{height} pixels; the limit is {max_pixels} in all and "
            f"{LONGEST_SIDE} a side. Crop it, or raise max_image_pixels.",
        )


def check_points(count: int, max_pixels: int | None) -> None:
    """Refuse an empty cloud, or one past the limit. A point counts as a pixel."""
    if count <= 0:
        raise invalid_cloud("The cloud is empty: it has no points.")
    if max_pixels is not None and count > max_pixels:
        raise ServiceError(
            error_pb2.ERROR_REASON_IMAGE_TOO_LARGE,
            f"The cloud has {count} points; the limit is {max_pixels}. Crop it, or raise "
            "max_image_pixels.",
        )


def invalid_cloud(message: str) -> ServiceError:
    """Return the error for a cloud that cannot be read."""
    return ServiceError(error_pb2.ERROR_REASON_INVALID_CLOUD, message)


def invalid_image(message: str) -> ServiceError:
    """Return the error for unusable pixels or an unusable file."""
    return ServiceError(error_pb2.ERROR_REASON_INVALID_IMAGE, message)

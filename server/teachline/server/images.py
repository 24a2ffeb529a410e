"""Turns what callers send into 8-bit grey or RGB pixels, and pixels into files."""

import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
import PIL.Image
import simplejpeg
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    PHOTOMETRIC_INTERPRETATION,
    PLANAR_CONFIGURATION,
    TiffImageFile,
)

from teachline.engines.samples import Image, Mask
from teachline.server.errors import ServiceError
from teachline.v1 import error_pb2 as reasons
from teachline.v1 import image_pb2

# Pillow only reads headers here, and the server has a limit of its own.
PIL.Image.MAX_IMAGE_PIXELS = None
_FILE_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM")
# Chunks stay well under the 4 MiB that gRPC clients accept by default.
CHUNK_BYTES = 2**20
# OpenCV decodes no wider or taller file.
_LONGEST_SIDE = 2**20


class _Layout(NamedTuple):
    channels: int
    # None for two bytes of unknown depth.
    bits: int | None


_LAYOUTS = {
    image_pb2.PIXEL_FORMAT_MONO8: _Layout(1, 8),
    image_pb2.PIXEL_FORMAT_RGB8: _Layout(3, 8),
    image_pb2.PIXEL_FORMAT_BGR8: _Layout(3, 8),
    image_pb2.PIXEL_FORMAT_MONO10: _Layout(1, 10),
    image_pb2.PIXEL_FORMAT_MONO12: _Layout(1, 12),
    image_pb2.PIXEL_FORMAT_MONO16: _Layout(1, 16),
    image_pb2.PIXEL_FORMAT_MONO14: _Layout(1, 14),
    image_pb2.PIXEL_FORMAT_MONO_GUESSED: _Layout(1, None),
}


def decode(image: image_pb2.ImageInput, max_pixels: int) -> Image:
    """Return the pixels of any input."""
    match image.WhichOneof("kind"):
        case "pixels":
            return _from_pixels(image.pixels, max_pixels)
        case "encoded":
            return decode_file(image.encoded, max_pixels)
    raise _invalid("The image is missing; set its `pixels` or `encoded`.")


def decode_mask(image: image_pb2.ImageInput, max_pixels: int) -> Mask:
    """Return where an input is not black."""
    pixels, darkest = decode(image, max_pixels), 1
    if image.HasField("encoded"):
        header = _header(image.encoded)
        alpha = header.convert("RGBA").getchannel("A") if header.has_transparency_data else 0
        if np.ptp(np.asarray(alpha)) > 0:
            raise _invalid("The mask is partly transparent; save it as white on black.")
        # JPEG leaves faint ripples around every edge.
        darkest = 64 if header.format == "JPEG" else 1
    return np.asarray((pixels if pixels.ndim == 2 else pixels.max(axis=2)) >= darkest)


def decode_file(file: bytes, max_pixels: int | None = None) -> Image:
    """Return the pixels of an image file, turned upright by its EXIF orientation."""
    header = _header(file)
    # A small file can hold a huge picture, so the size is checked before decoding.
    _check_size(*header.size, max_pixels)
    if isinstance(header, JpegImageFile):
        _require_whole_jpeg(file)
    if isinstance(header, TiffImageFile):
        _require_plain_tiff(header)
    pixels = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise _invalid(f"The {header.format} file is damaged or truncated, or of a rare variant.")
    if pixels.dtype == np.uint16:
        pixels = _to_8_bits(pixels, _guess_bits(pixels))
    if pixels.dtype != np.uint8:
        raise _invalid(f"The file's pixels are {pixels.dtype}; save it with 8 or 16 unsigned bits.")
    return cast(Image, pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))


def encode_png(pixels: Image) -> bytes:
    """Return a lossless file of grey or RGB pixels."""
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", ordered)[1].tobytes()


def mask_to_file(mask: Mask) -> bytes:
    """Return a mask as a file, white where it is set."""
    return encode_png(mask.astype(np.uint8) * np.uint8(255))


def mask_from_file(file: bytes) -> Mask:
    """Undo `mask_to_file`."""
    return decode_file(file) > 0


def bands(pixels: Image) -> Iterator[image_pb2.Pixels]:
    """Cut pixels into messages of whole rows."""
    pixel_format = image_pb2.PIXEL_FORMAT_MONO8 if pixels.ndim == 2 else image_pb2.PIXEL_FORMAT_RGB8
    rows = max(1, CHUNK_BYTES // pixels[0].nbytes)
    for top in range(0, len(pixels), rows):
        band = pixels[top : top + rows]
        height, width = band.shape[:2]
        yield image_pb2.Pixels(width=width, height=height, format=pixel_format, data=band.tobytes())


def _from_pixels(message: image_pb2.Pixels, max_pixels: int) -> Image:
    width, height = message.width, message.height
    layout = _LAYOUTS.get(message.format)
    if layout is None:
        known = ", ".join(image_pb2.PixelFormat.Name(number) for number in _LAYOUTS)
        raise _invalid(f"Pixel format {message.format} is unknown; use one of {known}.")
    _check_size(width, height, max_pixels)
    dtype = np.dtype("u1" if layout.bits == 8 else "<u2")
    row_bytes = width * layout.channels * dtype.itemsize
    stride = message.stride_bytes or row_bytes
    if stride < row_bytes:
        raise _invalid(f"stride_bytes is {stride}, but one row of pixels takes {row_bytes} bytes.")
    # Each access to the field copies it.
    data = message.data
    if len(data) != stride * height:
        raise _invalid(
            f"{width}x{height} pixels of {image_pb2.PixelFormat.Name(message.format)} take "
            f"{stride * height} bytes, but {len(data)} were sent. Check the size, the format "
            "and stride_bytes."
        )
    rows = np.frombuffer(data, np.uint8).reshape(height, stride)[:, :row_bytes]
    if layout.bits != 8:
        return _from_deep_grey(np.ascontiguousarray(rows).view(dtype), layout.bits)
    if layout.channels == 1:
        return rows
    colour = rows.reshape(height, width, 3)
    if message.format == image_pb2.PIXEL_FORMAT_BGR8:
        return cast(Image, cv2.cvtColor(colour, cv2.COLOR_BGR2RGB))
    return colour


def _from_deep_grey(pixels: NDArray[Any], bits: int | None) -> Image:
    if bits is None:
        return _to_8_bits(pixels, _guess_bits(pixels))
    if bits < 16 and (highest := int(pixels.max())) >= 2**bits:
        raise _invalid(
            f"A pixel is {highest}, above the {2**bits - 1} of MONO{bits}. Check the format "
            "and the byte order."
        )
    return _to_8_bits(pixels, bits)


def _guess_bits(pixels: NDArray[Any]) -> int:
    """Cameras put 10 to 14 bits into 16 without saying so. A lone hot pixel must not decide."""
    highest = int(cv2.erode(pixels, np.ones((2, 2), np.uint8), borderValue=(0, 0, 0)).max())
    return next(bits for bits in (8, 10, 12, 14, 16) if highest < 2**bits)


def _to_8_bits(pixels: NDArray[Any], bits: int) -> Image:
    return np.asarray(np.minimum(pixels >> (bits - 8), 255), dtype=np.uint8)


def _header(file: bytes) -> PIL.Image.Image:
    try:
        return PIL.Image.open(io.BytesIO(file), formats=_FILE_FORMATS)
    except (OSError, ValueError):
        raise _invalid(
            f"These {len(file)} bytes do not start like a PNG, JPEG, BMP, TIFF or PNM file. "
            "It has another format, or is damaged or truncated."
        ) from None


def _require_whole_jpeg(file: bytes) -> None:
    """OpenCV paints what is missing from a JPEG grey, without a word."""
    try:
        simplejpeg.decode_jpeg(file, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        # Many webcams pad their frames, which loses nothing.
        if re.search("premature end|bad huffman|instead of rst", str(error), re.IGNORECASE):
            raise _invalid("The JPEG file is damaged or truncated.") from None


def _require_plain_tiff(header: TiffImageFile) -> None:
    """OpenCV misreads two layouts of deep TIFF, without a word."""
    tags = header.tag_v2
    in_planes = tags.get(PLANAR_CONFIGURATION) == 2 and len(header.getbands()) > 1
    white_is_zero = tags.get(PHOTOMETRIC_INTERPRETATION) == 0
    if max(tags.get(BITSPERSAMPLE, (1,))) > 8 and (in_planes or white_is_zero):
        raise _invalid(
            "16-bit TIFF with separate planes or white as 0 is not read; save it as PNG."
        )


def _check_size(width: int, height: int, max_pixels: int | None) -> None:
    if width <= 0 or height <= 0:
        raise _invalid(f"The image is {width}x{height} pixels; both must be above 0.")
    if max_pixels is not None and (
        width * height > max_pixels or max(width, height) >= _LONGEST_SIDE
    ):
        raise ServiceError(
            reasons.ERROR_REASON_IMAGE_TOO_LARGE,
            f"The image is {width}x{height} pixels; the limit is {max_pixels} in all and "
            f"{_LONGEST_SIDE - 1} a side. Crop it, or raise max_image_pixels.",
        )


def _invalid(message: str) -> ServiceError:
    return ServiceError(reasons.ERROR_REASON_INVALID_IMAGE, message)

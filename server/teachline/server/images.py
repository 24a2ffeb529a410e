"""Turns what callers send into 8-bit grey or RGB pixels, and pixels into files."""

import io
import re
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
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
from teachline.server.pixels import Raw, check_size, guess_bits, invalid_image, to_8_bits
from teachline.v1 import image_pb2

# Pillow only reads headers here, and the server has a limit of its own.
PIL.Image.MAX_IMAGE_PIXELS = None
_FILE_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM")
# Chunks stay well under the 4 MiB that gRPC clients accept by default.
CHUNK_BYTES = 2**20


def decode(image: image_pb2.ImageInput, max_pixels: int) -> Image:
    """Return the pixels of any input."""
    match image.WhichOneof("kind"):
        case "pixels":
            return Raw.of_message(image.pixels).checked(max_pixels).picture()
        case "encoded":
            return decode_file(image.encoded, max_pixels)
        case "source" | "frame_id":
            raise invalid_image("A source's frame cannot serve here; send `pixels` or `encoded`.")
    raise invalid_image("The image is missing; set its `pixels` or `encoded`.")


def decode_mask(image: image_pb2.ImageInput, max_pixels: int) -> Mask:
    """Return where an input is not black."""
    pixels, darkest = decode(image, max_pixels), 1
    if image.HasField("encoded"):
        header = _header(image.encoded)
        alpha = header.convert("RGBA").getchannel("A") if header.has_transparency_data else 0
        if np.ptp(np.asarray(alpha)) > 0:
            raise invalid_image("The mask is partly transparent; save it as white on black.")
        # JPEG leaves faint ripples around every edge.
        darkest = 64 if header.format == "JPEG" else 1
    return np.asarray((pixels if pixels.ndim == 2 else pixels.max(axis=2)) >= darkest)


def decode_file(file: bytes, max_pixels: int | None = None) -> Image:
    """Return the pixels of an image file, turned upright by its EXIF orientation."""
    values = decode_values(file, max_pixels)
    return to_8_bits(values, guess_bits(values)) if values.dtype == np.uint16 else values


def decode_values(file: bytes, max_pixels: int | None) -> NDArray[Any]:
    """Like `decode_file`, but a 16-bit file keeps its values."""
    header = _header(file)
    # A small file can hold a huge picture, so the size is checked before decoding.
    check_size(*header.size, max_pixels)
    if isinstance(header, JpegImageFile):
        _require_whole_jpeg(file)
    if isinstance(header, TiffImageFile):
        _require_plain_tiff(header)
        if header.mode == "RGBA" and max(header.tag_v2.get(BITSPERSAMPLE, (8,))) == 8:
            return _without_alpha(header)
    pixels = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise invalid_image(
            f"The {header.format} file is damaged or truncated, or of a rare variant."
        )
    if pixels.dtype not in (np.uint8, np.uint16):
        raise invalid_image(
            f"The file's pixels are {pixels.dtype}; save it with 8 or 16 unsigned bits."
        )
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def encode_png(pixels: NDArray[Any]) -> bytes:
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


def _header(file: bytes) -> PIL.Image.Image:
    try:
        return PIL.Image.open(io.BytesIO(file), formats=_FILE_FORMATS)
    except (OSError, ValueError):
        raise invalid_image(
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
            raise invalid_image("The JPEG file is damaged or truncated.") from None


def _without_alpha(header: TiffImageFile) -> Image:
    """OpenCV darkens a TIFF file by its alpha, which many cameras leave at 0."""
    try:
        return np.asarray(PIL.ImageOps.exif_transpose(header).convert("RGB"))
    except (OSError, ValueError):
        raise invalid_image("The TIFF file is damaged or truncated.") from None


def _require_plain_tiff(header: TiffImageFile) -> None:
    """OpenCV misreads two layouts of deep TIFF, without a word."""
    tags = header.tag_v2
    in_planes = tags.get(PLANAR_CONFIGURATION) == 2 and len(header.getbands()) > 1
    white_is_zero = tags.get(PHOTOMETRIC_INTERPRETATION) == 0
    if max(tags.get(BITSPERSAMPLE, (1,))) > 8 and (in_planes or white_is_zero):
        raise invalid_image(
            "16-bit TIFF with separate planes or white as 0 is not read; save it as PNG."
        )

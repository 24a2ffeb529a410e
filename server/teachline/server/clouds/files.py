"""Reads any file of range data. Its start tells its kind, and its header is checked first."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teachline.server import images
from teachline.server.clouds.geometry import Geometry, RangeData
from teachline.server.clouds.npy import read_npy
from teachline.server.clouds.pcd import read_pcd
from teachline.server.clouds.ply import read_ply
from teachline.server.clouds.rows import LONGEST_HEADER
from teachline.server.clouds.tiff import read_tiff
from teachline.server.errors import ServiceError
from teachline.server.pixels import Raw, invalid_cloud
from teachline.v1 import error_pb2, image_pb2

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_PLY = re.compile(rb"\s*ply\s", re.IGNORECASE)
_PCD = re.compile(rb"\s*(?:#\s*\.PCD|(?:#[^\n]*\n\s*)*(?:VERSION|FIELDS)\s)", re.IGNORECASE)
_TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8|BM|P[1-6]\s")


def read_file(file: bytes, max_pixels: int | None) -> RangeData:
    """Return a file's values in their own unit, and what it says of their geometry."""
    start = file[:LONGEST_HEADER].removeprefix(_BYTE_ORDER_MARK)
    viewpoint = None
    if _PLY.match(start):
        values = read_ply(file, max_pixels)
    elif _PCD.match(start):
        values, viewpoint = read_pcd(file, max_pixels)
    elif _TIFF.match(start):
        values = read_tiff(file, max_pixels)
    elif start.startswith(b"\x93NUMPY"):
        values = read_npy(file, max_pixels)
    elif _PICTURE.match(start):
        values = _read_depth_picture(file, max_pixels)
    elif file:
        raise invalid_cloud(
            f"These {len(file)} bytes do not start like a PCD, PLY, TIFF, PNG, PGM or NumPy file. "
            "It has another format, or is damaged or truncated."
        )
    else:
        raise invalid_cloud("The cloud's file is empty.")
    return RangeData(Raw.of_array(values, _format_of(values)), Geometry(viewpoint=viewpoint))


def _read_depth_picture(file: bytes, max_pixels: int | None) -> NDArray[Any]:
    try:
        values = images.decode_values(file, max_pixels)
    except ServiceError as error:
        if error.reason == error_pb2.ERROR_REASON_INVALID_IMAGE:
            raise invalid_cloud(str(error)) from None
        raise
    if values.dtype != np.uint16 or values.ndim != 2:
        kind = "an 8-bit" if values.dtype == np.uint8 else "a colour"
        raise invalid_cloud(f"The file is {kind} picture, but depth needs one channel of 16 bits.")
    return values


def _format_of(values: NDArray[Any]) -> image_pb2.PixelFormat.ValueType:
    if values.ndim == 3:
        return image_pb2.PIXEL_FORMAT_COORD3D_ABC32F
    if values.dtype == np.uint16:
        return image_pb2.PIXEL_FORMAT_COORD3D_C16
    return image_pb2.PIXEL_FORMAT_COORD3D_C32F

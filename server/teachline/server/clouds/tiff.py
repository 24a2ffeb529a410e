"""Reads TIFF files of depths, of heights or of XYZ points."""

import io
import logging
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from teachline.server.clouds.rows import as_floats, joined
from teachline.server.errors import ServiceError
from teachline.server.pixels import check_size, invalid_cloud

# A fourth value, such as a confidence, is left.
_POINT_VALUES = (3, 4)
# Reading the header of each page holds the GIL.
_MOST_PAGES = 4096
# The caller is told of a damaged file.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def read_tiff(file: bytes, max_pixels: int | None) -> NDArray[Any]:
    """Return rows x columns of uint16 or float32, or x 3 of float32."""
    try:
        with tifffile.TiffFile(io.BytesIO(file)) as tiff:
            _require_whole(tiff, file)
            series = tiff.series[0]
            axis = _point_axis(series, max_pixels)
            values = series.asarray(maxworkers=1).reshape(series.shape)
    except (ServiceError, MemoryError):
        raise
    except Exception:
        # The library has no one kind of error for a bad file.
        raise invalid_cloud("The TIFF file is damaged or truncated.") from None
    if axis is None:
        return values if values.dtype == np.uint16 else as_floats(values)
    if values.shape[2] == 3 and axis == 2:
        return as_floats(values)
    return joined(list(np.moveaxis(values, axis, 0)[:3]))


def _point_axis(series: tifffile.TiffPageSeries, max_pixels: int | None) -> int | None:
    """Check what the header says. Return the axis along which x, y and z lie, if there is one."""
    shape, dtype = list(series.shape), series.dtype
    if dtype.itemsize < 2 or dtype.kind not in "uif":
        raise invalid_cloud(
            f"The TIFF file is a picture of {dtype}, but depth needs 16 bits or more."
        )
    axis = None
    if len(shape) != 2:
        places = [series.axes.index("S")] if "S" in series.axes else [len(shape) - 1, 0]
        axis = next((place for place in places if shape[place] in _POINT_VALUES), None)
        if len(shape) != 3 or axis is None or dtype.kind != "f":
            raise invalid_cloud(
                f"The TIFF file holds {' x '.join(map(str, shape))} of {dtype}, but a cloud needs "
                "one value a pixel, or x, y and z as floats."
            )
        del shape[axis]
    check_size(shape[1], shape[0], max_pixels)
    # Tiles are decoded whole, however small the picture is.
    check_size(series.keyframe.tilewidth or 1, series.keyframe.tilelength or 1, max_pixels)
    return axis


def _require_whole(tiff: tifffile.TiffFile, file: bytes) -> None:
    """The library leaves out the pages that are missing, and fills missing pixels with zeros."""
    truncated = invalid_cloud("The TIFF file is truncated.")
    for number, page in enumerate(tiff.pages):
        if number == _MOST_PAGES:
            raise invalid_cloud(
                f"The TIFF file has over {_MOST_PAGES} pages; save one cloud in it."
            )
        pieces = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        if not pieces or not all(0 < start < start + size <= len(file) for start, size in pieces):
            raise truncated
    link, link_size = tiff.pages.next_page_offset, tiff.tiff.offsetsize
    if link is None or file[link : link + link_size] != bytes(link_size):
        raise truncated

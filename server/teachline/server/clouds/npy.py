"""Reads NumPy's own files, as `teachline sources record` saves range data."""

import io
import math
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teachline.server.clouds.rows import as_floats, truncated
from teachline.server.pixels import check_points, check_size, invalid_cloud


def read_npy(file: bytes, max_pixels: int | None) -> NDArray[Any]:
    """Return rows x columns of uint16 or float32, or x 3 of float32. Points x 3 are one row."""
    stream = io.BytesIO(file)
    try:
        np.lib.format.read_magic(stream)
        # Only arrays with fields need a later version.
        shape, is_by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    except (ValueError, TypeError, SyntaxError, TokenError):
        raise invalid_cloud("The NumPy file's header is damaged or truncated.") from None
    is_points = len(shape) in (2, 3) and shape[-1] == 3
    is_deep = dtype.kind in "uif" and dtype.itemsize > 1
    if not (is_deep and (is_points or len(shape) == 2) and min(shape) >= 0):
        raise invalid_cloud(
            f"The NumPy file holds {shape} of {dtype}, but a cloud needs rows x columns, or x, y "
            "and z along the last axis, of 16 bits or more."
        )
    if is_points:
        check_points(math.prod(shape[:-1]), max_pixels)
    else:
        check_size(shape[1], shape[0], max_pixels)
    data, count = memoryview(file)[stream.tell() :], math.prod(shape)
    if len(data) < count * dtype.itemsize:
        raise truncated("NumPy", len(data) // dtype.itemsize, count, "values")
    values = np.frombuffer(data, dtype, count).reshape(shape, order="F" if is_by_columns else "C")
    if is_points:
        return as_floats(values).reshape(-1, *shape[-2:])
    return values if dtype == np.uint16 else as_floats(values)

"""Reads PCD files: ascii, binary and binary_compressed."""

import io
import struct
from typing import cast

import numpy as np
from numpy.typing import NDArray
from pypcd4.pypcd4 import Encoding, MetaData

from teachline.server.clouds import rows
from teachline.server.clouds.geometry import Viewpoint
from teachline.server.pixels import check_points, invalid_cloud

_MOST_VALUES = 4096
# LZF makes at most 264 bytes of 3.
_MOST_EXPANSION = 88
_SIZES = struct.Struct("<II")


def read_pcd(file: bytes, max_pixels: int | None) -> tuple[NDArray[np.float32], Viewpoint | None]:
    """Return rows x columns x 3, and the viewpoint unless it is the origin."""
    stream = io.BytesIO(file)
    header, row = _header(rows.header_lines(stream, "data", "PCD"))
    check_points(header.points, max_pixels)
    if header.width * header.height != header.points:
        raise invalid_cloud(
            f"The PCD file is damaged: WIDTH {header.width} by HEIGHT {header.height} is not "
            f"POINTS {header.points}."
        )
    data = memoryview(file)[stream.tell() :]
    if header.data == Encoding.ASCII:
        lines = rows.text_lines(stream)
        points = rows.text_points(lines, row.names or (), header.points, "PCD")
        if next(lines, None):
            raise invalid_cloud(f"The PCD file is damaged: it has over {header.points} POINTS.")
    elif header.data == Encoding.BINARY:
        points = rows.binary_points(data, row, header.points, "PCD")
    else:
        points = _compressed_points(data, row, header.points)
    return points.reshape(header.height, header.width, 3), _viewpoint(header)


def _header(lines: list[list[str]]) -> tuple[MetaData, np.dtype[np.void]]:
    entries = {key.upper(): [one.lower() for one in values] for key, *values in lines}
    # The versions differ only in what they may leave out.
    entries.pop("VERSION", None)
    entries["TYPE"] = [letter.upper() for letter in entries.get("TYPE", ())]
    entries.setdefault("COUNT", ["1"] * len(entries["TYPE"]))
    entries.setdefault("WIDTH", entries.get("POINTS", []))
    try:
        header = MetaData.parse_header([" ".join([key, *entries[key]]) for key in entries])
        if sum(header.count) <= _MOST_VALUES:
            return header, header.build_dtype()
    except (ValueError, LookupError):
        pass
    raise invalid_cloud(
        "The PCD file's header is damaged: it needs FIELDS, SIZE, TYPE and COUNT that agree, of at "
        f"most {_MOST_VALUES} values; POINTS; and DATA ascii, binary or binary_compressed."
    )


def _compressed_points(data: memoryview, row: np.dtype[np.void], count: int) -> NDArray[np.float32]:
    """Unpacked, the data holds each field of all points before the next field."""
    # Unlike pypcd4's own, this decoder lets go of the GIL.
    from imagecodecs import LzfError, lzf_decode

    rows.axis_columns(row.names or (), "PCD")
    if len(data) < _SIZES.size:
        raise rows.truncated("PCD", 0, count)
    packed_size, size = _SIZES.unpack_from(data)
    packed = data[_SIZES.size :][:packed_size]
    if len(packed) < packed_size:
        raise rows.truncated("PCD", len(packed), packed_size, "compressed bytes")
    damaged = invalid_cloud("The PCD file is damaged: its compressed data does not fit its header.")
    if size != count * row.itemsize or size > _MOST_EXPANSION * packed_size:
        raise damaged
    try:
        plain = lzf_decode(cast(bytes, packed), out=size)
    except LzfError:
        raise damaged from None
    if len(plain) != size:
        raise damaged
    assert row.fields is not None
    fields = (row.fields[axis][:2] for axis in rows.AXES)
    return rows.joined([np.frombuffer(plain, kind, count, count * start) for kind, start in fields])


def _viewpoint(header: MetaData) -> Viewpoint | None:
    x, y, z, w, i, j, k = header.viewpoint
    if not all(abs(value) < 1e9 for value in header.viewpoint):
        raise invalid_cloud("The PCD file is damaged: its VIEWPOINT is out of range.")
    return Viewpoint((x, y, z), (w, i, j, k)) if any((x, y, z, i, j, k)) else None

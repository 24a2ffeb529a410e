"""Reads the vertices of PLY files, of clouds and meshes alike: ASCII and binary."""

import io
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from teachline.server.clouds import rows
from teachline.server.pixels import check_points, invalid_cloud

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{
        f"{sign}int{8 * size}": f"{sign or 'i'}{size}"
        for sign in ("", "u")
        for size in (1, 2, 4, 8)
    },
    **{"float": "f4", "float32": "f4", "double": "f8", "float64": "f8"},
}


@dataclass
class _Element:
    name: str
    count: int
    # The name and the type of each single value in a row.
    values: list[tuple[str, str]] = field(default_factory=list)
    has_list: bool = False
    least_row_bytes: int = 0


@dataclass
class _Header:
    format: str = ""
    elements: list[_Element] = field(default_factory=list)
    # Of an organized cloud.
    columns: int = 0


def read_ply(file: bytes, max_pixels: int | None) -> NDArray[np.float32]:
    """Return rows x columns x 3. Unless the header gives the columns, there is one row."""
    stream = io.BytesIO(file)
    header = _header(rows.header_lines(stream, "end_header", "PLY"))
    vertices = next((one for one in header.elements if one.name == "vertex"), _Element("vertex", 0))
    check_points(vertices.count, max_pixels)
    before = header.elements[: header.elements.index(vertices)]
    if vertices.has_list or any(one.has_list and one.count for one in before):
        raise invalid_cloud("The PLY file has lists in or before its vertices, which is not read.")
    if header.format == "ascii":
        points = _text_points(stream, header, vertices)
    else:
        data = memoryview(file)[stream.tell() :]
        start = sum(one.count * one.least_row_bytes for one in before)
        order = _BYTE_ORDERS[header.format]
        row = np.dtype([(name, order + kind) for name, kind in vertices.values])
        points = rows.binary_points(data[start:], row, vertices.count, "PLY")
        least = sum(one.count * one.least_row_bytes for one in header.elements)
        if len(data) < least:
            raise rows.truncated("PLY", len(data), least, "bytes")
    is_organized = header.columns > 0 and vertices.count % header.columns == 0
    return points.reshape(-1, header.columns if is_organized else vertices.count, 3)


def _text_points(stream: io.BytesIO, header: _Header, vertices: _Element) -> NDArray[np.float32]:
    lines = rows.text_lines(stream)
    for element in header.elements:
        if element is vertices:
            names = [name for name, _ in vertices.values]
            points = rows.text_points(lines, names, vertices.count, "PLY")
        elif (present := sum(1 for _ in islice(lines, element.count))) < element.count:
            raise rows.truncated("PLY", present, element.count, f"rows of {element.name}")
    return points


def _header(lines: list[list[str]]) -> _Header:
    header = _Header()
    for words in lines:
        try:
            _take(header, [word.lower() for word in words])
        except (ValueError, LookupError):
            raise invalid_cloud(
                f'The PLY file\'s header is damaged at "{" ".join(words)}".'
            ) from None
    if header.format not in _BYTE_ORDERS:
        raise invalid_cloud(f"The PLY file's format must be one of {', '.join(_BYTE_ORDERS)}.")
    return header


def _take(header: _Header, words: list[str]) -> None:
    match words:
        case ["format", name, *_]:
            header.format = name
        case ["obj_info", "num_cols", columns]:
            header.columns = int(columns)
        case ["element", name, count] if 0 <= int(count) < 2**63:
            header.elements.append(_Element(name, int(count)))
        case ["property", "list", length_type, item_type, name]:
            element = header.elements[-1]
            fewest = 3 if element.name == "face" and name.startswith("vertex_ind") else 0
            element.has_list = True
            element.least_row_bytes += _size(length_type) + fewest * _size(item_type)
        case ["property", value_type, name] if name not in dict(header.elements[-1].values):
            header.elements[-1].values.append((name, _TYPES[value_type]))
            header.elements[-1].least_row_bytes += _size(value_type)
        case ["element" | "property", *_]:
            raise ValueError


def _size(type_name: str) -> int:
    return np.dtype(_TYPES[type_name]).itemsize

"""Turns the parts of a GenTL buffer into a picture, and into range data in millimetres."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.server.drivers.genicam.nodes import Nodes
from teachline.server.pixels import Raw, format_named, row_bytes
from teachline.server.sources.driver import unusable
from teachline.v1 import image_pb2

_RANGE_PREFIX = "Coord3D_"
_VALUE_TYPES = {"8": "u1", "16": "<u2", "32f": "<f4"}
_MILLIMETRES = {"Millimeter": 1.0, "Inch": 25.4}


class Part(NamedTuple):
    """One image in a buffer. `data` starts with it, and may go on past its end."""

    format_name: str
    width: int
    height: int
    padding_bytes: int
    data: memoryview


class Axis(NamedTuple):
    """How the values of one coordinate become millimetres, and which one means no point."""

    scale: float = 1.0
    offset: float = 0.0
    invalid: float | None = None


@dataclass(frozen=True)
class RangeScale:
    """The axes A, B and C, and what the camera's Scan3dOutputMode says of them."""

    axes: tuple[Axis, ...] = (Axis(), Axis(), Axis())
    mode: str = ""

    @classmethod
    def of(cls, nodes: Nodes) -> "RangeScale":
        """Ask a camera."""
        with nodes.selecting("ComponentSelector", "Range"):
            unit = _MILLIMETRES.get(nodes.value("Scan3dDistanceUnit") or "Millimeter")
            is_metric = unit and nodes.value("Scan3dCoordinateSystem") in (None, "Cartesian")
            mode = (nodes.value("Scan3dOutputMode") or "") if is_metric else "Uncalibrated"
            return cls(tuple(_axis(nodes, letter, unit or 1.0) for letter in "ABC"), mode)


def _axis(nodes: Nodes, letter: str, unit: float) -> Axis:
    with nodes.selecting("Scan3dCoordinateSelector", f"Coordinate{letter}"):
        scale, offset = (nodes.value(f"Scan3dCoordinate{name}") for name in ("Scale", "Offset"))
        invalid = nodes.value("Scan3dInvalidDataFlag") and nodes.value("Scan3dInvalidDataValue")
        has_invalid = invalid is not False and invalid is not None
        return Axis(unit * (scale or 1.0), unit * (offset or 0.0), invalid if has_invalid else None)


def picture_and_range(parts: Sequence[Part], scale: RangeScale) -> tuple[Raw | None, Raw | None]:
    """Return the first 2D part and the range data. Other parts, such as confidence, are left."""
    coordinates: dict[str, NDArray[Any]] = {}
    pictures = []
    for part in parts:
        if part.format_name.startswith(_RANGE_PREFIX):
            coordinates = _coordinates(part) | coordinates
        elif (pixel_format := format_named(part.format_name)) is not None:
            stride = part.padding_bytes and row_bytes(pixel_format, part.width) + part.padding_bytes
            size = stride * part.height or row_bytes(pixel_format, part.width * part.height)
            pictures.append(Raw(part.width, part.height, pixel_format, part.data[:size], stride))
    if not (pictures or coordinates):
        raise _not_read(", ".join(part.format_name for part in parts) or "data without an image")
    return pictures[0] if pictures else None, _range(coordinates, scale) if coordinates else None


def _coordinates(part: Part) -> dict[str, NDArray[Any]]:
    """Return the values of a format such as Coord3D_ABC32f_Planar, by their axes' letters."""
    name, planar, _ = part.format_name.removeprefix(_RANGE_PREFIX).partition("_Planar")
    depth = name.lstrip("ABC")
    letters = name.removesuffix(depth)
    if depth not in _VALUE_TYPES:
        raise _not_read(part.format_name)
    dtype = np.dtype(_VALUE_TYPES[depth])
    step = dtype.itemsize * (1 if planar else len(letters))
    stride = part.width * step + part.padding_bytes
    apart = stride * part.height if planar else dtype.itemsize
    return {
        letter: np.ndarray(
            (part.height, part.width), dtype, part.data, apart * index, (stride, step)
        )
        for index, letter in enumerate(letters)
    }


def _range(coordinates: dict[str, NDArray[Any]], scale: RangeScale) -> Raw:
    if "C" not in coordinates or scale.mode.startswith(("Uncalibrated", "Disparity")):
        raise unusable("The range data is not in lengths; choose a calibrated Scan3dOutputMode.")
    height, width = coordinates["C"].shape
    rows, columns = np.ogrid[:height, :width]
    # A profile's rows, and a rectified grid's columns too, stand for the coordinates left out.
    implied = {"A": columns, "B": rows} if scale.mode.startswith("Rectified") else {"B": rows}
    values = implied | coordinates
    letters = "ABC" if "A" in values else "C"
    points = np.empty((height, width, len(letters)), np.float32)
    is_missing = np.zeros(points.shape[:2], np.bool_)
    for index, letter in enumerate(letters):
        axis = scale.axes["ABC".index(letter)]
        points[..., index] = values[letter] * np.float32(axis.scale) + np.float32(axis.offset)
        if axis.invalid is not None and letter in coordinates:
            is_missing |= values[letter] == axis.invalid
    points[is_missing] = np.nan
    if letters == "C":
        return Raw.of_array(points[..., 0], image_pb2.PIXEL_FORMAT_COORD3D_C32F)
    return Raw.of_array(points, image_pb2.PIXEL_FORMAT_COORD3D_ABC32F)


def _not_read(what: str) -> Exception:
    return unusable(f"The camera sends {what}, which is not read; set another PixelFormat.")

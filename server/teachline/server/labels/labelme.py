"""LabelMe: one JSON file for each picture, which may hold the picture too."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import Base64Bytes, BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from teachline.server.errors import invalid_field
from teachline.server.labels.documents import json_file, validating
from teachline.server.labels.parcels import append_file
from teachline.server.labels.shapes import Box, Coordinate, Labels, Picture, Shape, Written, within

# Converters read every JSON file beside the pictures, so the side file lies a level above.
PICTURE_FOLDER = "images"
IGNORE_LABEL = "__ignore__"
# A multiple of four, so that the polygon touches the circle's box.
_CIRCLE_CORNERS = 128


class _Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    label: str
    points: list[tuple[Coordinate, Coordinate]]
    shape_type: str | None = None
    difficult: bool | None = None


class _File(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, str_strip_whitespace=True)

    shapes: list[_Shape]
    flags: dict[str, bool] | None = None
    image_path: str
    image_data: Base64Bytes | None = None
    image_width: Coordinate | None = None
    image_height: Coordinate | None = None


def is_labelme(document: Any) -> bool:
    """Tell LabelMe from other JSON."""
    return isinstance(document, dict) and bool(document.keys() & {"shapes", "imagePath"})


def read(document: Any, spool: Path) -> Labels:
    """Return what a file says. Its copy of the picture goes to the spool, to spare memory."""
    with validating():
        file = _File.model_validate(document)
    flags = [name for name, is_set in (file.flags or {}).items() if is_set]
    if flags and not file.shapes:
        raise invalid_field(
            f'It has the flag "{flags[0]}" but no shape, so it may be a sample or a '
            "counter-example. Draw a rectangle around the sample, or clear the flag."
        )
    picture = Picture(
        file.image_path, [], round(file.image_width or 0), round(file.image_height or 0)
    )
    for index, one in enumerate(file.shapes):
        with within(f"shapes[{index}]"):
            picture.shapes.append(_shape(one))
    if file.image_data:
        picture.embedded = append_file(spool, file.image_path, file.image_data)
    return Labels([picture])


def write(labels: Labels) -> Iterator[Written]:
    """Yield the label files."""
    for picture in labels.pictures:
        document: dict[str, object] = {
            "version": "5.0.0",
            "flags": {},
            "shapes": [_written(shape) for shape in picture.shapes],
            "imagePath": picture.path,
            "imageData": None,
            "imageHeight": picture.height,
            "imageWidth": picture.width,
        }
        yield f"{PICTURE_FOLDER}/{PurePosixPath(picture.path).stem}.json", json_file(document)


def _shape(one: _Shape) -> Shape:
    kind, points = (one.shape_type or "polygon").lower(), one.points
    ignored = one.label == IGNORE_LABEL or bool(one.difficult)
    if kind in ("rectangle", "mask") and len(points) in (2, 4):
        return Shape(one.label, Box.around(points), ignored=ignored)
    if kind == "circle" and len(points) == 2:
        (x, y), radius = points[0], math.dist(*points)
        angles = (math.tau * step / _CIRCLE_CORNERS for step in range(_CIRCLE_CORNERS))
        points = [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]
    elif kind not in ("polygon", "oriented_rectangle", "rotation") or len(points) < 3:
        raise invalid_field(
            f'"{one.label}" is a {kind} of {len(points)} points, which marks no area. '
            "Redraw it as a rectangle, a polygon or a circle, or delete it."
        )
    return Shape(one.label, Box.around(points), [points], ignored=ignored)


def _written(shape: Shape) -> dict[str, object]:
    assert shape.box is not None
    return {
        "label": shape.label,
        "points": shape.polygons[0] if shape.polygons else [shape.box[:2], shape.box[2:]],
        "group_id": None,
        "shape_type": "polygon" if shape.polygons else "rectangle",
        "flags": {},
    }

"""COCO: one JSON file with lists of images, categories and annotations."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from teachline.server.errors import invalid_field
from teachline.server.labels.documents import json_file, validating
from teachline.server.labels.shapes import (
    Box,
    Coordinate,
    Labels,
    Picture,
    Polygon,
    Shape,
    Written,
    within,
)

PICTURE_FOLDER = "images"
# A run's number takes five bits a letter, and no picture has 2**35 pixels.
_MOST_BITS = 35


class _Part(BaseModel):
    # Ids are numbers in some files and text in others.
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class _Identified(_Part):
    id: str


class _Image(_Identified):
    file_name: str
    width: Coordinate | None = None
    height: Coordinate | None = None


class _Category(_Identified):
    name: str


class _Runs(_Part):
    counts: list[int] | str


class _Annotation(_Part):
    image_id: str
    category_id: str
    bbox: Annotated[list[Coordinate], Field(max_length=4)] | None = None
    segmentation: list[list[Coordinate]] | list[Coordinate] | _Runs | None = None
    iscrowd: bool | None = None
    ignore: bool | None = None


class _File(_Part):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


Identified = TypeVar("Identified", bound=_Identified)


def is_coco(document: Any) -> bool:
    """Tell COCO, also with a list missing, from other JSON and from COCO's captions."""
    match document:
        case {"annotations": [{"caption": _}, *_]}:
            return False
    return isinstance(document, dict) and len(document.keys() & _File.model_fields.keys()) >= 2


def read(document: Any) -> Labels:
    """Return what a file says."""
    with validating():
        file = _File.model_validate(document)
    images, categories = _by_id(file.images, "images"), _by_id(file.categories, "categories")
    pictures = {
        one.file_name: Picture(one.file_name, [], round(one.width or 0), round(one.height or 0))
        for one in file.images
    }
    for index, one in enumerate(file.annotations):
        with within(f"annotations[{index}]"):
            if one.image_id not in images:
                raise invalid_field(f"No image has the id {one.image_id}.")
            if one.category_id not in categories:
                raise invalid_field(f"No category has the id {one.category_id}.")
            shape = _shape(one, categories[one.category_id].name)
        pictures[images[one.image_id].file_name].shapes.append(shape)
    return Labels(list(pictures.values()), [one.name for one in file.categories])


def write(labels: Labels) -> Iterator[Written]:
    """Yield the label file."""
    category_ids = {label: number for number, label in enumerate(labels.classes, 1)}
    images, annotations = [], list[dict[str, object]]()
    for image_id, picture in enumerate(labels.pictures, 1):
        size = {"width": picture.width, "height": picture.height}
        images.append({"id": image_id, "file_name": picture.path, **size})
        for shape in picture.shapes:
            assert shape.box is not None
            (polygon,) = shape.polygons or [shape.box.corners()]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category_ids[shape.label],
                    "bbox": [*shape.box[:2], *shape.box.size],
                    "segmentation": [[value for point in polygon for value in point]],
                    "area": _area(polygon),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": n, "name": name, "supercategory": ""} for name, n in category_ids.items()]
    lists = {"images": images, "categories": categories, "annotations": annotations}
    yield "annotations/instances.json", json_file({"info": {}, "licenses": [], **lists})


def _by_id(items: Sequence[Identified], name: str) -> dict[str, Identified]:
    found: dict[str, Identified] = {}
    for item in items:
        if found.setdefault(item.id, item) != item:
            raise invalid_field(f"Two {name} have the id {item.id}; give each its own.")
    return found


def _shape(one: _Annotation, label: str) -> Shape:
    polygons, runs = list[Polygon](), list[int]()
    if isinstance(one.segmentation, _Runs):
        counts = one.segmentation.counts
        runs = _unpacked(counts) if isinstance(counts, str) else counts
    elif one.segmentation:
        polygons = _polygons(one.segmentation)
    if one.bbox and len(one.bbox) == 4:
        box = Box.of_size(*one.bbox)
    elif polygons and not one.bbox:
        box = Box.around(*polygons)
    else:
        raise invalid_field("It needs a bbox of x, y, width and height.")
    return Shape(label, box, polygons, runs, ignored=bool(one.iscrowd or one.ignore))


def _polygons(segmentation: list[Any]) -> list[Polygon]:
    lists = segmentation if isinstance(segmentation[0], list) else [segmentation]
    if any(len(values) % 2 for values in lists):
        raise invalid_field("A polygon of its segmentation has an x without a y.")
    return [list(zip(one[::2], one[1::2], strict=True)) for one in lists if len(one) >= 6]


def _unpacked(letters: str) -> list[int]:
    """Undo the packing of runs: five bits a letter, and a sixth that says that more follow."""
    runs: list[int] = []
    value = bits = 0
    for letter in letters:
        code = ord(letter) - ord("0")
        value, bits = value | (code & 31) << bits, bits + 5
        if not 0 <= code < 64 or bits > _MOST_BITS:
            raise invalid_field("The counts of its segmentation are damaged.")
        if not code & 32:
            signed = value - (1 << bits) if code & 16 else value
            # From the fourth on, a number is the difference to the last run of its kind.
            runs.append(signed + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs


def _area(polygon: Polygon) -> float:
    sides = zip(polygon, [*polygon[1:], polygon[0]], strict=True)
    return round(abs(sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in sides)) / 2, 2)

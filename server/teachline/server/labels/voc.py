"""Pascal VOC: one XML file for each picture. Boxes count from 1, and include their last pixel."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from teachline.server.errors import invalid_field
from teachline.server.labels.documents import number
from teachline.server.labels.shapes import Box, Labels, Picture, Shape, Written, within

PICTURE_FOLDER = "JPEGImages"
_EDGES = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def is_voc(root: Element) -> bool:
    """Tell VOC from other XML."""
    return root.tag == "annotation"


def read(root: Element, file_name: str) -> Labels:
    """Return what a file says."""
    path = _text(root, "filename") or _text(root, "path") or PurePosixPath(file_name).stem
    width, height = (
        round(number(_text(root, f"size/{side}") or "0", side)) for side in ("width", "height")
    )
    shapes: list[Shape] = []
    for count, element in enumerate(root.iter("object"), 1):
        with within(f"object {count}"):
            shapes += _shapes(element)
    return Labels([Picture(path, shapes, width, height)])


def write(labels: Labels) -> Iterator[Written]:
    """Yield the label files, and the list of them that VOC's readers start from."""
    stems = [PurePosixPath(picture.path).stem for picture in labels.pictures]
    for stem, picture in zip(stems, labels.pictures, strict=True):
        root = Element("annotation")
        _fill(root, {"folder": PICTURE_FOLDER, "filename": picture.path})
        size = {"width": picture.width, "height": picture.height}
        _fill(root, {"size": {**size, "depth": 3 if picture.color else 1}, "segmented": 0})
        for shape in picture.shapes:
            assert shape.box is not None
            left, top, right, bottom = shape.box
            edges = dict(zip(_EDGES, (left + 1, top + 1, right, bottom), strict=True))
            flags = {"pose": "Unspecified", "truncated": 0, "difficult": 0}
            _fill(root, {"object": {"name": shape.label, **flags, "bndbox": edges}})
        indent(root)
        yield f"Annotations/{stem}.xml", tostring(root) + b"\n"
    yield "ImageSets/Main/train.txt", "".join(f"{stem}\n" for stem in stems).encode()


def _shapes(element: Element) -> Iterator[Shape]:
    difficult = _text(element, "difficult")
    if difficult.lower() not in _FLAGS:
        raise invalid_field(f'difficult must be 0 or 1, but is "{difficult}".')
    boxes = element.findall("bndbox")
    if not boxes:
        raise invalid_field("It has no bndbox; draw a box around it.")
    for box in boxes:
        left, top, right, bottom = (number(_text(box, edge), edge) for edge in _EDGES)
        edges = Box(left - 1, top - 1, right, bottom)
        yield Shape(_text(element, "name"), edges, ignored=_FLAGS[difficult.lower()])


def _text(parent: Element, path: str) -> str:
    return parent.findtext(path, "").strip()


def _fill(parent: Element, children: Mapping[str, object]) -> None:
    for tag, value in children.items():
        if isinstance(value, dict):
            _fill(SubElement(parent, tag), value)
        else:
            SubElement(parent, tag).text = str(value)

"""Turns shapes into whole pixels and masks, and instances into shapes."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from teachline.engines.geometry import Pose
from teachline.engines.samples import Mask
from teachline.server.errors import invalid_field
from teachline.server.labels.parcels import InstanceRecord, ModelRecord, PictureRecord
from teachline.server.labels.shapes import Box, Shape

# An outline that misses its box's edges by more pixels belongs to an earlier state of the box.
_OUTLINE_SLACK = 2
# Below this size, a turned window's outline says no more than its box.
_SMALLEST_OUTLINE = 4
_FRACTION_BITS = 4


class Block(NamedTuple):
    """Whole pixels inside a picture."""

    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and columns."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


def block_of(shape: Shape, picture: PictureRecord) -> Block:
    """Return the pixels of a shape's box, which must lie mostly inside the picture."""
    box = shape.box or Box(0, 0, picture.width, picture.height)
    edges = 'The box of "{}" from ({:g}, {:g}) to ({:g}, {:g})'.format(shape.label, *box)
    if min(box.size) < 1:
        raise invalid_field(
            f"{edges} is empty or under a pixel. Give its edges in pixels, the smaller ones first."
        )
    inside = _cut(box, picture).size
    if min(inside) <= 0 or (2 * math.prod(inside) < math.prod(box.size) and not shape.ignored):
        raise invalid_field(
            f"{edges} lies mostly outside the picture of {picture.width}x{picture.height} pixels. "
            "Was it drawn on a resized or turned copy?"
        )
    return _rounded(box, picture)


def overhangs(shape: Shape, picture: PictureRecord) -> bool:
    """Tell whether a shape's box reaches out of the picture by more than rounding."""
    return shape.box is not None and math.dist(shape.box, _cut(shape.box, picture)) >= 1


def covered(shape: Shape, block: Block, picture: PictureRecord) -> Mask:
    """Return which pixels of its block a shape covers."""
    inside = np.zeros((block.height, block.width), np.uint8)
    if shape.runs:
        if min(shape.runs) < 0 or sum(shape.runs) != picture.width * picture.height:
            raise invalid_field(f'The segmentation of "{shape.label}" is not the picture\'s size.')
        by_columns = np.repeat(np.arange(len(shape.runs)) % 2 == 1, shape.runs)
        inside[:] = by_columns.reshape(picture.width, picture.height).T[block.slices]
    elif _has_outline(shape):
        for polygon in shape.polygons:
            points = (np.array(polygon) - (block.x + 0.5, block.y + 0.5)) * 2**_FRACTION_BITS
            cv2.fillPoly(inside, [np.rint(points).astype(np.int32)], 1, shift=_FRACTION_BITS)
    return inside > 0 if inside.any() else np.ones(inside.shape, np.bool_)


def exported(instance: InstanceRecord, model: ModelRecord, picture: PictureRecord) -> Shape:
    """Return the shape that stands for an instance: whole pixels and, if turned, its corners."""
    pose = Pose(*instance.pose)
    corners = [(round(x + 0.5, 2), round(y + 0.5, 2)) for x, y in model.window.corners(pose)]
    is_large = min(model.width, model.height) * pose.scale >= _SMALLEST_OUTLINE
    box = Box.of_size(*_rounded(Box.around(corners), picture))
    polygons = [corners] if pose.angle_deg % 90 and is_large else []
    return Shape(model.label, box, polygons, values=instance.values)


def same_outline(shape: Shape, original: Shape) -> bool:
    """Tell whether an exported shape's outline is unchanged. Many tools drop or round outlines."""
    if not (shape.runs or _has_outline(shape)):
        return True
    if [len(one) for one in shape.polygons] != [4] or not original.polygons:
        return False
    return bool(np.abs(np.array(shape.polygons) - np.array(original.polygons)).max() < 1)


def _has_outline(shape: Shape) -> bool:
    if not (shape.polygons and shape.box):
        return False
    bounds = Box.around(*shape.polygons)
    is_box = len(shape.polygons) == 1 and set(shape.polygons[0]) == set(bounds.corners())
    return not is_box and bool(np.abs(np.subtract(bounds, shape.box)).max() <= _OUTLINE_SLACK)


def _cut(box: Box, picture: PictureRecord) -> Box:
    right, bottom = min(box.right, picture.width), min(box.bottom, picture.height)
    return Box(max(box.left, 0), max(box.top, 0), right, bottom)


def _rounded(box: Box, picture: PictureRecord) -> Block:
    """Round the size and not the far edges, so that equal boxes stay equal wherever they lie."""
    cut = _cut(box, picture)
    width, height = (max(1, round(side)) for side in cut.size)
    x, y = min(round(cut.left), picture.width - width), min(round(cut.top), picture.height - height)
    return Block(x, y, width, height)

"""Asks, all around a part's outline, whether the scene ends there too."""

import math

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.features import DIRECTIONS, direction_of
from teachline.engines.cad.outlooks import (
    NORMAL,
    OUTWARD,
    POINT,
    dot,
    vector_of,
)
from teachline.engines.cad.scene import (
    OUTSIDE,
    Scene,
    is_near_ground,
    pixel_of,
)
from teachline.engines.kernels import inner_kernel
from teachline.engines.space.camera import Floats, Vector, pixel_size
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import transformed, turned

# For each direction, how much of the outline faces it, is seen, and is denied.
Sides = NDArray[np.float64]
SIDES_SHAPE = (DIRECTIONS, 3)
_ALL, _SEEN, _DENIED = range(3)
# What lies outside the picture is missed less than what is hidden.
OUTSIDE_WEIGHT = 0.4


@inner_kernel
def rate_outline(
    scene: Scene, outline: Floats, pose: Transform, limit: float, ray: Vector, sides: Sides
) -> tuple[float, float, float, float]:
    """Return the shares that are seen and denied, in all and on the worst side."""
    for side in range(DIRECTIONS):
        sides[side, _ALL] = sides[side, _SEEN] = sides[side, _DENIED] = 0
    pixel_mm = pixel_size(scene.camera, pose[2, 3])
    for index in range(len(outline)):
        point = transformed(pose, *vector_of(outline, index, POINT))
        normal = turned(pose, *vector_of(outline, index, NORMAL))
        outward = turned(pose, *vector_of(outline, index, OUTWARD))
        slope = dot(normal, outward) / max(-dot(normal, ray), 0.3)
        answer = _ends_at(scene, point, outward, slope, limit, pixel_mm)
        is_inside = pixel_of(scene, point) != OUTSIDE
        direction = direction_of(outward[0], outward[1])
        for side in (int(direction), int(direction) + 1):
            weight = (1 - abs(direction - side)) * (1.0 if is_inside else OUTSIDE_WEIGHT)
            sides[side % DIRECTIONS, _ALL] += weight
            sides[side % DIRECTIONS, _SEEN] += weight * max(answer, 0.0)
            sides[side % DIRECTIONS, _DENIED] += weight * max(-answer, 0.0)
    return _sum_up(sides)


@inner_kernel
def _ends_at(
    scene: Scene, point: Vector, outward: Vector, slope: float, limit: float, pixel_mm: float
) -> float:
    """Return 1 if the scene has an outline at a point, -1 if not, and 0 if there is no telling."""
    inwards, outwards = max(0.8 * pixel_mm, 0.6 * limit), max(1.8 * pixel_mm, limit)
    span = inwards + outwards
    inner = pixel_of(scene, _stepped(point, outward, -inwards))
    outer = pixel_of(scene, _stepped(point, outward, outwards))
    farther = pixel_of(scene, _stepped(point, outward, outwards + span))
    # Many sensors lose the pixels along an outline.
    if inner != OUTSIDE and math.isnan(scene.points[inner, 2]):
        inwards += 1.5 * pixel_mm
        inner = pixel_of(scene, _stepped(point, outward, -inwards))
    if min(inner, outer, farther) == OUTSIDE:
        return 0.0
    inner_z, outer_z = scene.points[inner, 2], scene.points[outer, 2]
    off = inner_z - point[2]
    if off > 1.5 * limit + max(-slope, 0.0) * inwards:
        return -1.0
    if not off > -1.5 * limit - max(slope, 0.0) * inwards or scene.is_ground[inner]:
        return 0.0
    if math.isnan(outer_z):
        return 0.3 if scene.points[farther, 2] < inner_z + limit else 0.8
    # What lies outside may slope, and would then reach the inside by itself.
    onward = scene.points[farther, 2] - outer_z
    standing = outer_z - inner_z - (0.0 if math.isnan(onward) else min(max(onward, -span), span))
    if abs(outer_z - inner_z) > limit + span / 2:
        # However steep, it may be only the same face going on.
        slack = 0.5 * limit + (0.5 * pixel_mm + 0.3 * abs(onward))
        is_like_inside = slope * span / (outer_z - inner_z) > 0.3
        if (
            is_like_inside
            and abs(outer_z - inner_z - onward) < slack
            and not scene.is_ground[outer]
        ):
            return -1.0
        if outer_z < inner_z:
            return 0.0
    if standing > (0.5 if scene.is_ground[outer] else 0.9) * limit:
        return 1.0
    # Parts that lie side by side may show only a groove between them.
    for step in (0.4, 0.7, 1.4):
        between = pixel_of(scene, _stepped(point, outward, step * outwards))
        if between != OUTSIDE and scene.points[between, 2] > max(inner_z, outer_z) + 1.2 * limit:
            return 1.0
    # Round ones meet in a valley.
    within = pixel_of(scene, _stepped(point, outward, -inwards - outwards))
    falls = slope > 0.7 and within != OUTSIDE and inner_z - scene.points[within, 2] > 0.4 * limit
    if falls and outer_z < inner_z + 0.2 * limit and onward < 0.5 * limit:
        return 0.3
    return 0.0 if is_near_ground(scene, outer) else -1.0


@inner_kernel
def _sum_up(sides: Sides) -> tuple[float, float, float, float]:
    total = seen = denied = 0.0
    for side in range(DIRECTIONS):
        total += sides[side, _ALL]
        seen, denied = seen + sides[side, _SEEN], denied + sides[side, _DENIED]
    total = max(total, 1.0)
    # A side with hardly any points is taken to be like the rest.
    usual = 0.5 + 0.005 * total
    side_seen, side_denied = 1.0, 0.0
    for side in range(DIRECTIONS):
        opposite = (side + DIRECTIONS // 2) % DIRECTIONS
        both = sides[side, _SEEN] + sides[opposite, _SEEN] + usual * seen / total
        side_seen = min(side_seen, both / (sides[side, _ALL] + sides[opposite, _ALL] + usual))
        side_denied = max(side_denied, sides[side, _DENIED] / (sides[side, _ALL] + usual))
    return seen / total, denied / total, side_seen, side_denied


@inner_kernel
def _stepped(point: Vector, direction: Vector, distance: float) -> Vector:
    x, y, z = direction
    return point[0] + distance * x, point[1] + distance * y, point[2] + distance * z

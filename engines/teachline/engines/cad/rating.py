"""Compares what a part would show at a pose with what the scene shows there."""

import math
from typing import NamedTuple

from teachline.engines.cad.outlooks import (
    NORMAL,
    OUTWARD,
    POINT,
    Outlook,
    dot,
    ray_through,
    vector_of,
)
from teachline.engines.cad.scene import OUTSIDE, Scene, Tolerance, pixel_of, tolerance_at
from teachline.engines.kernels import inner_kernel
from teachline.engines.space.camera import Floats, Vector, pixel_size
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import row_of, transformed, turned

# A surface that is steeper than this is compared as if it were not.
_LEAST_FACING = 0.35


class Rating(NamedTuple):
    """The first three are shares of the surface; the rest of it has no reading."""

    coverage: float
    occlusion: float
    inconsistency: float
    # The mean square of the covering points' distances, in squared tolerances.
    misfit: float
    # The shares of the outline at which the scene ends too, and at which it does not.
    outline_seen: float
    outline_denied: float


@inner_kernel
def merit(rating: Rating) -> float:
    """Rank rough poses."""
    surface = rating.coverage * (1 - 0.6 * rating.misfit) - 0.7 * rating.inconsistency
    return surface + 0.6 * (rating.outline_seen - 0.5 * rating.outline_denied)


@inner_kernel
def score_of(rating: Rating) -> float:
    """Return how sure it is that the part is there, from 0 to 1."""
    surface = rating.coverage / (rating.coverage + 2 * rating.inconsistency + 1e-9)
    outline = rating.outline_seen / (rating.outline_seen + rating.outline_denied + 1e-9)
    evidence = min(rating.coverage, 1.5 * rating.outline_seen) ** 0.3
    return surface * outline * evidence * (1 - 0.5 * rating.misfit)


@inner_kernel
def rate(scene: Scene, outlook: Outlook, pose: Transform, tolerance: Tolerance) -> Rating:
    """Compare each point of an outlook, moved by a pose, with the scene's point on its ray."""
    if not len(outlook.surface):
        return Rating(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    middle = transformed(pose, *vector_of(outlook.surface, 0, POINT))
    ray = ray_through(scene.camera, middle)
    limit = max(tolerance_at(tolerance, scene.camera, middle[2]), 1e-9)
    covered = hidden = passed = 0
    misfit = 0.0
    for index in range(len(outlook.surface)):
        point = transformed(pose, *vector_of(outlook.surface, index, POINT))
        pixel = pixel_of(scene, point)
        if pixel == OUTSIDE:
            continue
        normal = turned(pose, *vector_of(outlook.surface, index, NORMAL))
        beyond = depth_beyond(row_of(scene.points, pixel), point, normal, ray) / limit
        on_it = (abs(beyond) <= 1) & ~scene.is_ground[pixel]
        covered += on_it
        misfit += beyond * beyond if on_it else 0.0
        hidden += beyond < -1
        passed += beyond > 1
    seen, denied = _rate_outline(scene, outlook.outline, pose, limit, middle[2], ray)
    count = len(outlook.surface)
    return Rating(
        covered / count, hidden / count, passed / count, misfit / max(covered, 1), seen, denied
    )


@inner_kernel
def depth_beyond(reading: Vector, point: Vector, normal: Vector, ray: Vector) -> float:
    """Return how far a reading lies behind the surface at a point; NaN if there is none."""
    offset = (reading[0] - point[0], reading[1] - point[1], reading[2] - point[2])
    if -dot(normal, ray) > _LEAST_FACING:
        return -dot(offset, normal)
    return dot(offset, ray) * _LEAST_FACING


@inner_kernel
def _rate_outline(
    scene: Scene, outline: Floats, pose: Transform, limit: float, z: float, ray: Vector
) -> tuple[float, float]:
    """Look a little inside and a little outside of each point for a drop between the two."""
    pixel_mm = pixel_size(scene.camera, z)
    inwards, outwards = max(pixel_mm, 0.7 * limit), max(2 * pixel_mm, 1.2 * limit)
    seen = denied = 0.0
    for index in range(len(outline)):
        point = transformed(pose, *vector_of(outline, index, POINT))
        outward = turned(pose, *vector_of(outline, index, OUTWARD))
        inner = pixel_of(scene, _stepped(point, outward, -inwards))
        outer = pixel_of(scene, _stepped(point, outward, outwards))
        if inner == OUTSIDE or outer == OUTSIDE:
            continue
        normal = turned(pose, *vector_of(outline, index, NORMAL))
        slope = dot(normal, outward) / max(-dot(normal, ray), 0.3)
        inner_z, outer_z = scene.points[inner, 2], scene.points[outer, 2]
        off = inner_z - point[2]
        if math.isnan(off) or off < -1.5 * limit - max(slope, 0.0) * inwards:
            continue
        drop = outer_z - inner_z - min(max(slope, -1.0), 0.7) * (inwards + outwards)
        if off > 1.5 * limit + max(-slope, 0.0) * inwards:
            denied += 1
        elif scene.is_ground[inner]:
            continue
        elif scene.is_ground[outer] or drop > 0.7 * limit:
            seen += 1
        elif math.isnan(drop):
            seen += 0.7
        elif drop > -2 * limit - (inwards + outwards):
            denied += 1
    return seen / max(len(outline), 1), denied / max(len(outline), 1)


@inner_kernel
def _stepped(point: Vector, direction: Vector, distance: float) -> Vector:
    x, y, z = direction
    return point[0] + distance * x, point[1] + distance * y, point[2] + distance * z

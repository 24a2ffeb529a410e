"""Compares what a part would show at a pose with what the scene shows there."""

from typing import NamedTuple

from teachline.engines.cad.outlines import Sides, rate_outline
from teachline.engines.cad.outlooks import (
    NORMAL,
    POINT,
    Outlook,
    dot,
    ray_through,
    vector_of,
)
from teachline.engines.cad.scene import (
    OUTSIDE,
    Scene,
    Tolerance,
    depth_under_ground,
    nearest_around,
    pixel_of,
    tolerance_at,
)
from teachline.engines.kernels import inner_kernel
from teachline.engines.space.camera import Floats, Vector
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import row_of, transformed, turned

# A surface that is steeper than this is compared as if it were not.
_LEAST_FACING = 0.35
_FEW_POINTS = 100


class Rating(NamedTuple):
    """The first six are shares of the surface. What they leave has no reading."""

    coverage: float
    occlusion: float
    inconsistency: float
    outside: float
    # The inconsistency that no slip by a pixel explains.
    gaping: float
    # The occlusion by points so near that they would run through the part.
    buried: float
    # The mean square of the covering points' distances, in squared tolerances.
    misfit: float
    # The shares of the outline at which the scene ends too, and at which it does not.
    outline_seen: float
    outline_denied: float
    # The same for the worst side: the ends of a rod are short, but they alone tell its length.
    side_seen: float
    side_denied: float
    # How far the part reaches into the ground, in mm.
    sunk_mm: float


@inner_kernel
def rate(
    scene: Scene,
    outlook: Outlook,
    tips: Floats,
    pose: Transform,
    tolerance: Tolerance,
    sides: Sides,
) -> Rating:
    """Compare each point of a part's outlook with the scene's point on the same ray."""
    middle = (pose[0, 3], pose[1, 3], pose[2, 3])
    ray = ray_through(scene.camera, middle)
    limit = tolerance_at(tolerance, scene.camera, middle[2])
    covered = hidden = passed = outside = gaping = buried = 0
    misfit = 0.0
    for index in range(len(outlook.surface)):
        point = transformed(pose, *vector_of(outlook.surface, index, POINT))
        pixel = pixel_of(scene, point)
        if pixel == OUTSIDE:
            outside += 1
            continue
        normal = turned(pose, *vector_of(outlook.surface, index, NORMAL))
        beyond = depth_beyond(row_of(scene.points, pixel), point, normal, ray) / limit
        on_it = (abs(beyond) <= 1) & ~scene.is_ground[pixel]
        covered += on_it
        misfit += beyond * beyond if on_it else 0.0
        hidden += beyond < -1
        buried += (beyond < -1) & (beyond > -2.5)
        passed += beyond > 1
        # The first rounds of fits are too rough for this to tell anything.
        if len(outlook.surface) > _FEW_POINTS and beyond > 1:
            gaping += nearest_around(scene, pixel) > point[2] + 1.5 * limit
    sunk = 0.0
    for index in range(len(tips)):
        tip = transformed(pose, *row_of(tips, index))
        sunk = max(sunk, depth_under_ground(scene, tip) - 2 * limit)
    share = 1 / max(len(outlook.surface), 1)
    seen, denied, side_seen, side_denied = rate_outline(
        scene, outlook.outline, pose, limit, ray, sides
    )
    return Rating(
        covered * share,
        hidden * share,
        passed * share,
        outside * share,
        gaping * share,
        buried * share,
        misfit / max(covered, 1),
        seen,
        denied,
        side_seen,
        side_denied,
        sunk,
    )


@inner_kernel
def depth_beyond(reading: Vector, point: Vector, normal: Vector, ray: Vector) -> float:
    """Return how far a reading lies behind the surface at a point; NaN if there is none."""
    offset = (reading[0] - point[0], reading[1] - point[1], reading[2] - point[2])
    if -dot(normal, ray) > _LEAST_FACING:
        return -dot(offset, normal)
    return dot(offset, ray) * _LEAST_FACING

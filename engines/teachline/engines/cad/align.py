"""The first fits: quick ICP of many rough poses, with a few points of a taught outlook."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad import equations
from teachline.engines.cad.equations import Equations, add, clear, take_step
from teachline.engines.cad.ground import Flags
from teachline.engines.cad.outlooks import (
    NORMAL,
    POINT,
    Outlook,
    Outlooks,
    dot,
    nearest_outlook,
    vector_of,
)
from teachline.engines.cad.rating import Rating, merit, rate, score_of
from teachline.engines.cad.scene import (
    LEVELS,
    OUTSIDE,
    Scene,
    Tolerance,
    nearest_point,
    pixel_of,
    tolerance_at,
)
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Floats, pixel_size
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import row_of, transformed, turned

_DAMPING = 0.01


class Round(NamedTuple):
    """How hard one round of fits tries."""

    # For each step, how far a point's partner may lie, in mm.
    reaches: Floats
    fit_points: int
    rated_points: int
    tolerance: Tolerance


@kernel
def align(
    poses: NDArray[np.float64], scene: Scene, outlooks: Outlooks, radius: float, effort: Round
) -> tuple[Floats, Floats]:
    """Move each pose onto the scene. Return the merits and the scores."""
    merits, scores = np.empty(len(poses), np.float32), np.empty(len(poses), np.float32)
    system = np.empty(equations.SHAPE)
    for index in range(len(poses)):
        rating = _align_one(poses[index], scene, outlooks, radius, effort, system)
        merits[index], scores[index] = merit(rating), score_of(rating)
    return merits, scores


@kernel
def share_claimed(
    pose: Transform, scene: Scene, outlooks: Outlooks, claimed: Flags, limit: float
) -> float:
    """Return how many of the points that lie on a part are claimed already."""
    surface = outlooks.surfaces[nearest_outlook(outlooks, pose, scene.camera), :128]
    near = taken = 0
    for index in range(len(surface)):
        point = transformed(pose, *vector_of(surface, index, POINT))
        pixel = pixel_of(scene, point)
        if pixel != OUTSIDE and abs(scene.points[pixel, 2] - point[2]) < 2 * limit:
            near, taken = near + 1, taken + claimed[pixel]
    return taken / max(near, 1)


@inner_kernel
def _align_one(
    pose: Transform,
    scene: Scene,
    outlooks: Outlooks,
    radius: float,
    effort: Round,
    system: Equations,
) -> Rating:
    seen = nearest_outlook(outlooks, pose, scene.camera)
    least_reach = tolerance_at(effort.tolerance, scene.camera, pose[2, 3])
    for reach in effort.reaches:
        surface = outlooks.surfaces[seen, : effort.fit_points]
        _pair_up(pose, scene, surface, max(reach, least_reach), system)
        take_step(system, _DAMPING, radius, pose)
    seen = nearest_outlook(outlooks, pose, scene.camera)
    outlook = Outlook(
        outlooks.surfaces[seen, : effort.rated_points],
        outlooks.outlines[seen, : effort.rated_points // 2],
    )
    return rate(scene, outlook, pose, effort.tolerance)


@inner_kernel
def _pair_up(
    pose: Transform, scene: Scene, surface: Floats, reach: float, system: Equations
) -> None:
    """Draw each point towards the nearest one that is not ground."""
    pixel_mm = pixel_size(scene.camera, pose[2, 3])
    level = 0
    while level < LEVELS - 1 and pixel_mm * (2 << level) < reach:
        level += 1
    cell_mm = pixel_mm * (1 << level)
    clear(system)
    for index in range(len(surface)):
        arm = turned(pose, *vector_of(surface, index, POINT))
        point = (arm[0] + pose[0, 3], arm[1] + pose[1, 3], arm[2] + pose[2, 3])
        entry, square = nearest_point(scene, level, point)
        if square > 4 * reach * reach:
            continue
        partner = row_of(scene.pyramid, entry)
        offset = (partner[0] - point[0], partner[1] - point[1], partner[2] - point[2])
        weight = (1 - square / (4 * reach * reach)) ** 2
        normal = turned(pose, *vector_of(surface, index, NORMAL))
        gap = dot(offset, normal)
        add(system, arm, normal, gap, weight)
        # A point that overhangs an outline is drawn in sideways.
        sideways = math.sqrt(max(square - gap * gap, 0.0))
        if sideways > 0.8 * cell_mm:
            x, y, z = (
                (offset[0] - gap * normal[0]),
                (offset[1] - gap * normal[1]),
                (offset[2] - gap * normal[2]),
            )
            along = (x / sideways, y / sideways, z / sideways)
            add(system, arm, along, sideways - 0.4 * cell_mm, weight)

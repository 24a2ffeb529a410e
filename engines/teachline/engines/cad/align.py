"""The first fits: quick ICP of many rough poses, with a few points of a taught outlook."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.equations import Demands, demand, room_for, take_step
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
from teachline.engines.cad.polish import Solid
from teachline.engines.cad.pyramid import LEVELS, nearest_pixel
from teachline.engines.cad.rating import SIDES_SHAPE, Sides, rate
from teachline.engines.cad.scene import (
    OUTSIDE,
    Scene,
    Tolerance,
    pixel_of,
    tolerance_at,
)
from teachline.engines.cad.scoring import Showing, score_and_merit
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Floats, pixel_size, project
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import row_of, transformed, turned

_DAMPING = 0.01


class Round(NamedTuple):
    """How hard one round of fits tries."""

    # For each step, how far a point's partner may lie, in mm.
    reaches: Floats
    fit_points: int
    rated_points: int
    # What is borne in this round, and what will be in the end.
    tolerance: Tolerance
    exact: Tolerance


@kernel
def align(
    poses: NDArray[np.float64], scene: Scene, outlooks: Outlooks, solid: Solid, effort: Round
) -> tuple[Floats, Floats]:
    """Move each pose onto the scene. Return the merits and the scores."""
    merits, scores = np.empty(len(poses), np.float32), np.empty(len(poses), np.float32)
    demands, sides = room_for(effort.fit_points), np.empty(SIDES_SHAPE)
    for index in range(len(poses)):
        _fit(poses[index], scene, outlooks, solid.diameter / 4, effort, demands)
        scores[index], merits[index] = _judge(poses[index], scene, outlooks, solid, effort, sides)
    return merits, scores


@kernel
def claimed_shares(
    poses: NDArray[np.float64], scene: Scene, outlooks: Outlooks, claimed: Flags, point_count: int
) -> Floats:
    """Return for each pose how many of the readings near it other parts have claimed."""
    shares = np.empty(len(poses), np.float32)
    for number, pose in enumerate(poses):
        seen = nearest_outlook(outlooks, pose, scene.camera)
        surface, slack = outlooks.surfaces[seen, :point_count], math.sqrt(outlooks.areas[seen]) / 15
        near = taken = 0
        for index in range(len(surface)):
            point = transformed(pose, *vector_of(surface, index, POINT))
            pixel = pixel_of(scene, point)
            if pixel != OUTSIDE and abs(scene.points[pixel, 2] - point[2]) < slack:
                near, taken = near + 1, taken + claimed[pixel]
        shares[number] = taken / max(near, 1)
    return shares


@inner_kernel
def _fit(
    pose: Transform,
    scene: Scene,
    outlooks: Outlooks,
    radius: float,
    effort: Round,
    demands: Demands,
) -> None:
    surface = outlooks.surfaces[nearest_outlook(outlooks, pose, scene.camera), : effort.fit_points]
    least_reach = tolerance_at(effort.tolerance, scene.camera, pose[2, 3])
    for reach in effort.reaches:
        _pair_up(pose, scene, surface, max(reach, least_reach), demands)
        take_step(demands, len(surface), _DAMPING, radius, pose)


@inner_kernel
def _judge(
    pose: Transform, scene: Scene, outlooks: Outlooks, solid: Solid, effort: Round, sides: Sides
) -> tuple[float, float]:
    seen = nearest_outlook(outlooks, pose, scene.camera)
    outlook = Outlook(
        outlooks.surfaces[seen, : effort.rated_points],
        outlooks.outlines[seen, : effort.rated_points // 2],
    )
    rating = rate(scene, outlook, solid.tips, pose, effort.tolerance, sides)
    area, z = np.float64(outlooks.areas[seen]), pose[2, 3]
    pixels, limit = (
        area / pixel_size(scene.camera, z) ** 2,
        tolerance_at(effort.exact, scene.camera, z),
    )
    return score_and_merit(
        rating, Showing(solid.diameter, pixels, area / solid.largest_area, limit), scene
    )


@inner_kernel
def _pair_up(
    pose: Transform, scene: Scene, surface: Floats, reach: float, demands: Demands
) -> None:
    """Draw each point towards the nearest one that is not ground."""
    pixel_mm = pixel_size(scene.camera, pose[2, 3])
    level = 0
    while level < LEVELS - 1 and pixel_mm * (2 << level) < reach:
        level += 1
    cell_mm = pixel_mm * (1 << level)
    # Two short loops overlap their waits for memory better than one long one.
    for index in range(len(surface)):
        point = transformed(pose, *vector_of(surface, index, POINT))
        column, row = project(scene.camera, *point)
        pixel = OUTSIDE
        if -0.5 < column < scene.columns - 0.5 and -0.5 < row < scene.rows - 0.5:
            pixel = nearest_pixel(scene.pyramid, level, column, row, point[2], cell_mm)
        x, y, z = row_of(scene.points, max(pixel, 0))
        demands.terms[0, index] = x - point[0] if pixel >= 0 else 2 * reach
        demands.terms[1, index] = y - point[1] if pixel >= 0 else 0.0
        demands.terms[2, index] = z - point[2] if pixel >= 0 else 0.0
    for index in range(len(surface)):
        x, y, z = demands.terms[0, index], demands.terms[1, index], demands.terms[2, index]
        square = x * x + y * y + z * z
        trust = 1 - square / (4 * reach * reach)
        arm = turned(pose, *vector_of(surface, index, POINT))
        direction = turned(pose, *vector_of(surface, index, NORMAL))
        gap = dot((x, y, z), direction)
        # A point that overhangs an outline is drawn straight to its partner.
        if square - gap * gap > (0.9 * cell_mm) ** 2:
            length = math.sqrt(square)
            direction, gap = (x / length, y / length, z / length), length - 0.4 * cell_mm
        demand(demands, index, arm, direction, gap, max(trust, 0.0))

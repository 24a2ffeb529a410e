"""The first fits: quick ICP of many rough poses, with a few points of a taught outlook."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.equations import Demands, demand, room_for, take_step
from teachline.engines.cad.ground import Flags
from teachline.engines.cad.outlines import SIDES_SHAPE, Sides
from teachline.engines.cad.outlooks import (
    NORMAL,
    OUTWARD,
    POINT,
    Outlook,
    Outlooks,
    dot,
    nearest_outlook,
    vector_of,
)
from teachline.engines.cad.polish import Solid
from teachline.engines.cad.pyramid import LEVELS, Pyramid, nearest_pixel
from teachline.engines.cad.rating import rate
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
_OUTLINE_TRUST = 0.6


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
    demands, sides = room_for(2 * effort.fit_points), np.empty(SIDES_SHAPE)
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
    seen = nearest_outlook(outlooks, pose, scene.camera)
    surface = outlooks.surfaces[seen, : effort.fit_points]
    outline = outlooks.outlines[seen, : effort.fit_points // 2]
    least_reach = tolerance_at(effort.tolerance, scene.camera, pose[2, 3])
    for asked in effort.reaches:
        reach = max(asked, least_reach)
        cell_mm = _find_partners(pose, scene, scene.things, surface, reach, demands.terms)
        _draw_surface(pose, surface, reach, cell_mm, demands)
        _find_partners(pose, scene, scene.brinks, outline, reach, demands.terms[:, len(surface) :])
        _draw_outline(pose, outline, reach, len(surface), demands)
        take_step(demands, len(surface) + len(outline), _DAMPING, radius, pose)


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
        rating, Showing(solid.diameter, pixels, area / solid.largest_area, limit, 0.0), scene
    )


@inner_kernel
def _find_partners(
    pose: Transform, scene: Scene, pyramid: Pyramid, table: Floats, reach: float, offsets: Floats
) -> float:
    """Write the way from each point to its partner into three rows. Return the cells' size.

    A loop of its own overlaps its waits for memory better.
    """
    level, cell_mm = 0, pixel_size(scene.camera, pose[2, 3])
    while level < LEVELS - 1 and 2 * cell_mm < reach:
        level, cell_mm = level + 1, 2 * cell_mm
    for index in range(len(table)):
        point = transformed(pose, *vector_of(table, index, POINT))
        column, row = project(scene.camera, *point)
        pixel = OUTSIDE
        if -0.5 < column < scene.columns - 0.5 and -0.5 < row < scene.rows - 0.5:
            pixel = nearest_pixel(pyramid, level, column, row, point[2], cell_mm)
        x, y, z = row_of(scene.points, max(pixel, 0))
        offsets[0, index] = x - point[0] if pixel >= 0 else 2 * reach
        offsets[1, index] = y - point[1] if pixel >= 0 else 0.0
        offsets[2, index] = z - point[2] if pixel >= 0 else 0.0
    return cell_mm


@inner_kernel
def _draw_surface(
    pose: Transform, surface: Floats, reach: float, cell_mm: float, demands: Demands
) -> None:
    for index in range(len(surface)):
        x, y, z = demands.terms[0, index], demands.terms[1, index], demands.terms[2, index]
        square = x * x + y * y + z * z
        arm = turned(pose, *vector_of(surface, index, POINT))
        direction = turned(pose, *vector_of(surface, index, NORMAL))
        gap = dot((x, y, z), direction)
        # A point that overhangs an outline is drawn straight to its partner.
        if square - gap * gap > (0.9 * cell_mm) ** 2:
            length = math.sqrt(square)
            direction, gap = (x / length, y / length, z / length), length - 0.4 * cell_mm
        demand(demands, index, arm, direction, gap, max(1 - square / (4 * reach * reach), 0.0))


@inner_kernel
def _draw_outline(
    pose: Transform, outline: Floats, reach: float, first: int, demands: Demands
) -> None:
    for index in range(len(outline)):
        at = first + index
        offset = (demands.terms[0, at], demands.terms[1, at], demands.terms[2, at])
        trust = _OUTLINE_TRUST * max(1 - dot(offset, offset) / (4 * reach * reach), 0.0)
        arm = turned(pose, *vector_of(outline, index, POINT))
        outward = turned(pose, *vector_of(outline, index, OUTWARD))
        demand(demands, at, arm, outward, dot(offset, outward), trust)

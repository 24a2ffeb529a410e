"""The last fit and the verdict: both render the mesh at its pose, pixel for pixel."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.equations import Demands, demand, room_for, take_step
from teachline.engines.cad.outlines import SIDES_SHAPE
from teachline.engines.cad.outlooks import (
    NORMAL,
    OUTWARD,
    POINT,
    Outlook,
    dot,
    outlook_of,
    ray_through,
    vector_of,
)
from teachline.engines.cad.rating import Rating, depth_beyond, rate
from teachline.engines.cad.scene import OUTSIDE, Scene, Tolerance, pixel_of, tolerance_at
from teachline.engines.cad.scoring import Showing, score_and_merit
from teachline.engines.cad.seams import count_merged
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Camera, Floats, Vector, pixel_size, project
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import Indexes, blank, draw_mesh, row_of, transformed, turned

_DAMPING = 1e-5
# An outline is looked for this many pixels to either side.
_OUTLINE_REACH_PX = 3
# Where a sharp outline lies within its pixel is uncertain by this many pixels.
_OUTLINE_ERROR_PX = 0.4
_WIDEST_PX = 1500


class Solid(NamedTuple):
    """A mesh whose centroid is its origin."""

    vertices: Floats
    triangles: Indexes
    normals: Floats
    # The corners of the box around it.
    corners: Floats
    # A few points that span it.
    tips: Floats
    diameter: float
    # The most that it shows from any side, in mm2.
    largest_area: float


class Verdict(NamedTuple):
    """A rating, with the pixels that cover the part."""

    rating: Rating
    merit: float
    score: float
    pixels: NDArray[np.int64]
    tolerance_mm: float


@kernel
def polish(
    pose: Transform, scene: Scene, solid: Solid, tolerance: Tolerance, steps: int, shrink: int
) -> None:
    """Move a pose until the rendered surface and its outlines lie on the scene's."""
    pixel_mm = pixel_size(scene.camera, pose[2, 3])
    limit = max(tolerance_at(tolerance, scene.camera, pose[2, 3]), 1e-3 * pixel_mm)
    spread = limit / 2
    for _ in range(steps):
        outlook = _outlook_at(pose, scene, solid, shrink)
        demands = room_for(len(outlook.surface) + len(outlook.outline))
        pivot = (pose[0, 3], pose[1, 3], pose[2, 3])
        count, residual = _add_surface(demands, scene, outlook.surface, pivot, spread)
        outline_error = _OUTLINE_ERROR_PX * scene.blur_px * pixel_mm
        trust = min(max(residual / outline_error, 0.15), 1.0) / math.sqrt(shrink)
        count = _add_outline(demands, count, scene, outlook.outline, pivot, limit, trust)
        gain = take_step(demands, count, _DAMPING, solid.diameter / 4, pose)
        spread = min(max(residual, limit / 20), limit / 2)
        # A step that noise alone explains is the last. Real noise is shared by many neighbours.
        if gain <= (0.5 + count * scene.noise_px**2 / 20) * max(residual, 0.02 * pixel_mm) ** 2:
            break


@kernel
def verify(pose: Transform, scene: Scene, solid: Solid, tolerance: Tolerance) -> Verdict:
    """Compare every pixel of a part with the scene."""
    outlook = _outlook_at(pose, scene, solid, 1)
    limit = tolerance_at(tolerance, scene.camera, pose[2, 3])
    ray = ray_through(scene.camera, (pose[0, 3], pose[1, 3], pose[2, 3]))
    covered, hidden = [], []
    for index in range(len(outlook.surface)):
        point = vector_of(outlook.surface, index, POINT)
        pixel = pixel_of(scene, point)
        if pixel != OUTSIDE and not scene.is_ground[pixel]:
            normal = vector_of(outlook.surface, index, NORMAL)
            beyond = depth_beyond(row_of(scene.points, pixel), point, normal, ray)
            if abs(beyond) <= limit:
                covered.append(pixel)
            elif beyond < 0:
                hidden.append(pixel)
    pixels = np.array(covered, np.int64)
    merged = count_merged(scene, pixels, np.array(hidden, np.int64), limit) / max(
        len(outlook.surface), 1
    )
    # The outlook is turned already, and only needs its shift taken out.
    shift = np.eye(4)
    shift[:3, 3] = pose[:3, 3]
    tips = np.empty_like(solid.tips)
    for axis in range(3):
        outlook.surface[:, axis] -= pose[axis, 3]
        outlook.outline[:, axis] -= pose[axis, 3]
        for index in range(len(tips)):
            tips[index, axis] = turned(pose, *row_of(solid.tips, index))[axis]
    rating = rate(scene, outlook, tips, shift, tolerance, np.empty(SIDES_SHAPE))
    share = len(outlook.surface) * pixel_size(scene.camera, pose[2, 3]) ** 2 / solid.largest_area
    showing = Showing(solid.diameter, float(len(outlook.surface)), share, limit, merged)
    score, merit = score_and_merit(rating, showing, scene)
    return Verdict(rating, merit, score, pixels, limit)


@kernel
def _outlook_at(pose: Transform, scene: Scene, solid: Solid, stride: int) -> Outlook:
    """Render the whole part on the scene's pixels, even where it reaches out of the picture."""
    left = top = np.inf
    right = bottom = -np.inf
    for corner in range(len(solid.corners)):
        column, row = project(scene.camera, *transformed(pose, *row_of(solid.corners, corner)))
        left, top = min(left, column), min(top, row)
        right, bottom = max(right, column), max(bottom, row)
    # Wider, it reaches behind the sensor or close to it.
    if not (right - left < _WIDEST_PX and bottom - top < _WIDEST_PX and left > -1e8):
        return Outlook(np.empty((0, 6), np.float32), np.empty((0, 9), np.float32))
    first_column, first_row = math.floor(left) - 2, math.floor(top) - 2
    fx, fy, cx, cy, pinhole = scene.camera
    window = Camera(fx, fy, cx - first_column, cy - first_row, pinhole)
    rendering = blank(math.ceil(bottom) + 3 - first_row, math.ceil(right) + 3 - first_column)
    draw_mesh(solid.vertices, solid.triangles, pose, window, rendering)
    return outlook_of(rendering, window, solid.normals, pose, stride)


@inner_kernel
def _add_surface(
    demands: Demands, scene: Scene, surface: Floats, pivot: Vector, spread: float
) -> tuple[int, float]:
    """Pair each pixel with its reading, by Tukey's weights. Return their number and usual gap."""
    ray = ray_through(scene.camera, pivot)
    count, total, squares = 0, 0.0, 0.0
    for index in range(len(surface)):
        point, normal = vector_of(surface, index, POINT), vector_of(surface, index, NORMAL)
        pixel = pixel_of(scene, point)
        if pixel == OUTSIDE or scene.is_ground[pixel]:
            continue
        reading = row_of(scene.points, pixel)
        distance = depth_beyond(reading, point, normal, ray)
        if abs(distance) < 4 * spread:
            trust, gap = 1 - (distance / (4 * spread)) ** 2, dot(_minus(reading, point), normal)
            demand(demands, count, _minus(point, pivot), normal, gap, trust)
            count, total, squares = count + 1, total + trust**2, squares + (trust * distance) ** 2
    return count, 1.2 * math.sqrt(squares / total) if total > 0 else spread


@inner_kernel
def _add_outline(
    demands: Demands,
    count: int,
    scene: Scene,
    outline: Floats,
    pivot: Vector,
    limit: float,
    trust: float,
) -> int:
    """Draw each pixel of an outline towards the nearest drop in its row or column.

    Each offset is a whole number of pixels, yet their mean is a fraction, as both outlines are
    sampled on the same grid.
    """
    pixel_mm = pixel_size(scene.camera, pivot[2])
    for index in range(len(outline)):
        point, outward = vector_of(outline, index, POINT), vector_of(outline, index, OUTWARD)
        pixel = pixel_of(scene, point)
        row, column = divmod(pixel, scene.columns)
        margin = _OUTLINE_REACH_PX + 1
        if not (margin <= row < scene.rows - margin and margin <= column < scene.columns - margin):
            continue
        along_row = abs(outward[0]) > abs(outward[1])
        share = outward[0] if along_row else outward[1]
        step = (1 if along_row else scene.columns) * (1 if share > 0 else -1)
        normal = vector_of(outline, index, NORMAL)
        slope = min(math.sqrt(1 - min(normal[2] ** 2, 1.0)) / max(abs(normal[2]), 0.1), 3.0)
        offset = _offset_of_drop(scene, pixel, step, point[2], limit, slope * pixel_mm)
        if abs(offset) <= _OUTLINE_REACH_PX:
            gap = offset * abs(share) * pixel_mm
            demand(demands, count, _minus(point, pivot), outward, gap, trust / max(abs(offset), 1))
            count += 1
    return count


@inner_kernel
def _offset_of_drop(
    scene: Scene, pixel: int, step: int, z: float, limit: float, rise_mm: float
) -> int:
    """Return the steps to the last pixel of a surface at this depth; too many if there is none."""
    for attempt in range(2 * _OUTLINE_REACH_PX + 1):
        offset = (attempt + 1) // 2 * (1 if attempt % 2 else -1)
        inner, outer = pixel + offset * step, pixel + (offset + 1) * step
        inner_z, outer_z = scene.points[inner, 2], scene.points[outer, 2]
        if scene.is_ground[inner] or not abs(inner_z - z) < limit + (abs(offset) + 1) * rise_mm:
            continue
        # A missing reading may be a shadow or a flank that the sensor lost, so it tells nothing.
        if scene.is_ground[outer] or outer_z - inner_z > limit + rise_mm:
            return offset
    return _OUTLINE_REACH_PX + 1


@inner_kernel
def _minus(first: Vector, second: Vector) -> Vector:
    return first[0] - second[0], first[1] - second[1], first[2] - second[2]

"""A range image made ready for fitting and judging poses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.ground import Flags, ground_of
from teachline.engines.cad.quality import judge
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Camera, Floats, Vector, pixel_size, project
from teachline.engines.space.ranges import RangeImage

LEVELS = 7
# Where the pyramid has no point.
NOWHERE = 1e12
OUTSIDE = -1


class Scene(NamedTuple):
    """Pixels are numbered row by row."""

    camera: Camera
    rows: int
    columns: int
    points: Floats
    is_ground: Flags
    # The points off the ground. Each level keeps the nearest of four, and has an empty border.
    pyramid: Floats
    # For each level, its first entry and its number of columns.
    levels: NDArray[np.int64]
    noise_px: float
    blur_px: float


class Tolerance(NamedTuple):
    """How far a point may lie from a surface: the larger of a length and a number of pixels."""

    mm: float
    px: float


def prepare(image: RangeImage, part_mm: float) -> Scene:
    """Judge the scan, find its ground, and build the pyramid."""
    points, camera = image.points, image.camera
    quality = judge(points, camera)
    ground = ground_of(points, camera, max(3.5 * quality.noise_px, 0.3), part_mm)
    rows, columns = ground.shape
    pyramid, levels = _pyramid(points, ground)
    return Scene(
        camera, rows, columns, points.reshape(-1, 3), ground.ravel(), pyramid, levels, *quality
    )


def default_tolerance(scene: Scene) -> Tolerance:
    """Return what a scan's own errors explain."""
    return Tolerance(0.0, max(1.2, 3 * scene.noise_px, scene.blur_px))


@inner_kernel
def tolerance_at(tolerance: Tolerance, camera: Camera, z: float) -> float:
    """Return a tolerance in mm."""
    return max(tolerance.mm, tolerance.px * pixel_size(camera, z))


@inner_kernel
def pixel_of(scene: Scene, point: Vector) -> int:
    """Return the pixel that a point falls in, or OUTSIDE."""
    column, row = project(scene.camera, *point)
    if -0.5 < column < scene.columns - 0.5 and -0.5 < row < scene.rows - 0.5:
        return int(row + 0.5) * scene.columns + int(column + 0.5)
    return OUTSIDE


@inner_kernel
def nearest_point(scene: Scene, level: int, point: Vector) -> tuple[np.int64, float]:
    """Return the nearest of the nine entries of a level around a point, and its squared distance."""
    column, row = project(scene.camera, *point)
    if not (-0.5 < column < scene.columns - 0.5 and -0.5 < row < scene.rows - 0.5):
        return np.int64(0), NOWHERE
    width = scene.levels[level, 1]
    corner = (
        scene.levels[level, 0] + (int(row + 0.5) >> level) * width + (int(column + 0.5) >> level)
    )
    x, y, z = np.float32(point[0]), np.float32(point[1]), np.float32(point[2])
    nearest, least = np.uint64(0), np.float32(NOWHERE)
    for down in range(3):
        for across in range(3):
            entry = np.uint64(corner + down * width + across)
            dx, dy = scene.pyramid[entry, 0] - x, scene.pyramid[entry, 1] - y
            dz = scene.pyramid[entry, 2] - z
            square = dx * dx + dy * dy + dz * dz
            nearest = entry if square < least else nearest
            least = min(square, least)
    return np.int64(nearest), np.float64(least)


@kernel
def _pyramid(points: Floats, ground: Flags) -> tuple[Floats, NDArray[np.int64]]:
    levels = np.empty((LEVELS, 2), np.int64)
    rows, columns = ground.shape
    size = 0
    for level in range(LEVELS):
        width = ((columns - 1) >> level) + 3
        levels[level, 0], levels[level, 1] = size, width
        size += width * (((rows - 1) >> level) + 3)
    pyramid = np.full((size, 3), NOWHERE, np.float32)
    for row in range(rows):
        for column in range(columns):
            depth = points[row, column, 2]
            if ground[row, column] or np.isnan(depth):
                continue
            for level in range(LEVELS):
                start, width = levels[level, 0], levels[level, 1]
                entry = start + ((row >> level) + 1) * width + (column >> level) + 1
                if pyramid[entry, 2] <= depth:
                    break
                for axis in range(3):
                    pyramid[entry, axis] = points[row, column, axis]
    return pyramid, levels

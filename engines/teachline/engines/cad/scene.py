"""A range image made ready for fitting and judging poses."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.ground import COARSE, Flags, ground_of
from teachline.engines.cad.pyramid import Pyramid, build_pyramid
from teachline.engines.cad.quality import judge
from teachline.engines.kernels import inner_kernel
from teachline.engines.space.camera import Camera, Floats, Vector, pixel_size, project
from teachline.engines.space.ranges import RangeImage
from teachline.engines.space.raster import row_of

OUTSIDE = -1
# By how much of its diameter a poor scan bends a part.
_BENDING = 0.03


class Scene(NamedTuple):
    """Pixels are numbered row by row."""

    camera: Camera
    rows: int
    columns: int
    points: Floats
    is_ground: Flags
    # See `Ground`.
    planes: Floats
    backing: NDArray[np.uint8]
    pyramid: Pyramid
    noise_px: float
    blur_px: float
    cleanness: float


class Tolerance(NamedTuple):
    """How far a point may lie from a surface: the larger of a length and a number of pixels."""

    mm: float
    px: float


def prepare(image: RangeImage, part_mm: float, band_mm: float) -> Scene:
    """Judge the scan, find its ground, and build the pyramid. See `ground_of`."""
    points, camera = image.points, image.camera
    quality = judge(points, camera)
    ground, planes, backing = ground_of(
        points, camera, max(3.5 * quality.noise_px, 0.3), part_mm, band_mm
    )
    rows, columns = ground.shape
    pyramid = build_pyramid(points, ground)
    return Scene(
        camera,
        rows,
        columns,
        points.reshape(-1, 3),
        ground.ravel(),
        planes,
        backing,
        pyramid,
        *quality,
    )


def default_tolerance(scene: Scene, diameter: float) -> Tolerance:
    """Return what a scan's own errors explain. A poor scan also bends and fattens whole parts."""
    return Tolerance(
        (1 - scene.cleanness) ** 2 * _BENDING * diameter,
        max(1.2, 3 * scene.noise_px, scene.blur_px),
    )


@inner_kernel
def tolerance_at(tolerance: Tolerance, camera: Camera, z: float) -> float:
    """Return a tolerance in mm."""
    return max(tolerance.mm, tolerance.px * pixel_size(camera, z), 1e-6)


@inner_kernel
def pixel_of(scene: Scene, point: Vector) -> int:
    """Return the pixel that a point falls in, or OUTSIDE."""
    column, row = project(scene.camera, *point)
    if -0.5 < column < scene.columns - 0.5 and -0.5 < row < scene.rows - 0.5:
        return int(row + 0.5) * scene.columns + int(column + 0.5)
    return OUTSIDE


@inner_kernel
def nearest_around(scene: Scene, pixel: int) -> float:
    """Return the least depth of a pixel and its four neighbours."""
    nearest = np.inf
    for step in (-scene.columns, -1, 0, 1, scene.columns):
        depth = scene.points[min(max(pixel + step, 0), len(scene.points) - 1), 2]
        nearest = depth if depth < nearest else nearest
    return nearest


@inner_kernel
def depth_under_ground(scene: Scene, point: Vector) -> float:
    """Return how far a point lies under a floor or behind a wall. They go on past the picture."""
    column, row = project(scene.camera, *point)
    rows, columns = scene.backing.shape
    if math.isnan(column + row):
        return 0.0
    row, column = min(max(row / COARSE, 0), rows - 1), min(max(column / COARSE, 0), columns - 1)
    backing = scene.backing[int(row), int(column)]
    deepest = 0.0
    for plane in range(len(scene.planes)):
        x, y, z = row_of(scene.planes, plane)
        depth = x * point[0] + y * point[1] + z * point[2] - scene.planes[plane, 3]
        deepest = max(deepest, depth if backing >> plane & 1 else 0.0)
    return deepest

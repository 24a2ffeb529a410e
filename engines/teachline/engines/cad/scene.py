"""A range image made ready for fitting and judging poses."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.ground import COARSE, Flags, ground_of
from teachline.engines.cad.pyramid import Pyramid, build_pyramid
from teachline.engines.cad.quality import judge
from teachline.engines.kernels import inner_kernel, kernel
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
    # What is not ground, and of that the pixels next to a drop.
    things: Pyramid
    brinks: Pyramid
    noise_px: float
    blur_px: float
    cleanness: float


class Tolerance(NamedTuple):
    """How far a point may lie from a surface: the larger of a length and a number of pixels."""

    mm: float
    px: float


def prepare(image: RangeImage, part_mm: float, band_mm: float) -> Scene:
    """Judge the scan, find its ground, and build the pyramids. See `ground_of`."""
    points, camera = image.points, image.camera
    quality = judge(points, camera)
    ground, planes, backing = ground_of(
        points, camera, max(3.5 * quality.noise_px, 0.3), part_mm, band_mm
    )
    rows, columns = ground.shape
    is_thing = np.isfinite(points[..., 2]) & ~ground
    is_brink = _brinks(points, is_thing, camera, max(1.5, 4 * quality.noise_px))
    pyramids = build_pyramid(points, is_thing), build_pyramid(points, is_brink)
    return Scene(
        camera,
        rows,
        columns,
        points.reshape(-1, 3),
        ground.ravel(),
        planes,
        backing,
        *pyramids,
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
def is_near_ground(scene: Scene, pixel: int) -> bool:
    """Tell whether a pixel is ground, or would be if that were a little more even."""
    row, column = divmod(pixel, scene.columns)
    backing, point = scene.backing[row // COARSE, column // COARSE], row_of(scene.points, pixel)
    for plane in range(len(scene.planes)):
        slack = 2.2 * scene.planes[plane, 4] * pixel_size(scene.camera, point[2])
        if backing >> plane & 1 and abs(_depth_under(scene, plane, point)) < slack:
            return True
    return False


@inner_kernel
def _depth_under(scene: Scene, plane: int, point: Vector) -> float:
    x, y, z = row_of(scene.planes, plane)
    return float(x * point[0] + y * point[1] + z * point[2] - scene.planes[plane, 3])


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
        if backing >> plane & 1:
            deepest = max(deepest, _depth_under(scene, plane, point))
    return deepest


@kernel
def _brinks(points: Floats, is_thing: Flags, camera: Camera, least_px: float) -> Flags:
    """Return where a thing ends, or drops away more steeply than it rose."""
    rows, columns = is_thing.shape
    is_brink = np.zeros((rows, columns), np.bool_)
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            if not is_thing[row, column]:
                continue
            z = points[row, column, 2]
            left, right = points[row, column - 1, 2] - z, points[row, column + 1, 2] - z
            above, below = points[row - 1, column, 2] - z, points[row + 1, column, 2] - z
            across = min(max(left, right), left + right)
            down = min(max(above, below), above + below)
            goes_on = is_thing[row, column - 1] & is_thing[row, column + 1]
            goes_on &= is_thing[row - 1, column] & is_thing[row + 1, column]
            drops = max(across, down) > least_px * pixel_size(camera, z)
            is_brink[row, column] = drops or not goes_on
    return is_brink

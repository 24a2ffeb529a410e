"""A scene resampled to a constant lateral resolution, as templates need it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.scene import Scene
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Camera, Floats, Vector, pixel_size, project
from teachline.engines.space.raster import Rendering, blank, draw_triangle, row_of

_MOST_PIXELS = 24_000_000
# Neighbours whose depths differ by more pixel sizes than this lie on different surfaces.
_CLIFF_PX = 5.0


class Relief(NamedTuple):
    """What is not ground, seen through parallel rays. The depth is infinite elsewhere."""

    depth: Floats
    camera: Camera
    # The outskirts were left out, as the picture would have been too large.
    is_cropped: bool


def resample(
    scene: Scene, wanted: NDArray[np.bool_], resolution: float, margin_mm: float
) -> Relief | None:
    """Resample the wanted pixels, with a margin around them. Return None if there are none."""
    indexes = np.flatnonzero(wanted)
    if len(indexes) < 4:
        return None
    some = scene.points[indexes[:: 1 + len(indexes) // 1000]]
    middle = np.median(some, axis=0)
    pixel_mm = float(scene.camera.pixel_sizes(middle)[2])
    low, high = _bounds(scene.points, indexes) + np.array([[-margin_mm], [margin_mm]])
    is_cropped = bool(np.prod((high - low) * resolution) > _MOST_PIXELS)
    if is_cropped:
        reach = math.sqrt(_MOST_PIXELS) / resolution / 2
        low, high = np.maximum(low, middle[:2] - reach), np.minimum(high, middle[:2] + reach)
    camera = Camera.parallel(resolution, *(-low * resolution))
    columns, rows = np.ceil((high - low) * resolution).astype(int).tolist()
    picture = blank(rows + 1, columns + 1)
    _draw_scene(scene, wanted, max(1, int(0.8 / (resolution * pixel_mm))), camera, picture)
    return Relief(picture.depth, camera, is_cropped)


@kernel
def _bounds(points: Floats, indexes: NDArray[np.intp]) -> NDArray[np.float64]:
    left = top = np.inf
    right = bottom = -np.inf
    for index in indexes:
        x, y, _ = row_of(points, index)
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return np.array([[left, top], [right, bottom]])


@kernel
def _draw_scene(
    scene: Scene, wanted: NDArray[np.bool_], stride: int, camera: Camera, into: Rendering
) -> None:
    """Draw the triangles between neighbouring points, and each point for where there are none."""
    rows, columns = into.depth.shape
    for row in range(0, scene.rows - stride, stride):
        for column in range(0, scene.columns - stride, stride):
            first = row * scene.columns + column
            right, below = first + stride, first + stride * scene.columns
            last = below + stride
            if not (wanted[first] or wanted[last]):
                continue
            a, b = _corner(scene, wanted, first, camera), _corner(scene, wanted, right, camera)
            c, d = _corner(scene, wanted, below, camera), _corner(scene, wanted, last, camera)
            _draw_if_smooth(scene, stride, a, b, c, into)
            _draw_if_smooth(scene, stride, d, b, c, into)
    for row in range(0, scene.rows, stride):
        for index in range(row * scene.columns, (row + 1) * scene.columns, stride):
            if wanted[index]:
                x, y, z = _corner(scene, wanted, index, camera)
                inside = 0 <= x < columns - 1 and 0 <= y < rows - 1
                if inside and into.depth[int(y + 0.5), int(x + 0.5)] == np.inf:
                    into.depth[int(y + 0.5), int(x + 0.5)] = z


@inner_kernel
def _corner(scene: Scene, wanted: NDArray[np.bool_], index: int, camera: Camera) -> Vector:
    x, y, z = row_of(scene.points, index)
    column, row = project(camera, x, y, z)
    return column, row, z if wanted[index] else np.inf


@inner_kernel
def _draw_if_smooth(
    scene: Scene, stride: int, a: Vector, b: Vector, c: Vector, into: Rendering
) -> None:
    nearest, farthest = min(a[2], b[2], c[2]), max(a[2], b[2], c[2])
    cliff = (_CLIFF_PX * stride + 4 * scene.noise_px) * pixel_size(scene.camera, nearest)
    if farthest < np.inf and farthest - nearest < cliff:
        draw_triangle(a, b, c, 0, False, into)

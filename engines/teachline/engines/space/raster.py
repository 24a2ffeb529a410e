"""The rasteriser: it draws views for teaching, resampled scans, and poses for verifying."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Camera, Floats, Vector, project
from teachline.engines.space.meshes import Mesh, Transform

Indexes = NDArray[np.int32]
# Rounding must not open a crack between two triangles.
_OVERLAP = 1e-6


class Rendering(NamedTuple):
    """The nearest surface at the centre of each pixel."""

    # Infinite where there is none.
    depth: Floats
    # The number of its triangle, or -1.
    faces: Indexes


def render(
    mesh: Mesh, camera_from_object: Transform, camera: Camera, shape: tuple[int, int]
) -> Rendering:
    """Draw a mesh into a new picture of rows x columns."""
    rendering = blank(*shape)
    pose = np.ascontiguousarray(camera_from_object, np.float64)
    draw_mesh(mesh.vertices, mesh.triangles, pose, camera, rendering)
    return rendering


@kernel
def blank(rows: int, columns: int) -> Rendering:
    """Return a picture of nothing."""
    depth = np.full((rows, columns), np.inf, np.float32)
    return Rendering(depth, np.full((rows, columns), -1, np.int32))


@kernel
def draw_mesh(
    vertices: Floats, triangles: Indexes, pose: Transform, camera: Camera, into: Rendering
) -> None:
    """Draw both sides of each triangle. One that reaches behind a pinhole is left out."""
    corners = np.empty((len(vertices), 3))
    # The first pixel centre at or after each corner: a triangle within one such cell is unseen.
    cells = np.empty((len(vertices), 2), np.int32)
    for index in range(len(vertices)):
        x, y, z = transformed(pose, vertices[index, 0], vertices[index, 1], vertices[index, 2])
        column, row = project(camera, x, y, z)
        corners[index, 0], corners[index, 1], corners[index, 2] = column, row, z
        cells[index, 0], cells[index, 1] = math.ceil(column), math.ceil(row)
    for face in range(len(triangles)):
        a, b, c = triangles[face, 0], triangles[face, 1], triangles[face, 2]
        between_columns = (cells[a, 0] == cells[b, 0]) & (cells[a, 0] == cells[c, 0])
        between_rows = (cells[a, 1] == cells[b, 1]) & (cells[a, 1] == cells[c, 1])
        if not (between_columns | between_rows):
            first, second, third = row_of(corners, a), row_of(corners, b), row_of(corners, c)
            draw_triangle(first, second, third, face, camera.pinhole, into)


@inner_kernel
def draw_triangle(
    a: Vector, b: Vector, c: Vector, face: int, pinhole: bool, into: Rendering
) -> None:
    """Draw a triangle whose corners are given as column, row and depth."""
    rows, columns = into.depth.shape
    area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
    if not abs(area) > 1e-12 or (pinhole and min(a[2], b[2], c[2]) <= 1e-6):
        return
    # Under a pinhole it is the inverse of the depth that runs linearly over the picture.
    level_a, level_b, level_c = (1 / a[2], 1 / b[2], 1 / c[2]) if pinhole else (a[2], b[2], c[2])
    left, right = _span(a[0], b[0], c[0], columns)
    top, bottom = _span(a[1], b[1], c[1], rows)
    # How the weights of b and c change from one column, and from one row, to the next.
    b_across, b_down = (c[1] - a[1]) / area, (a[0] - c[0]) / area
    c_across, c_down = (a[1] - b[1]) / area, (b[0] - a[0]) / area
    for row in range(top, bottom):
        b_start = b_down * (row - a[1]) - b_across * a[0]
        c_start = c_down * (row - a[1]) - c_across * a[0]
        first, end = left, right
        if right - left > 8:
            first, end = _narrow(first, end, b_start, b_across)
            first, end = _narrow(first, end, c_start, c_across)
            first, end = _narrow(first, end, 1 - b_start - c_start, -b_across - c_across)
        for column in range(first, end):
            weight_b, weight_c = b_start + b_across * column, c_start + c_across * column
            if min(weight_b, weight_c, 1 - weight_b - weight_c) < -_OVERLAP:
                continue
            level = level_a + weight_b * (level_b - level_a) + weight_c * (level_c - level_a)
            z = 1 / level if pinhole else level
            if z < into.depth[row, column]:
                into.depth[row, column], into.faces[row, column] = z, face


@inner_kernel
def _span(a: float, b: float, c: float, count: int) -> tuple[int, int]:
    first = math.ceil(min(max(min(a, b, c), 0.0), count))
    return first, math.floor(max(min(max(a, b, c), count - 1.0), -1.0)) + 1


@inner_kernel
def _narrow(first: int, end: int, start: float, slope: float) -> tuple[int, int]:
    """Cut off the columns in which the weight `start + slope * column` is clearly negative."""
    if abs(slope) < 1e-9:
        return first, end
    crossing = min(max(-(start + _OVERLAP) / slope, first - 1.0), end + 1.0)
    if slope > 0:
        return max(first, math.floor(crossing)), end
    return first, min(end, math.floor(crossing) + 2)


@inner_kernel
def row_of(table: NDArray[np.floating], index: int | np.integer) -> Vector:
    """Return the first three numbers of a row."""
    # An unsigned index spares the check for counting from the end.
    row = np.uint64(index)
    return np.float64(table[row, 0]), np.float64(table[row, 1]), np.float64(table[row, 2])


@inner_kernel
def turned(pose: Transform, x: float, y: float, z: float) -> Vector:
    """Apply a pose's rotation."""
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@inner_kernel
def transformed(pose: Transform, x: float, y: float, z: float) -> Vector:
    """Apply a pose."""
    x, y, z = turned(pose, x, y, z)
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]

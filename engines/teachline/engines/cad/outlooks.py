"""What a part shows from one direction: points of its surface, and of its outlines."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.spreading import farthest_first
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Camera, Floats, Vector, pixel_size, unproject
from teachline.engines.space.meshes import Mesh, Transform
from teachline.engines.space.preview import render_parallel
from teachline.engines.space.raster import Rendering, row_of, turned
from teachline.engines.space.viewpoints import looking_from, sphere_directions

# The columns of a table of points. Only outline points have the last three.
POINT, NORMAL, OUTWARD = 0, 3, 6
DIRECTION_COUNT = 400
_LENGTH_PX = 160
# A neighbour that lies this many pixel sizes below a point's tangent plane is beyond an outline.
_CLIFF_PX = 3.0


class Outlook(NamedTuple):
    """Normals face the sensor, and outward directions lie across its rays."""

    surface: Floats
    outline: Floats


class Outlooks(NamedTuple):
    """Outlooks from all around, in the part's frame. Any first few points are evenly spread."""

    # 3 x outlooks: the directions towards the sensor.
    directions: Floats
    surfaces: Floats
    outlines: Floats
    # How much each shows, in mm2.
    areas: Floats


def build_outlooks(mesh: Mesh, point_count: int) -> Outlooks:
    """Render a mesh from all around."""
    resolution = _LENGTH_PX / mesh.diameter
    directions, surfaces, outlines, areas = [], [], [], []
    for direction in sphere_directions(DIRECTION_COUNT):
        rotation = looking_from(direction)
        rendering, camera = render_parallel(mesh, rotation, resolution, 3 / resolution)
        outlook = outlook_of(rendering, camera, mesh.normals, rotation.copy(), 1)
        if len(outlook.outline):
            directions.append(direction)
            surfaces.append(_thinned(outlook.surface, point_count, rotation, mesh))
            outlines.append(_thinned(outlook.outline, point_count // 2, rotation, mesh))
            areas.append(len(outlook.surface) / resolution**2)
    tables = (np.array(directions).T, surfaces, outlines, areas)
    return Outlooks(*(np.ascontiguousarray(table, np.float32) for table in tables))


def _thinned(table: Floats, count: int, rotation: NDArray[np.float64], mesh: Mesh) -> Floats:
    """Return some rows, in the part's frame."""
    # Thinning at random first keeps the farthest points from all lying on the rim.
    some = table[np.random.default_rng(0).permutation(len(table))[:count]]
    order = farthest_first(some[:, :2].copy(), count)
    rows = np.resize(some[order], (count, table.shape[1])).reshape(count, -1, 3) @ rotation
    rows[:, 0] += mesh.center
    return np.asarray(rows.reshape(count, -1), np.float32)


@inner_kernel
def nearest_outlook(outlooks: Outlooks, pose: Transform, camera: Camera) -> int:
    """Return the outlook from the direction in which the sensor lies."""
    x, y, z = (pose[0, 3], pose[1, 3], pose[2, 3]) if camera.pinhole else (0.0, 0.0, 1.0)
    scale = -(1 << 19) / math.sqrt(x * x + y * y + z * z + 1e-30)
    towards_x = np.float32(scale * (pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z))
    towards_y = np.float32(scale * (pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z))
    towards_z = np.float32(scale * (pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z))
    xs, ys, zs = outlooks.directions[0], outlooks.directions[1], outlooks.directions[2]
    # The index rides in the low bits, so that one maximum, which vectorises, finds both.
    best = np.int32(-(1 << 30))
    for index in range(len(xs)):
        cosine = np.int32(xs[index] * towards_x + ys[index] * towards_y + zs[index] * towards_z)
        best = max(best, np.int32(cosine << 10 | index))
    return min(int(best & 1023), len(xs) - 1)


@inner_kernel
def vector_of(table: Floats, index: int, first: int) -> Vector:
    """Return three columns of a row."""
    return row_of(table[:, first:], index)


@kernel
def outlook_of(
    rendering: Rendering, camera: Camera, normals: Floats, pose: Transform, stride: int
) -> Outlook:
    """List a rendering's pixels, in the sensor frame; of the surface only every `stride`th."""
    depth, faces = rendering
    covered = np.count_nonzero(faces >= 0)
    surface = np.empty((covered // stride + 1, 6), np.float32)
    outline = np.empty((covered, 9), np.float32)
    seen = surface_count = outline_count = 0
    for row in range(2, depth.shape[0] - 2):
        for column in range(2, depth.shape[1] - 2):
            if faces[row, column] < 0:
                continue
            point = unproject(camera, column, row, np.float64(depth[row, column]))
            ray = ray_through(camera, point)
            normal = turned(pose, *row_of(normals, faces[row, column]))
            if dot(normal, ray) > 0:
                normal = (-normal[0], -normal[1], -normal[2])
            seen += 1
            if seen % stride == 0:
                _store(surface, surface_count, POINT, point)
                _store(surface, surface_count, NORMAL, normal)
                surface_count += 1
            outward = _outward(depth, row, column, pixel_size(camera, point[2]), normal, ray)
            if dot(outward, outward) > 0:
                _store(outline, outline_count, POINT, point)
                _store(outline, outline_count, NORMAL, normal)
                _store(outline, outline_count, OUTWARD, outward)
                outline_count += 1
    return Outlook(surface[:surface_count], outline[:outline_count])


@inner_kernel
def _outward(
    depth: Floats, row: int, column: int, pixel_mm: float, normal: Vector, ray: Vector
) -> Vector:
    """Return the direction in which the surface ends at a pixel, or zeros if it goes on."""
    facing = max(-dot(normal, ray), 0.2)
    beyond = depth[row, column] + (_CLIFF_PX + 1 / facing) * pixel_mm
    # On a wall that is seen edge-on, every pixel is a step.
    if -dot(normal, ray) < 0.35:
        beyond = 1e30
    sides = max(depth[row, column - 1], depth[row, column + 1])
    if max(sides, depth[row - 1, column], depth[row + 1, column]) <= beyond:
        return 0.0, 0.0, 0.0
    x = y = 0.0
    for down in range(-2, 3):
        for across in range(-2, 3):
            if depth[row + down, column + across] > beyond + pixel_mm / facing:
                weight = 1 / (1 + down * down + across * across)
                x, y = x + across * weight, y + down * weight
    z = -(x * ray[0] + y * ray[1]) / ray[2]
    length = math.sqrt(x * x + y * y + z * z)
    return (x / length, y / length, z / length) if length > 0.3 else (0.0, 0.0, 0.0)


@inner_kernel
def ray_through(camera: Camera, point: Vector) -> Vector:
    """Return the direction from the sensor to a point."""
    if not camera.pinhole:
        return 0.0, 0.0, 1.0
    scale = 1 / math.sqrt(dot(point, point))
    return point[0] * scale, point[1] * scale, point[2] * scale


@inner_kernel
def dot(first: Vector, second: Vector) -> float:
    """Return the scalar product."""
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@inner_kernel
def _store(table: Floats, index: int, first: int, vector: Vector) -> None:
    table[index, first], table[index, first + 1], table[index, first + 2] = vector

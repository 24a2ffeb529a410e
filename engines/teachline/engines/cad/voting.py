"""Lets the point pairs of a relief vote for poses."""

import math

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.outlooks import NORMAL, POINT, vector_of
from teachline.engines.cad.pairs import STEP, STEPS, TURNS, PairTable, describe_pair, frame_about
from teachline.engines.cad.relief import Relief
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Camera, Floats, unproject
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import turned

_FEWEST_VOTES = 6


def vote(
    relief: Relief, table: PairTable, diameter: float, most_voters: int
) -> tuple[NDArray[np.float64], Floats]:
    """Return a pose for each of some points, and its votes."""
    stride = max(1, round(STEP * diameter * relief.camera.fx))
    grid = _oriented_points(relief.depth, relief.camera, stride)
    # Every so many points, along each axis, collect votes.
    count = int(np.isfinite(grid[..., 0]).sum())
    spacing = max(2 if count < most_voters / 2 else 3, math.ceil(math.sqrt(count / most_voters)))
    reach = math.ceil(STEPS * STEP * diameter * relief.camera.fx / stride)
    return _vote(grid, table, STEP * diameter, spacing, reach)


@kernel
def _oriented_points(depth: Floats, camera: Camera, stride: int) -> Floats:
    """Fit a plane around every `stride`th pixel. Return its point and normal, or NaN."""
    reach, pixel_mm = max(2, stride * 2 // 3), 1 / camera.fx
    rows, columns = (depth.shape[0] - 2 * reach) // stride, (depth.shape[1] - 2 * reach) // stride
    grid = np.full((max(rows, 0), max(columns, 0), 6), np.nan, np.float32)
    for grid_row in range(rows):
        for grid_column in range(columns):
            row, column = reach + grid_row * stride, reach + grid_column * stride
            if depth[row, column] == np.inf:
                continue
            slope_x, slope_y = _slopes(depth, row, column, reach, pixel_mm)
            if not math.isnan(slope_x):
                scale = 1 / math.sqrt(slope_x**2 + slope_y**2 + 1)
                x, y, z = unproject(camera, column, row, np.float64(depth[row, column]))
                grid[grid_row, grid_column] = x, y, z, slope_x * scale, slope_y * scale, -scale
    return grid


@inner_kernel
def _slopes(
    depth: Floats, row: int, column: int, reach: int, pixel_mm: float
) -> tuple[float, float]:
    count = sum_x = sum_y = sum_z = xx = xy = yy = xz = yz = 0.0
    for y in range(-reach, reach + 1):
        for x in range(-reach, reach + 1):
            z = (depth[row + y, column + x] - depth[row, column]) / pixel_mm
            if abs(z) < 1 + 1.5 * max(abs(x), abs(y)):
                count, sum_x, sum_y, sum_z = count + 1, sum_x + x, sum_y + y, sum_z + z
                xx, xy, yy, xz, yz = xx + x * x, xy + x * y, yy + y * y, xz + x * z, yz + y * z
    xx, xy, yy = xx - sum_x**2 / count, xy - sum_x * sum_y / count, yy - sum_y**2 / count
    xz, yz = xz - sum_x * sum_z / count, yz - sum_y * sum_z / count
    determinant = xx * yy - xy * xy
    if count < 2 * reach**2 or determinant < 1:
        return np.nan, np.nan
    return (yy * xz - xy * yz) / determinant, (xx * yz - xy * xz) / determinant


@kernel
def _vote(
    grid: Floats, table: PairTable, step: float, spacing: int, reach: int
) -> tuple[NDArray[np.float64], Floats]:
    rows, columns, _ = grid.shape
    points = grid.reshape(-1, 6)
    voters = [
        row * columns + column
        for row in range(rows)
        # Staggered rows do not all miss a narrow part.
        for column in range(row // spacing % spacing, columns, spacing)
        if row % spacing == 0 and not math.isnan(grid[row, column, 0])
    ]
    poses, votes = np.zeros((len(voters), 4, 4)), np.zeros(len(voters), np.float32)
    tally = np.empty(len(table.anchors) * TURNS, np.uint16)
    for number, voter in enumerate(voters):
        tally[:] = 0
        row, column = divmod(voter, columns)
        for other_row in range(max(row - reach, 0), min(row + reach + 1, rows)):
            first = other_row * columns + max(column - reach, 0)
            end = other_row * columns + min(column + reach + 1, columns)
            _cast_votes(points, voter, first, end, table, step, tally)
        winner = _winner(tally)
        votes[number] = tally[winner]
        _set_pose(points, voter, table.anchors, winner, poses[number])
    return poses[votes >= _FEWEST_VOTES], votes[votes >= _FEWEST_VOTES]


@inner_kernel
def _cast_votes(
    points: Floats,
    voter: int,
    first: int,
    end: int,
    table: PairTable,
    step: float,
    tally: NDArray[np.uint16],
) -> None:
    point, frame = vector_of(points, voter, POINT), frame_about(vector_of(points, voter, NORMAL))
    for other in range(first, end):
        if math.isnan(points[other, 0]):
            continue
        key, bearing = describe_pair(point, frame, points, other, step)
        if key >= 0:
            for entry in table.entries[table.starts[key] : table.starts[key + 1]]:
                tally[np.uint64(entry & -TURNS | (bearing - entry) & (TURNS - 1))] += 1


@inner_kernel
def _winner(tally: NDArray[np.uint16]) -> int:
    """The index rides in the low bits, so that one maximum, which vectorises, finds both."""
    best = np.uint32(0)
    for index in range(len(tally)):
        best = max(best, np.uint32(np.uint32(tally[index]) << 16 | np.uint32(index)))
    return int(best) & 0xFFFF


@inner_kernel
def _set_pose(points: Floats, voter: int, anchors: Floats, winner: int, pose: Transform) -> None:
    """Lay the winning anchor on the voter, turned about their normal."""
    anchor, angle = winner // TURNS, winner % TURNS * (2 * math.pi / TURNS)
    seen = frame_about(vector_of(points, voter, NORMAL))
    taught = frame_about(vector_of(anchors, anchor, NORMAL))
    cos, sin = math.cos(angle), math.sin(angle)
    for row in range(3):
        first, second = (
            cos * seen[0][row] + sin * seen[1][row],
            cos * seen[1][row] - sin * seen[0][row],
        )
        for column in range(3):
            pose[row, column] = (
                first * taught[0][column]
                + second * taught[1][column]
                + seen[2][row] * taught[2][column]
            )
    arm = turned(pose, *vector_of(anchors, anchor, POINT))
    for axis in range(3):
        pose[axis, 3] = points[voter, axis] - arm[axis]
    pose[3, 3] = 1

"""The normal equations of one step of ICP: a small turn about a pivot, and a shift."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Vector
from teachline.engines.space.meshes import Transform


class Demands(NamedTuple):
    """Room for what the points ask of one step."""

    # 7 x points: six terms and a gap, each times the root of its weight.
    terms: NDArray[np.float32]
    # 6 x 7: the lower triangle of the matrix, and the right-hand side in the last column.
    equations: NDArray[np.float64]


@kernel
def room_for(count: int) -> Demands:
    """Return room for this many demands."""
    return Demands(np.empty((7, count), np.float32), np.empty((6, 7)))


@inner_kernel
def demand(
    demands: Demands, index: int, arm: Vector, direction: Vector, gap: float, trust: float
) -> None:
    """Ask that the point at `arm` from the pivot move by `gap` along a unit vector.

    The demand's weight is the square of `trust`.
    """
    terms, at = demands.terms, np.uint64(index)
    x, y, z = trust * direction[0], trust * direction[1], trust * direction[2]
    terms[0, at] = arm[1] * z - arm[2] * y
    terms[1, at] = arm[2] * x - arm[0] * z
    terms[2, at] = arm[0] * y - arm[1] * x
    terms[3, at], terms[4, at], terms[5, at], terms[6, at] = x, y, z, trust * gap


@inner_kernel
def take_step(
    demands: Demands, count: int, damping: float, radius: float, pose: Transform
) -> float:
    """Move a pose, whose origin is the pivot. Return what that takes off the squared gaps.

    Damping keeps it where it is in any direction that the points leave open.
    """
    terms, equations = demands
    for row in range(6):
        for column in range(row + 1):
            equations[row, column] = _product(terms[row], terms[column], count)
        equations[row, 6] = _product(terms[row], terms[6], count)
    total = equations[3, 3] + equations[4, 4] + equations[5, 5]
    if not total > 0:
        return 0.0
    for axis in range(3):
        equations[axis, axis] += damping * total * radius * radius
        equations[axis + 3, axis + 3] += damping * total
    gain = _solve(equations)
    x, y, z = equations[0, 6], equations[1, 6], equations[2, 6]
    _turn(pose, x / 2, y / 2, z / 2)
    for axis in range(3):
        pose[axis, 3] += equations[axis + 3, 6]
    return gain


@inner_kernel
def _product(first: NDArray[np.float32], second: NDArray[np.float32], count: int) -> np.float32:
    total = np.float32(0)
    for index in range(count):
        total += first[index] * second[index]
    return total


@inner_kernel
def _solve(equations: NDArray[np.float64]) -> float:
    """Replace the right-hand side with the solution, by Cholesky's method. Return the gain."""
    gain = 0.0
    for row in range(6):
        for column in range(row + 1):
            rest = equations[row, column]
            for earlier in range(column):
                rest -= equations[row, earlier] * equations[column, earlier]
            # The diagonal holds its inverse.
            on_diagonal = row == column
            equations[row, column] = (
                1 / math.sqrt(max(rest, 1e-30)) if on_diagonal else rest * equations[column, column]
            )
        for earlier in range(row):
            equations[row, 6] -= equations[row, earlier] * equations[earlier, 6]
        equations[row, 6] *= equations[row, row]
        gain += equations[row, 6] ** 2
    for row in range(5, -1, -1):
        for later in range(row + 1, 6):
            equations[row, 6] -= equations[later, row] * equations[later, 6]
        equations[row, 6] *= equations[row, row]
    return gain


@inner_kernel
def _turn(pose: Transform, x: float, y: float, z: float) -> None:
    """Turn a pose by the quaternion (1, x, y, z), which is a true rotation at any size."""
    scale = 2 / (1 + x * x + y * y + z * z)
    for column in range(3):
        a, b, c = pose[0, column], pose[1, column], pose[2, column]
        p, q, r = y * c - z * b, z * a - x * c, x * b - y * a
        pose[0, column] = a + scale * (p + y * r - z * q)
        pose[1, column] = b + scale * (q + z * p - x * r)
        pose[2, column] = c + scale * (r + x * q - y * p)

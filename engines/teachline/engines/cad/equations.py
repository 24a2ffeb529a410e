"""The normal equations of one step of ICP: a small turn about a pivot, and a shift."""

import math

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel
from teachline.engines.space.camera import Vector
from teachline.engines.space.meshes import Transform

# 6 x 7: the lower triangle of the matrix, and the right-hand side in the last column.
Equations = NDArray[np.float64]
SHAPE = (6, 7)


@inner_kernel
def clear(equations: Equations) -> None:
    """Start a step."""
    for row in range(6):
        for column in range(7):
            equations[row, column] = 0


@inner_kernel
def add(equations: Equations, arm: Vector, direction: Vector, gap: float, weight: float) -> None:
    """Ask that the point at `arm` from the pivot move by `gap` along a unit vector."""
    x, y, z = direction
    terms = (arm[1] * z - arm[2] * y, arm[2] * x - arm[0] * z, arm[0] * y - arm[1] * x, x, y, z)
    for row in range(6):
        weighted = weight * terms[row]
        for column in range(row + 1):
            equations[row, column] += weighted * terms[column]
        equations[row, 6] += weighted * gap


@inner_kernel
def take_step(equations: Equations, damping: float, radius: float, pose: Transform) -> float:
    """Move a pose, whose origin is the pivot. Return about how far points at the radius went.

    Damping keeps it where it is in any direction that the points leave open.
    """
    total = equations[3, 3] + equations[4, 4] + equations[5, 5]
    if not total > 0:
        return 0.0
    for axis in range(3):
        equations[axis, axis] += damping * total * radius * radius
        equations[axis + 3, axis + 3] += damping * total
    _solve(equations)
    x, y, z = equations[0, 6], equations[1, 6], equations[2, 6]
    _turn(pose, x / 2, y / 2, z / 2)
    for axis in range(3):
        pose[axis, 3] += equations[axis + 3, 6]
    shift = math.sqrt(equations[3, 6] ** 2 + equations[4, 6] ** 2 + equations[5, 6] ** 2)
    return shift + radius * math.sqrt(x * x + y * y + z * z)


@inner_kernel
def _solve(equations: Equations) -> None:
    """Replace the right-hand side with the solution, by Cholesky's method."""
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
    for row in range(5, -1, -1):
        for later in range(row + 1, 6):
            equations[row, 6] -= equations[later, row] * equations[later, 6]
        equations[row, 6] *= equations[row, row]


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

"""A template's pose as kernels handle it, and the least-squares step that improves it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.edges import NORMAL_X, NORMAL_Y, Edges, X, Y
from teachline.engines.kernels import inner_kernel, kernel


class Placement(NamedTuple):
    """A template's pose in a frame. The angle is in radians; polarity is -1 when reversed."""

    x: float
    y: float
    angle: float
    scale: float
    polarity: float


class Freedom(NamedTuple):
    """What a fit may change besides the position."""

    turns: bool
    grows: bool


@inner_kernel
def placement_at(table: NDArray[np.float64], row: int) -> Placement:
    """Read the first five columns of a row."""
    return Placement(table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4])


@kernel
def moved_by(at: Placement, x: float, y: float, angle: float) -> Placement:
    """Return the placement after a move given in the template's own coordinates."""
    cos, sin = at.scale * math.cos(at.angle), at.scale * math.sin(at.angle)
    moved_x, moved_y = at.x + cos * x - sin * y, at.y + sin * x + cos * y
    return Placement(moved_x, moved_y, at.angle + angle, at.scale, at.polarity)


@kernel
def turn_between(first: float, second: float) -> float:
    """Return the size of the shorter turn from one angle to another, in radians."""
    return abs((second - first + math.pi) % math.tau - math.pi)


@kernel
def distance_between(first: Placement, second: Placement, radius: float) -> float:
    """Return about how far the outline moves from one placement to the other, in frame pixels."""
    shift = math.hypot(first.x - second.x, first.y - second.y)
    turn = turn_between(first.angle, second.angle) * first.scale
    return max(shift, radius * turn, radius * abs(first.scale - second.scale))


@kernel
def solve(
    edges: Edges,
    offsets: NDArray[np.float64],
    weights: NDArray[np.float64],
    at: Placement,
    radius: float,
    freedom: Freedom,
    damping: float,
) -> tuple[Placement, float]:
    """Return the placement that best explains the offsets, and how far it moved the outline."""
    # The unknowns are x, y, turn and growth, all as taught pixels at the outline's radius.
    turn_unit = 1 / radius if freedom.turns else 0.0
    growth_unit = 1 / radius if freedom.grows else 0.0
    system = np.zeros((4, 5))
    for index in range(len(edges)):
        if weights[index] > 0:
            x, y = edges[index, X], edges[index, Y]
            normal_x = np.float64(edges[index, NORMAL_X])
            normal_y = np.float64(edges[index, NORMAL_Y])
            by_turn = (x * normal_y - y * normal_x) * turn_unit
            by_growth = (x * normal_x + y * normal_y) * growth_unit
            equation = (normal_x, normal_y, by_turn, by_growth, offsets[index])
            for row in range(4):
                for column in range(5):
                    system[row, column] += weights[index] * equation[row] * equation[column]
    stiffness = damping * (system[0, 0] + system[1, 1]) + 1e-12
    for row in range(4):
        system[row, row] += stiffness
    _eliminate(system)

    shift_x, shift_y, turn, growth = system[0, 4], system[1, 4], system[2, 4], system[3, 4]
    moved = moved_by(at, shift_x, shift_y, turn * turn_unit)
    scale = at.scale * math.exp(growth * growth_unit)
    movement = max(math.hypot(shift_x, shift_y), abs(turn), abs(growth))
    return Placement(moved.x, moved.y, moved.angle, scale, at.polarity), movement


@kernel
def _eliminate(system: NDArray[np.float64]) -> None:
    """Solve a positive definite system in place. Its last column becomes the solution."""
    size = len(system)
    for pivot in range(size):
        for column in range(size, pivot - 1, -1):
            system[pivot, column] /= system[pivot, pivot]
        for row in range(size):
            if row != pivot:
                for column in range(size, pivot - 1, -1):
                    system[row, column] -= system[row, pivot] * system[pivot, column]

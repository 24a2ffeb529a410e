"""Where a pipeline moves the pixels, and where they came from."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

# ... x n x 2. The n points of one group belong to one thing, such as the corners of a window.
Points = NDArray[np.float64]


class Move(Protocol):
    """What one geometric step does to coordinates."""

    def forward(self, points: Points) -> Points:
        """Map points of the step's input into its output."""

    def back(self, points: Points) -> Points:
        """Map points of the step's output into its input."""


@dataclass(frozen=True)
class Affine:
    """Multiplies by a 2x2 matrix, then shifts."""

    linear: NDArray[np.float64]
    shift: NDArray[np.float64]

    @classmethod
    def scaling(cls, x: float, y: float, shift_x: float = 0, shift_y: float = 0) -> "Affine":
        """Return a move that keeps the axes' directions."""
        return cls(np.diag([float(x), float(y)]), np.array([shift_x, shift_y], np.float64))

    def forward(self, points: Points) -> Points:
        """See `Move`."""
        return points @ self.linear.T + self.shift

    def back(self, points: Points) -> Points:
        """See `Move`."""
        return (points - self.shift) @ np.linalg.inv(self.linear).T


@dataclass(frozen=True)
class Polar:
    """Lays a ring out as a strip: columns are angles in radians, and rows are radii.

    The first angle and radius are those of the strip's outer edges. Steps may be negative.
    """

    center: tuple[float, float]
    first_angle: float
    angle_step: float
    first_radius: float
    radius_step: float

    def forward(self, points: Points) -> Points:
        """See `Move`. A group stays together, even where it lies across the ring's cut."""
        x, y = points[..., 0] - self.center[0], points[..., 1] - self.center[1]
        full_turn = math.tau / abs(self.angle_step)
        columns = np.unwrap(
            (np.arctan2(y, x) - self.first_angle) / self.angle_step, period=full_turn
        )
        columns -= full_turn * np.floor(columns.mean(axis=-1, keepdims=True) / full_turn)
        rows = (np.hypot(x, y) - self.first_radius) / self.radius_step
        return np.stack([columns, rows], axis=-1) - 0.5

    def back(self, points: Points) -> Points:
        """See `Move`."""
        angles, radii = self._angles_and_radii(points[..., 0], points[..., 1])
        return np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1) + self.center

    def maps(self, width: int, height: int) -> list[NDArray[np.float32]]:
        """Return the input's x, and its y, for each pixel of a strip, in little memory."""
        angles, radii = self._angles_and_radii(np.arange(width), np.arange(height))
        maps = []
        for ratios, middle in zip((np.cos(angles), np.sin(angles)), self.center, strict=True):
            maps.append(np.outer(radii.astype(np.float32), ratios.astype(np.float32)))
            maps[-1] += middle
        return maps

    def _angles_and_radii(self, columns: NDArray[Any], rows: NDArray[Any]) -> tuple[Points, Points]:
        angles = self.first_angle + self.angle_step * (columns + 0.5)
        return angles, self.first_radius + self.radius_step * (rows + 0.5)


@dataclass(frozen=True)
class Warp:
    """The moves of a pipeline's steps, in order. It is false if there are none."""

    moves: tuple[Move, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.moves)

    @property
    def is_curved(self) -> bool:
        """Whether it bends straight lines."""
        return not all(isinstance(move, Affine) for move in self.moves)

    def forward(self, points: Points) -> Points:
        """Map points of the pipeline's input into its output."""
        for move in self.moves:
            points = move.forward(points)
        return points

    def back(self, points: Points) -> Points:
        """Map points of the pipeline's output into its input."""
        for move in reversed(self.moves):
            points = move.back(points)
        return points


NO_WARP = Warp()


def pixel_grid(width: int, height: int) -> Points:
    """Return the centre of each pixel, as height x width x 2."""
    return np.stack(np.meshgrid(np.arange(float(width)), np.arange(float(height))), axis=-1)

"""Poses, windows and regions: x right, y down, (0, 0) the centre of the top-left pixel."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

ScanDirection = Literal["down", "up", "right", "left"]


class Point(NamedTuple):
    """A point in pixels."""

    x: float
    y: float


def wrap_degrees(angle_deg: float) -> float:
    """Return the same angle within (-180, 180]."""
    wrapped = math.remainder(angle_deg, 360.0)
    return 180.0 if wrapped == -180.0 else wrapped


class Pose(NamedTuple):
    """Scales and turns (from +x towards +y) about the origin, then moves it to (x, y)."""

    x: float
    y: float
    angle_deg: float = 0.0
    scale: float = 1.0

    def apply(self, x: float, y: float) -> Point:
        """Map a point given relative to this pose into the image."""
        angle = math.radians(self.angle_deg)
        cos, sin = self.scale * math.cos(angle), self.scale * math.sin(angle)
        return Point(self.x + cos * x - sin * y, self.y + sin * x + cos * y)

    def relative(self, x: float, y: float) -> Point:
        """Map an image point into this pose's own coordinates: the inverse of `apply`."""
        return Pose(0.0, 0.0, -self.angle_deg, 1 / self.scale).apply(x - self.x, y - self.y)


@dataclass(frozen=True)
class Window:
    """A feature window. `reference` is in the window's own pixels, and may lie outside it."""

    width: int
    height: int
    reference: Point

    @classmethod
    def centered(cls, width: int, height: int) -> "Window":
        """Return a window whose reference point is its centre."""
        return cls(width, height, Point((width - 1) / 2, (height - 1) / 2))

    def corners(self, pose: Pose) -> tuple[Point, ...]:
        """Return the outer corners, from top-left clockwise, with the reference point at `pose`."""
        left, top = -0.5 - self.reference.x, -0.5 - self.reference.y
        right, bottom = left + self.width, top + self.height
        return (
            pose.apply(left, top),
            pose.apply(right, top),
            pose.apply(right, bottom),
            pose.apply(left, bottom),
        )


@dataclass(frozen=True)
class Region:
    """A turned rectangle that bounds reference points, and the order in which it is scanned."""

    center: Point
    width: float
    height: float
    angle_deg: float = 0.0
    scan_direction: ScanDirection = "down"
    reverse_scan_lines: bool = False

    def following(self, pose: Pose) -> "Region":
        """Return this region, given relative to `pose`, in image coordinates."""
        return replace(
            self,
            center=pose.apply(*self.center),
            width=self.width * pose.scale,
            height=self.height * pose.scale,
            angle_deg=self.angle_deg + pose.angle_deg,
        )

    def contains(self, point: Point) -> bool:
        """Tell whether a point lies inside or on the border."""
        x, y = self._pose.relative(*point)
        return abs(x) <= self.width / 2 and abs(y) <= self.height / 2

    def bounds(self) -> tuple[float, float, float, float]:
        """Return left, top, right and bottom of the upright box around the region."""
        angle = math.radians(self.angle_deg)
        cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
        reach_x = (cos * self.width + sin * self.height) / 2
        reach_y = (sin * self.width + cos * self.height) / 2
        x, y = self.center
        return x - reach_x, y - reach_y, x + reach_x, y + reach_y

    def scan_position(self, point: Point) -> tuple[float, float]:
        """Return how far the sweep, and then its line, must go to reach a point, in pixels."""
        x, y = self._pose.relative(*point)
        sweep, along = {"down": (y, x), "up": (-y, x), "right": (x, y), "left": (-x, y)}[
            self.scan_direction
        ]
        return sweep, -along if self.reverse_scan_lines else along

    @property
    def _pose(self) -> Pose:
        return Pose(*self.center, self.angle_deg)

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

    def carrying(self, inner: "Pose") -> "Pose":
        """Map a pose given relative to this one into the image."""
        angle_deg = wrap_degrees(self.angle_deg + inner.angle_deg)
        return Pose(*self.apply(inner.x, inner.y), angle_deg, self.scale * inner.scale)


IDENTITY = Pose(0.0, 0.0)
ORIGIN = Point(0.0, 0.0)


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
        x, y, angle_deg, scale = pose
        angle = math.radians(angle_deg)
        cos, sin = scale * math.cos(angle), scale * math.sin(angle)
        return (
            Point(x + cos * left - sin * top, y + sin * left + cos * top),
            Point(x + cos * right - sin * top, y + sin * right + cos * top),
            Point(x + cos * right - sin * bottom, y + sin * right + cos * bottom),
            Point(x + cos * left - sin * bottom, y + sin * left + cos * bottom),
        )

    def fits(self, pose: Pose, width: int, height: int) -> bool:
        """Tell whether it reaches out of a picture of this size by at most half a pixel."""
        return all(-1 <= x <= width and -1 <= y <= height for x, y in self.corners(pose))

    @property
    def centre(self) -> Point:
        """Its middle, in its own pixels."""
        return Point((self.width - 1) / 2, (self.height - 1) / 2)

    def step(self, advance: Point | None) -> Point:
        """Return a model's advance vector: unless one was set, its window's width."""
        return advance or Point(float(self.width), 0.0)

    def reference_pose(self, centre: Pose) -> Pose:
        """Return the pose of the reference point, given that of the window's middle."""
        x, y = self.centre
        return Pose(*centre.apply(self.reference.x - x, self.reference.y - y), *centre[2:])


@dataclass(frozen=True)
class Region:
    """A turned rectangle that bounds reference points, and the order in which it is scanned."""

    center: Point
    width: float
    height: float
    angle_deg: float = 0.0
    scan_direction: ScanDirection = "down"
    reverse_scan_lines: bool = False
    # The pose that it has followed.
    followed: Pose = IDENTITY

    def following(self, pose: Pose) -> "Region":
        """Return this region, given relative to `pose`, in image coordinates."""
        return replace(
            self,
            center=pose.apply(*self.center),
            width=self.width * pose.scale,
            height=self.height * pose.scale,
            angle_deg=self.angle_deg + pose.angle_deg,
            followed=pose,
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

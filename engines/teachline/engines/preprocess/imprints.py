"""A model's window on both sides of a pipeline, so that poses can cross it either way."""

import math
from dataclasses import dataclass, replace

import numpy as np

from teachline.engines.geometry import IDENTITY, Point, Pose, Window, wrap_degrees
from teachline.engines.preprocess.warps import Points, Warp

# A window whose sides are turned by less than this still counts as upright.
_UPRIGHT_DEG = 4.0


@dataclass(frozen=True)
class Quad:
    """A window after a warp: its corners from the top-left one on, and its reference point."""

    corners: Points
    reference: Point

    @classmethod
    def of(cls, points: Points) -> "Quad":
        """Take four corners, followed by the reference point."""
        return cls(points[:4], Point(*points[4].tolist()))

    @classmethod
    def forward(cls, window: Window, pose: Pose, warp: Warp) -> "Quad":
        """Return where a window in a pipeline's input lies in its output."""
        return cls.of(warp.forward(np.array([*window.corners(pose), pose[:2]])))

    @property
    def axes(self) -> tuple[complex, complex]:
        """The mean of its top and bottom sides, and that of its left and right ones."""
        top_left, top_right, bottom_right, bottom_left = (
            complex(*p) for p in self.corners.tolist()
        )
        falling, rising = bottom_right - top_left, top_right - bottom_left
        return (falling + rising) / 2, (falling - rising) / 2

    @property
    def angle_deg(self) -> float:
        """The direction of its top side."""
        return _degrees(self.axes[0])

    @property
    def area(self) -> float:
        """In square pixels."""
        across, down = self.axes
        return abs((across.conjugate() * down).imag)

    @property
    def is_upright(self) -> bool:
        """Whether its sides run along the rows and the columns, in any order."""
        return all(abs(math.remainder(_degrees(axis), 90)) < _UPRIGHT_DEG for axis in self.axes)

    def pose_against(self, angle_deg: float, area: float) -> Pose:
        """Return its pose, if at rest it has this direction and this area."""
        turn, scale = wrap_degrees(self.angle_deg - angle_deg), math.sqrt(self.area / area)
        # Engines take short cuts for an unturned window, which rounding errors would hide.
        return Pose(*self.reference, round(turn, 9), round(scale, 9))

    def pose_of(self, window: Window) -> Pose:
        """Return the pose at which a window lies on it."""
        return self.pose_against(0.0, window.width * window.height)


@dataclass(frozen=True)
class Imprint:
    """A model's window as it was marked, and the upright one that its engine learned."""

    label: str
    marked: Window
    learned: Window
    # The corners of the marked window, about the reference point of the learned one.
    outline: tuple[Point, Point, Point, Point]

    @classmethod
    def of(cls, label: str, marked: Window, seen: Quad) -> "Imprint":
        """Fit a window to a marked one as it is seen after a pipeline."""
        middles = (seen.corners + np.roll(seen.corners, 1, axis=0)) / 2
        reach = middles if seen.is_upright else seen.corners
        first, beyond = np.rint(reach.min(axis=0) + 0.5), np.rint(reach.max(axis=0) + 0.5)
        width, height = np.maximum(1, beyond - first).astype(int).tolist()
        learned = Window(width, height, Point(*(seen.reference - first).tolist()))
        one, two, three, four = (Point(*p) for p in (seen.corners - seen.reference).tolist())
        return cls(label, marked, learned, (one, two, three, four))

    @classmethod
    def unmarked(cls, label: str, learned: Window) -> "Imprint":
        """Return the imprint of a window that is known only after the pipeline."""
        one, two, three, four = learned.corners(IDENTITY)
        return cls(label, learned, learned, (one, two, three, four))

    @classmethod
    def drawn(cls, label: str, learned: Window, pose: Pose, warp: Warp) -> "Imprint":
        """Fit a window in a pipeline's input to one that was drawn at a pose in its output."""
        plain = cls.unmarked(label, learned)
        across, down = Quad.of(warp.back(np.array(plain.points_at(pose)))).axes
        width, height = max(1, round(abs(across))), max(1, round(abs(down)))
        x = (learned.reference.x + 0.5) * width / learned.width - 0.5
        y = (learned.reference.y + 0.5) * height / learned.height - 0.5
        return replace(plain, marked=Window(width, height, Point(x, y)))

    @property
    def is_sound(self) -> bool:
        """Whether it could have been computed, as one from a file need not have been."""
        windows = self.marked, self.learned
        points = np.array([*self.outline, *(window.reference for window in windows)])
        has_sizes = all(0 < side < 2**31 for one in windows for side in (one.width, one.height))
        return has_sizes and bool((np.abs(points) < 2**31).all())

    def forward(self, pose: Pose, warp: Warp) -> Pose:
        """Return the learned window's pose in the output, for the marked one's in the input."""
        at_rest = Quad(np.array(self.outline), Point(0.0, 0.0))
        return Quad.forward(self.marked, pose, warp).pose_against(at_rest.angle_deg, at_rest.area)

    def back(self, pose: Pose, warp: Warp) -> Pose:
        """Undo `forward`."""
        return Quad.of(warp.back(np.array(self.points_at(pose)))).pose_of(self.marked)

    def points_at(self, pose: Pose) -> list[tuple[float, float]]:
        """Return the marked window's five points in the output, for the learned one's pose."""
        return [*(pose.apply(*corner) for corner in self.outline), pose[:2]]


def resting_pose(window: Window, pose: Pose, warp: Warp) -> Pose:
    """Return the pose that counts as unturned: one marked along a ring or a slant, if upright."""

    def tilt(candidate: Pose) -> tuple[bool, int]:
        seen = Quad.forward(window, candidate, warp)
        return not seen.is_upright, round(abs(seen.angle_deg) / 45)

    return min([Pose(*pose[:2]), pose], key=tilt)


def _degrees(direction: complex) -> float:
    return math.degrees(math.atan2(direction.imag, direction.real))

"""Points, poses and regions: x right, y down, angles in degrees from +x towards +y."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from teachline.client.inputs import enum_value
from teachline.v1 import geometry_pb2


class Point(NamedTuple):
    """A point in pixels; (0, 0) is the centre of the top-left pixel."""

    x: float
    y: float


class Rect(NamedTuple):
    """An upright block of whole pixels."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Pose:
    """Where a reference point lies, and how the part is turned and scaled about it."""

    position: tuple[float, float]
    angle_deg: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, x: float, y: float, angle_deg: float = 0.0, scale: float = 1.0) -> "Pose":
        """Return a pose from plain numbers."""
        return cls(Point(x, y), angle_deg, scale)

    def message(self) -> geometry_pb2.Pose2:
        """Return the form for the wire."""
        position = point_message(self.position)
        return geometry_pb2.Pose2(position=position, angle_deg=self.angle_deg, scale=self.scale)


@dataclass(frozen=True)
class Region:
    """A turned rectangle that bounds reference points; relative to `follow`, if that is set."""

    center: tuple[float, float]
    width: float
    height: float
    angle_deg: float = 0.0
    scan_direction: Literal["down", "up", "right", "left"] = "down"
    reverse_scan_lines: bool = False
    follow: Pose | None = None

    @classmethod
    def of_pixels(cls, x: float, y: float, width: float, height: float) -> "Region":
        """Return the region that covers a block of pixels, (x, y) being its top-left one."""
        return cls((x + (width - 1) / 2, y + (height - 1) / 2), width, height)

    def message(self) -> geometry_pb2.Region:
        """Return the form for the wire."""
        return geometry_pb2.Region(
            center=point_message(self.center),
            width=self.width,
            height=self.height,
            angle_deg=self.angle_deg,
            scan_direction=enum_value(
                geometry_pb2.ScanDirection, "SCAN_DIRECTION", self.scan_direction
            ),
            reverse_scan_lines=self.reverse_scan_lines,
            follow=self.follow.message() if self.follow else None,
        )


def point_message(point: tuple[float, float] | None) -> geometry_pb2.Point2 | None:
    """Return the form for the wire."""
    return None if point is None else geometry_pb2.Point2(x=point[0], y=point[1])


def rect_message(rect: tuple[int, int, int, int] | None) -> geometry_pb2.Rect | None:
    """Return the form for the wire."""
    return None if rect is None else geometry_pb2.Rect(**Rect(*rect)._asdict())

"""How a sensor's values become millimetres."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from teachline.engines.space.clouds import Frame, Intrinsics
from teachline.server import fields
from teachline.server.errors import invalid_field
from teachline.server.pixels import Raw
from teachline.v1 import cloud_pb2
from teachline.v1.image_pb2 import PIXEL_FORMAT_COORD3D_ABC32F

_FRAMES: dict[int, Frame | None] = {
    cloud_pb2.CLOUD_FRAME_UNSPECIFIED: None,
    cloud_pb2.CLOUD_FRAME_SENSOR: "sensor",
    cloud_pb2.CLOUD_FRAME_OBJECT: "object",
}
_SMALLEST_MM, _LARGEST_MM = 1e-9, 1e6


class HeightGrid(NamedTuple):
    """See HeightGrid in cloud.proto."""

    x_step_mm: float
    y_step_mm: float
    origin: tuple[float, float, float]


class Viewpoint(NamedTuple):
    """Where a file says that its sensor stood: a position, and a quaternion with w first."""

    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """See CloudGeometry. None is unset."""

    intrinsics: Intrinsics | None = None
    height_grid: HeightGrid | None = None
    depth_scale_mm: float | None = None
    point_unit_mm: float | None = None
    frame: Frame | None = None
    viewpoint: Viewpoint | None = None

    @classmethod
    def of(cls, message: cloud_pb2.CloudGeometry) -> "Geometry":
        """Check and convert a message."""
        fields.choice(message.frame, "geometry.frame", _FRAMES)
        projection = message.WhichOneof("projection")
        return cls(
            intrinsics=_intrinsics(message.intrinsics) if projection == "intrinsics" else None,
            height_grid=_grid(message.height_grid) if projection == "height_grid" else None,
            depth_scale_mm=_unit(message.depth_scale_mm, "geometry.depth_scale_mm"),
            point_unit_mm=_unit(message.point_unit_mm, "geometry.point_unit_mm"),
            frame=_FRAMES[message.frame],
        )

    def over(self, other: "Geometry") -> "Geometry":
        """Return it with what is unset taken from another."""
        projecting = self if self.intrinsics or self.height_grid else other
        return Geometry(
            intrinsics=projecting.intrinsics,
            height_grid=projecting.height_grid,
            depth_scale_mm=self.depth_scale_mm or other.depth_scale_mm,
            point_unit_mm=self.point_unit_mm or other.point_unit_mm,
            frame=self.frame or other.frame,
            viewpoint=self.viewpoint or other.viewpoint,
        )


class RangeData(NamedTuple):
    """A sensor's values, and what is known of how they become millimetres."""

    values: Raw
    geometry: Geometry = Geometry()

    @property
    def unit_mm(self) -> float | None:
        """What a value of 1 stands for, if that is known."""
        is_points = self.values.format == PIXEL_FORMAT_COORD3D_ABC32F
        stated = self.geometry.point_unit_mm if is_points else self.geometry.depth_scale_mm
        return stated or self.values.unit_mm or None

    def with_defaults(self, defaults: Geometry) -> "RangeData":
        """Return it with what it lacks taken from its source. Its unit moves into its values."""
        unit_mm = self.unit_mm or RangeData(self.values, defaults).unit_mm
        geometry = replace(self.geometry.over(defaults), point_unit_mm=None, depth_scale_mm=None)
        return RangeData(replace(self.values, unit_mm=unit_mm or 0.0), geometry)


def vector(message: cloud_pb2.Vector3, field: str) -> tuple[float, float, float]:
    """Check and convert a point or a size."""
    x, y, z = (fields.number(getattr(message, axis), f"{field}.{axis}") for axis in "xyz")
    return x, y, z


def _intrinsics(message: cloud_pb2.Intrinsics) -> Intrinsics:
    return Intrinsics(
        fields.number(message.fx, "intrinsics.fx", 1),
        fields.number(message.fy, "intrinsics.fy", 1),
        fields.number(message.cx, "intrinsics.cx"),
        fields.number(message.cy, "intrinsics.cy"),
    )


def _grid(message: cloud_pb2.HeightGrid) -> HeightGrid:
    steps = message.x_step_mm, message.y_step_mm
    if not all(_SMALLEST_MM <= abs(step) <= _LARGEST_MM for step in steps):
        raise invalid_field(
            f"The steps of height_grid must be from {_SMALLEST_MM:g} to {_LARGEST_MM:g} mm, of "
            f"either sign, but are {steps}."
        )
    return HeightGrid(*steps, vector(message.origin, "height_grid.origin"))


def _unit(value: float, field: str) -> float | None:
    return fields.number(value, field, _SMALLEST_MM, _LARGEST_MM) if value else None

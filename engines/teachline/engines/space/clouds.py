"""What a 3D sensor delivers. NaN, infinity and zero stand for no reading, and keep the grid."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.meshes import Transform

# In the sensor frame z points away from the sensor; in the object frame, towards it.
Frame = Literal["auto", "sensor", "object"]
# Rows x columns. May be read-only or have padded rows.
Readings = NDArray[np.uint16] | NDArray[np.float32]


class Intrinsics(NamedTuple):
    """A pinhole camera, in pixels. The focal lengths are positive."""

    fx: float
    fy: float
    cx: float
    cy: float


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Distances along z, in the sensor frame."""

    readings: Readings
    intrinsics: Intrinsics
    mm_per_unit: float = 1.0


@dataclass(frozen=True, eq=False)
class HeightMap:
    """Readings on a regular grid, as a laser profiler gives them.

    The point of a reading is `origin + step * (column, row, reading)`. No step is zero.
    """

    readings: Readings
    step: tuple[float, float, float]
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    # "auto" is the object frame: a higher z is nearer to the sensor.
    frame: Frame = "auto"


@dataclass(frozen=True, eq=False)
class PointCloud:
    """Points in mm: rows x columns x 3 if organized, or else points x 3. May be read-only."""

    points: NDArray[np.float32]
    frame: Frame = "auto"


Cloud = DepthImage | HeightMap | PointCloud


@dataclass(frozen=True, eq=False)
class Box:
    """A turned box that bounds the centres of parts, given in the cloud's coordinates."""

    # Its own origin is its middle.
    cloud_from_box: Transform
    size: tuple[float, float, float]

    def contains(self, points: NDArray[np.float64], margin: float = 0.0) -> NDArray[np.bool_]:
        """Tell for each row whether it lies inside, or at most `margin` outside."""
        inner = (points - self.cloud_from_box[:3, 3]) @ self.cloud_from_box[:3, :3]
        return np.asarray((np.abs(inner) <= np.divide(self.size, 2) + margin).all(axis=-1))

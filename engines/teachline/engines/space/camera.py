"""How points of the sensor frame fall on a grid of pixels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.clouds import Intrinsics

Floats = NDArray[np.float32]
Vector = tuple[float, float, float]


class Camera(NamedTuple):
    """A pinhole at the origin, or else parallel rays along z, with `fx` and `fy` in pixels a mm."""

    fx: float
    fy: float
    cx: float
    cy: float
    pinhole: bool

    @classmethod
    def of(cls, intrinsics: Intrinsics) -> "Camera":
        """Return a pinhole camera."""
        fx, fy, cx, cy = map(float, intrinsics)
        return cls(fx, fy, cx, cy, True)

    @classmethod
    def parallel(cls, resolution: float, cx: float, cy: float) -> "Camera":
        """Return a camera with the same number of pixels a mm at every distance."""
        return cls(float(resolution), float(resolution), float(cx), float(cy), False)

    def thinned(self, stride: int) -> "Camera":
        """Return the camera of every `stride`th row and column."""
        fx, fy, cx, cy = (value / stride for value in self[:4])
        return Camera(fx, fy, cx, cy, self.pinhole)

    def pixel_sizes(self, depths: Floats) -> Floats:
        """Return the longer side of a pixel at each depth."""
        spread = depths if self.pinhole else np.ones_like(depths)
        return spread / np.float32(min(self.fx, self.fy))

    def pixels(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return the column and the row of each point."""
        lateral = points[..., :2] / points[..., 2:] if self.pinhole else points[..., :2]
        return np.asarray(lateral * np.array(self[:2]) + self[2:4])


@inner_kernel
def project(camera: Camera, x: float, y: float, z: float) -> tuple[float, float]:
    """Return a point's column and row. Behind a pinhole they lie far outside any grid."""
    if not camera.pinhole:
        return camera.fx * x + camera.cx, camera.fy * y + camera.cy
    if not z > 1e-6:
        return -1e9, -1e9
    nearness = 1 / z
    return camera.fx * x * nearness + camera.cx, camera.fy * y * nearness + camera.cy


@inner_kernel
def unproject(camera: Camera, column: float, row: float, z: float) -> Vector:
    """Return the point of a pixel at a depth."""
    spread = z if camera.pinhole else 1.0
    return (column - camera.cx) / camera.fx * spread, (row - camera.cy) / camera.fy * spread, z


@inner_kernel
def pixel_size(camera: Camera, z: float) -> float:
    """Return the longer side of a pixel at a depth."""
    return (z if camera.pinhole else 1.0) / min(camera.fx, camera.fy)


@kernel
def points_of(depth: Floats, camera: Camera) -> Floats:
    """Return rows x columns x 3 points, which are NaN where the depth is not finite."""
    points = np.empty((*depth.shape, 3), np.float32)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            z = depth[row, column] if np.isfinite(depth[row, column]) else np.nan
            x, y, _ = unproject(camera, column, row, z)
            points[row, column, 0] = x if z == z else np.nan
            points[row, column, 1] = y if z == z else np.nan
            points[row, column, 2] = z
    return points

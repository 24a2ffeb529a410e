"""Turns range data and its geometry into the cloud that an engine takes."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.clouds import Cloud, DepthImage, HeightMap, PointCloud
from teachline.engines.space.meshes import Transform
from teachline.engines.space.rotations import Z, rigid, turn
from teachline.server.clouds.files import read_file
from teachline.server.clouds.geometry import Geometry, RangeData, Viewpoint
from teachline.server.errors import invalid_field
from teachline.server.pixels import Raw, invalid_cloud
from teachline.v1.cloud_pb2 import CloudInput

# So many points tell where a sensor stood.
_SAMPLE_SIDE = 64
_LEAST_SHARE_IN_FRONT = 0.95


@dataclass(frozen=True, eq=False)
class Scan:
    """A cloud in millimetres."""

    cloud: Cloud
    # Set if the points were moved to have their sensor at the origin. It leads back.
    given_from_cloud: Transform | None = None


def decode_scan(message: CloudInput, max_pixels: int | None) -> Scan:
    """Return the cloud of an input that brings its own values. It blocks."""
    return scan_of(decode_ranges(message, max_pixels))


def decode_ranges(
    message: CloudInput, max_pixels: int | None, of_frame: RangeData | None = None
) -> RangeData:
    """Return an input's values, or those of the frame that it names, under its geometry."""
    geometry, kind = Geometry.of(message.geometry), message.WhichOneof("kind")
    if of_frame:
        ranges = of_frame
    elif kind == "pixels":
        ranges = RangeData(Raw.of_message(message.pixels).checked(max_pixels))
    elif kind == "encoded":
        ranges = read_file(message.encoded, max_pixels)
    elif kind:
        raise invalid_cloud("A source's frame cannot serve here; send `pixels` or `encoded`.")
    else:
        raise invalid_cloud("The cloud is missing; set its `pixels` or `encoded`.")
    return RangeData(ranges.values, geometry.over(ranges.geometry))


def scan_of(ranges: RangeData) -> Scan:
    """Return range data as a cloud. Unless points must move, it shares their memory."""
    values, geometry, scale = ranges.values.readings(), ranges.geometry, ranges.unit_mm or 1.0
    if values.ndim == 3:
        return _points(values, scale, geometry)
    if geometry.height_grid:
        x_step, y_step, origin = geometry.height_grid
        return Scan(HeightMap(values, (x_step, y_step, scale), origin, geometry.frame or "auto"))
    if geometry.intrinsics is None:
        raise invalid_cloud(
            "A depth image needs its camera's intrinsics (fx, fy, cx, cy), and a height map the "
            "steps of its grid. Give one of them with the request, or to the source."
        )
    if geometry.frame == "object":
        raise invalid_field("A depth image is in the sensor frame; leave geometry.frame unset.")
    return Scan(DepthImage(values, geometry.intrinsics, scale))


def _points(grid: NDArray[np.float32], unit_mm: float, geometry: Geometry) -> Scan:
    given_from_sensor = _sensor_pose(grid, geometry)
    with np.errstate(over="ignore", invalid="ignore"):
        if given_from_sensor is not None:
            grid = _seen_from(given_from_sensor, grid)
            given_from_sensor[:3, 3] *= unit_mm
            geometry = replace(geometry, frame="sensor")
        if unit_mm != 1:
            grid = grid * np.float32(unit_mm)
    points = grid.reshape(-1, 3) if 1 in grid.shape[:2] else grid
    return Scan(PointCloud(points, geometry.frame or "auto"), given_from_sensor)


def _sensor_pose(grid: NDArray[np.float32], geometry: Geometry) -> Transform | None:
    """Return a file's viewpoint, if the points were seen from there.

    Many writers keep the points in the sensor's frame, and state a viewpoint only for display.
    """
    if geometry.viewpoint is None or geometry.frame:
        return None
    pose = _transform(geometry.viewpoint)
    is_organized = 1 not in grid.shape[:2]
    wanted = _SAMPLE_SIDE if is_organized else _SAMPLE_SIDE**2
    sample = grid[:: max(1, grid.shape[0] // wanted), :: max(1, grid.shape[1] // wanted)]
    is_reading = np.isfinite(sample).all(axis=-1) & sample.any(axis=-1)
    if not is_reading.any():
        return None
    given = sample[is_reading].astype(np.float64)
    seen = (given - pose[:3, 3]) @ pose[:3, :3]
    if np.mean(seen[:, 2] > 0) < _LEAST_SHARE_IN_FRONT:
        return None
    pixels = np.argwhere(is_reading)
    if is_organized and _pinhole_misfit(given, pixels) < _pinhole_misfit(seen, pixels):
        return None
    return pose


def _transform(viewpoint: Viewpoint) -> Transform:
    cosine, *axis = viewpoint.orientation
    sine = math.hypot(*axis)
    angle_deg = 2 * math.degrees(math.atan2(sine, cosine))
    return rigid(turn(np.divide(axis, sine) if sine else Z, angle_deg), viewpoint.position)


def _pinhole_misfit(points: NDArray[np.float64], pixels: NDArray[np.intp]) -> float:
    """Return how far pixels lie from where a camera at the origin would have seen their points."""
    if (points[:, 2] < 1e-9).any():
        return np.inf
    rays = points / points[:, 2:]
    return float(np.abs(rays @ np.linalg.lstsq(rays, pixels)[0] - pixels).mean())


def _seen_from(pose: Transform, grid: NDArray[np.float32]) -> NDArray[np.float32]:
    moved = np.asarray(cv2.transform(grid, np.linalg.inv(pose)[:3]), np.float32)
    # A point at zero is no reading, and must not become one.
    moved[~grid.any(axis=-1)] = np.nan
    return moved

"""Works out, from its points alone, how the sensor of a cloud looked at it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.camera import Camera, Floats
from teachline.engines.space.clouds import Frame
from teachline.engines.space.meshes import Transform
from teachline.engines.space.planes import largest_plane
from teachline.engines.space.rotations import rigid

Table = NDArray[np.float64]
SENSOR_FROM_OBJECT_FRAME = np.diag([1.0, -1.0, -1.0, 1.0])
_EXACT_PX = 0.1
# A lens bends rays by less than this share of the picture's width.
_DISTORTION = 0.05
# The tangent of the widest angle between a sensor's axis and a ray.
_WIDEST_RAY = 2.0


class Sight(NamedTuple):
    """A sensor's pose and lens. Its focal lengths are negative if the grid is mirrored."""

    sensor_from_cloud: Transform
    camera: Camera
    # How far the points lie from the pixels that hold them.
    error_px: float


def sight_of_grid(points: Floats, pixels: Table, frame: Frame, part_mm: float) -> Sight | None:
    """Explain some points of an organized cloud and their columns and rows, if they are ordered."""
    loose_px = _DISTORTION * float(np.ptp(pixels, axis=0).max())
    at_origin = None
    if frame != "object" and points[:, 2].min() > 0:
        at_origin = _fit_axes(points, pixels, np.eye(4), pinhole=True)
    parallel = _fit_axes(points, pixels, np.eye(4), pinhole=False)
    if at_origin and at_origin.error_px < min(_EXACT_PX, 2 * parallel.error_px + 1e-3):
        return at_origin
    if parallel.error_px > _EXACT_PX and (anywhere := _fit_pinhole(points, pixels)):
        return anywhere
    if at_origin and at_origin.error_px < min(loose_px, parallel.error_px):
        return at_origin
    if parallel.error_px > loose_px:
        return None
    if frame == "auto":
        mirrored = parallel.camera.fx * parallel.camera.fy < 0
        frame = _side_of_floor(points, part_mm) or ("object" if mirrored else "sensor")
    turned = SENSOR_FROM_OBJECT_FRAME if frame == "object" else np.eye(4)
    return _fit_axes(points, pixels, turned, pinhole=False)


def sight_of_heap(points: Floats, frame: Frame, part_mm: float) -> tuple[Transform, bool]:
    """For some points of an unorganized cloud, return the sensor's pose and if it is a pinhole."""
    in_front = np.mean(np.abs(points[:, :2]).max(axis=1) < _WIDEST_RAY * points[:, 2]) > 0.999
    if frame == "auto":
        frame = _side_of_floor(points, part_mm) or ("sensor" if in_front else "object")
    if frame == "object":
        return SENSOR_FROM_OBJECT_FRAME, False
    return np.eye(4), bool(in_front)


def _side_of_floor(points: Floats, part_mm: float) -> Frame | None:
    """Things stand on a floor, towards the sensor. Return None if there is no clear floor."""
    tolerance = 0.02 * part_mm
    plane = largest_plane(points, tolerance)
    heights = plane.heights(points)
    floor = points[np.abs(heights) <= tolerance, :2]
    if len(floor) < 0.2 * len(points) or plane.normal[2] < 0.5:
        return None
    low, high = np.percentile(floor, [2, 98], axis=0)
    if (high - low).min() < part_mm:
        return None
    # What lies beside a table may well be lower than it.
    over = ((points[:, :2] > low) & (points[:, :2] < high)).all(axis=1)
    lower, higher = (np.sum(over & (side * heights > 2 * tolerance)) for side in (-1, 1))
    if max(lower, higher) < 3 + 4 * min(lower, higher):
        return None
    return "object" if higher > lower else "sensor"


def _fit_axes(points: Floats, pixels: Table, sensor_from_cloud: Transform, pinhole: bool) -> Sight:
    """Fit the lens of a sensor whose pose is known, and whose columns run along x."""
    seen = points @ sensor_from_cloud[:3, :3].T + sensor_from_cloud[:3, 3]
    rays = Camera(1, 1, 0, 0, pinhole).pixels(seen)
    offsets = rays - rays.mean(axis=0)
    focal = (offsets * pixels).sum(axis=0) / np.maximum((offsets**2).sum(axis=0), 1e-30)
    fx, fy = focal.tolist()
    cx, cy = (pixels - rays * focal).mean(axis=0).tolist()
    camera = Camera(fx, fy, cx, cy, pinhole)
    error_px = float(np.percentile(np.abs(camera.pixels(seen) - pixels).max(axis=1), 99.5))
    return Sight(sensor_from_cloud, camera, error_px if fx * fy else np.inf)


def _fit_pinhole(points: Floats, pixels: Table) -> Sight | None:
    """Fit a pinhole at any pose, as for a cloud in a robot's frame, by the direct linear method."""
    middle, spread = points.mean(axis=0, dtype=np.float64), float(points.std(axis=0).max())
    scale = float(pixels.max())
    if not spread * scale > 0:
        return None
    rows = np.column_stack([(points - middle) / spread, np.ones(len(points))])
    none = np.zeros_like(rows)
    columns, lines = np.split(pixels / scale, 2, axis=1)
    system = np.block([[rows, none, -columns * rows], [none, rows, -lines * rows]])
    strengths, solutions = np.linalg.eigh(system.T @ system)
    # Points on a plane leave the answer open.
    if strengths[1] < 25 * abs(strengths[0]):
        return None
    projection = solutions[:, 0].reshape(3, 4) * np.sign(solutions[-1, 0])
    if np.linalg.cond(projection[:, :3]) > 1e4:
        return None
    if np.linalg.det(projection[:, :3]) < 0:
        projection[1] *= -1
    _, rotation, center = cv2.decomposeProjectionMatrix(projection)[:3]
    position = middle + spread * center[:3, 0] / center[3, 0]
    sensor_from_cloud = rigid(rotation, -rotation @ position)
    if ((points - position) @ rotation[2]).min() <= 0:
        return None
    sight = _fit_axes(points, pixels, sensor_from_cloud, pinhole=True)
    return sight if sight.error_px < 5 * _EXACT_PX else None

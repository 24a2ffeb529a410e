"""Finds floors and walls: planes that are too large to belong to a part."""

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.space.camera import Camera, Floats, pixel_size
from teachline.engines.space.planes import Plane, largest_plane

Flags = NDArray[np.bool_]
_MOST_PLANES = 5
_SAMPLES = 2500
_LEAST_SHARE = 0.04


def ground_of(points: Floats, camera: Camera, tolerance_px: float, part_mm: float) -> Flags:
    """Return which pixels lie on such a plane."""
    ground = np.zeros(points.shape[:2], np.bool_)
    stride = max(1, round(np.sqrt(ground.size / _SAMPLES)))
    some = points[stride // 2 :: stride, stride // 2 :: stride].reshape(-1, 3)
    some = some[np.isfinite(some[:, 2])]
    least = max(12, _LEAST_SHARE * len(some))
    for _ in range(_MOST_PLANES):
        if len(some) < least:
            break
        tolerances = tolerance_px / min(camera[:2]) * (some[:, 2] if camera.pinhole else 1)
        plane = largest_plane(some, tolerances)
        heights = np.abs(plane.heights(some))
        if np.sum(heights <= tolerances) < least:
            break
        sides = _sides(points, camera, plane, tolerance_px)
        if _carries_parts(sides, points, part_mm):
            ground |= sides == 0
        some = some[heights > 2 * tolerances]
    return ground


@kernel
def _sides(points: Floats, camera: Camera, plane: Plane, tolerance_px: float) -> NDArray[np.int8]:
    """Return 0 for each pixel on a plane, 1 if it is seen through it, and else -1."""
    sides = np.empty(points.shape[:2], np.int8)
    x, y, z = plane.normal
    towards = -1 if camera.pinhole and plane.offset < 0 else 1
    for row in range(points.shape[0]):
        for column in range(points.shape[1]):
            depth = points[row, column, 2]
            height = points[row, column, 0] * x + points[row, column, 1] * y + depth * z
            beyond = towards * (height - plane.offset)
            tolerance = tolerance_px * pixel_size(camera, depth)
            sides[row, column] = (
                0 if abs(beyond) <= tolerance else 1 if beyond > 3 * tolerance else -1
            )
    return sides


def _carries_parts(sides: NDArray[np.int8], points: Floats, part_mm: float) -> bool:
    """Tell whether one piece of the plane is wider than a part, with little seen through it.

    The tops of parts that lie side by side form a plane too, but the floor shows between them.
    """
    # Any gap parts two pieces, even in the coarser picture.
    on = cv2.erode((sides == 0).view(np.uint8), np.ones((2, 2), np.uint8))[::2, ::2]
    count, pieces, sizes, _ = cv2.connectedComponentsWithStats(on, connectivity=4)
    if count < 2:
        return False
    piece = (pieces == 1 + sizes[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)
    (outline, *_), _ = cv2.findContours(piece, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(outline)[:, 0]
    corners = points[2 * hull[:, 1], 2 * hull[:, 0]]
    if np.linalg.norm(corners[:, None] - corners, axis=2).max() < 1.2 * part_mm:
        return False
    within = cv2.fillConvexPoly(np.zeros_like(piece), hull, (1,)).view(np.bool_)
    through = np.count_nonzero(within & (sides[::2, ::2] == 1))
    return bool(through < 0.08 * np.count_nonzero(piece))

"""Finds floors and walls: planes that are too large to belong to a part."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Camera, Floats, pixel_size
from teachline.engines.space.planes import Plane, largest_plane

Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
# Extents are worked out on every other row and column.
COARSE = 2
_MOST_PLANES = 6
_MOST_PIECES = 12
_SAMPLES = 2500
_LEAST_SHARE = 0.03
_ON, _THROUGH = 1, 2


class Ground(NamedTuple):
    """Up to a few planes."""

    # Which pixels lie on one.
    pixels: Flags
    # Rows of a normal that points into the ground, an offset, and a tolerance in pixel sizes.
    planes: Floats
    # On the coarse grid, one bit for each plane that stretches behind that pixel.
    backing: Bytes


def ground_of(
    points: Floats, camera: Camera, tolerance_px: float, part_mm: float, band_mm: float
) -> Ground:
    """Find them, the largest first. A point lies on one within the tolerance or the band."""
    planes: list[Floats] = []
    backing = np.zeros(points[::COARSE, ::COARSE, 0].shape, np.uint8)
    known = np.zeros(backing.shape, np.bool_)
    stride = max(1, round(np.sqrt(points[..., 0].size / _SAMPLES)))
    some = points[stride // 2 :: stride, stride // 2 :: stride].reshape(-1, 3)
    some = some[np.isfinite(some[:, 2])]
    least = max(12, _LEAST_SHARE * len(some))
    for _ in range(_MOST_PLANES):
        if len(some) < least:
            break
        pixel_mm = camera.pixel_sizes(some[:, 2])
        band_px = max(tolerance_px, band_mm / float(np.median(pixel_mm)))
        plane = largest_plane(some, band_px * pixel_mm)
        heights = np.abs(plane.heights(some)) / pixel_mm
        if np.sum(heights <= band_px) < least:
            break
        # A sensor bends a plane by more than its noise shows.
        spread = float(np.median(heights[heights < 2 * band_px])) / 0.6745
        band_px = min(max(band_px, 2.5 * spread), 1.5 * band_px)
        if camera.pinhole and plane.offset < 0:
            plane = Plane(-plane.normal, -plane.offset)
        row = np.array([*plane.normal, plane.offset, band_px], np.float32)
        # Where it crosses known ground, a plane is not thereby one large piece.
        sides = _sides(points, camera, row)
        sides[known & (sides == _ON)] = 0
        extent = _extent(sides, points[::COARSE, ::COARSE], part_mm)
        if extent.any():
            known |= (sides == _ON) & extent.view(np.bool_)
            backing |= extent << len(planes)
            planes.append(row)
        some = some[heights > 1.5 * band_px]
    table = np.array(planes, np.float32).reshape(-1, 5)
    return Ground(_pixels_on(points, camera, table, backing), table, backing)


def _extent(sides: Bytes, points: Floats, part_mm: float) -> Bytes:
    """Return the hulls of a plane's pieces that are wider than a part and hide all behind them.

    The tops of parts that lie side by side form a plane too, but the floor shows between them.
    """
    # Where the plane only cuts through something, its trace is thin.
    on = cv2.erode((sides == _ON).view(np.uint8), np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(on, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    extent = np.zeros(sides.shape, np.uint8)
    for outline in sorted(outlines, key=cv2.contourArea)[-_MOST_PIECES:]:
        hull = cv2.convexHull(outline)[:, 0].astype(np.int32)
        corners = points[hull[:, 1], hull[:, 0]]
        if np.linalg.norm(corners[:, None] - corners, axis=2).max() < 1.2 * part_mm:
            continue
        left, top, width, height = cv2.boundingRect(hull)
        window = np.s_[top : top + height, left : left + width]
        within = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(within, hull - (left, top), (255,))
        found = sides[window] & within
        if np.count_nonzero(found == _THROUGH) < 0.1 * np.count_nonzero(found == _ON):
            extent[window] |= within & 1
    return np.asarray(cv2.dilate(extent, np.ones((5, 5), np.uint8)), np.uint8)


@inner_kernel
def _beyond(points: Floats, row: int, column: int, camera: Camera, plane: Floats) -> float:
    """Return how many tolerances a pixel lies beyond a plane."""
    x, y, z = points[row, column, 0], points[row, column, 1], points[row, column, 2]
    return float(
        (x * plane[0] + y * plane[1] + z * plane[2] - plane[3]) / (plane[4] * pixel_size(camera, z))
    )


@kernel
def _sides(points: Floats, camera: Camera, plane: Floats) -> Bytes:
    """Tell for the coarse grid which pixels lie on a plane, and which are seen through it."""
    sides: Bytes = np.empty(points[::COARSE, ::COARSE, 0].shape, np.uint8)
    rows, columns = sides.shape
    for row in range(rows):
        for column in range(columns):
            beyond = _beyond(points, COARSE * row, COARSE * column, camera, plane)
            # A gap of one pixel must part two pieces, so the next along the diagonal counts too.
            after = (
                min(COARSE * row + 1, len(points) - 1),
                min(COARSE * column + 1, points.shape[1] - 1),
            )
            is_on = (abs(beyond) <= 1) & ~(_beyond(points, after[0], after[1], camera, plane) > 2)
            sides[row, column] = _ON * is_on + _THROUGH * (beyond > 3)
    return sides


@kernel
def _pixels_on(points: Floats, camera: Camera, planes: Floats, backing: Bytes) -> Flags:
    pixels = np.zeros(points.shape[:2], np.bool_)
    for number, plane in enumerate(planes):
        for row in range(points.shape[0]):
            for column in range(points.shape[1]):
                if backing[row // COARSE, column // COARSE] >> number & 1:
                    pixels[row, column] |= abs(_beyond(points, row, column, camera, plane)) <= 1
    return pixels

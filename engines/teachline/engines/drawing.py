"""Draws flat parts at exactly known poses, for the demo, warm-ups, tests and benchmarks."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.geometry import Pose
from teachline.engines.samples import Image

# Closed polygons of (x, y) about the part's reference point. One inside another is a hole.
Outline = Sequence[NDArray[np.float64]]

_PIECE_PX = 0.1


def polygon(*corners: tuple[float, float]) -> NDArray[np.float64]:
    """Return a closed polygon."""
    return np.array(corners, dtype=np.float64)


def circle(x: float, y: float, radius: float) -> NDArray[np.float64]:
    """Return a circle as a fine polygon."""
    angles = np.linspace(0, 2 * math.pi, 180, endpoint=False)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


# A plate without symmetry, 160 x 120 pixels at scale 1.
BRACKET: Outline = (
    polygon((-80, -60), (50, -60), (80, -30), (80, 5), (5, 5), (-20, 30), (-20, 60), (-80, 60)),
    circle(-50, -30, 15),
    circle(-50, 35, 9),
    polygon((0, -38), (45, -38), (45, -20), (0, -20)),
)


def draw(canvas: NDArray[np.float32], outline: Outline, pose: Pose, grey: float) -> None:
    """Paint a part onto a canvas, each pixel by the share of it that the part covers."""
    placed = [np.array([pose.apply(x, y) for x, y in contour]) for contour in outline]
    points = np.concatenate(placed)
    size = canvas.shape[::-1]
    left, top = np.clip(np.floor(points.min(axis=0)).astype(int) - 1, 0, size)
    right, bottom = np.clip(np.ceil(points.max(axis=0)).astype(int) + 2, 0, size)
    area = canvas[top:bottom, left:right]
    if area.size == 0:
        return
    covered = np.zeros(area.shape)
    for contour in placed:
        covered = np.abs(covered - _coverage(contour - (left, top), *area.shape))
    area += covered * (grey - area)


def _coverage(contour: NDArray[np.float64], height: int, width: int) -> NDArray[np.float64]:
    """Return the share of each pixel inside a polygon.

    Each short piece of the boundary adds its height to all that lies to its right.
    """
    closed = np.vstack([contour, contour[:1]]) + 0.5
    corners = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))])
    along = np.union1d(corners, np.arange(0, corners[-1], _PIECE_PX))
    x, y = (np.interp(along, corners, closed[:, axis]) for axis in (0, 1))
    y = np.clip(y, 0, height)
    middle_x, rises = np.clip((x[1:] + x[:-1]) / 2, 0, width), np.diff(y)
    # A piece that crosses into the next row is split between the two.
    rows = np.minimum(np.minimum(y[1:], y[:-1]), height - 1).astype(int)
    in_row = np.diff(np.minimum([y[:-1], y[1:]], rows + 1), axis=0)[0]
    columns, right_share = middle_x.astype(int), middle_x % 1
    steps = np.zeros((height + 1, width + 2))
    for row, rise in ((rows, in_row), (rows + 1, rises - in_row)):
        np.add.at(steps, (row, columns), rise * (1 - right_share))
        np.add.at(steps, (row, columns + 1), rise * right_share)
    return np.asarray(np.abs(np.cumsum(steps, axis=1))[:height, :width])


def photograph(
    canvas: NDArray[np.float32], *, blur_px: float = 0.8, noise: float = 0.0, seed: int = 0
) -> Image:
    """Return what a camera would see of a canvas: blurred, noisy (in grey levels) and 8-bit."""
    blurred = cv2.GaussianBlur(canvas, (0, 0), blur_px)
    grain = np.random.default_rng(seed).standard_normal(canvas.shape, dtype=np.float32)
    return np.asarray(np.clip(np.rint(blurred + noise * grain), 0, 255), dtype=np.uint8)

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

_SUPERSAMPLING = 8
_FRACTION_BITS = 4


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
    fine = np.zeros((area.shape[0] * _SUPERSAMPLING, area.shape[1] * _SUPERSAMPLING), np.uint8)
    fine_contours = [(contour - (left, top) + 0.5) * _SUPERSAMPLING - 0.5 for contour in placed]
    fixed_point = [np.rint(c * 2**_FRACTION_BITS).astype(np.int32) for c in fine_contours]
    cv2.fillPoly(fine, fixed_point, (255,), shift=_FRACTION_BITS)
    covered = cv2.resize(fine, area.shape[::-1], interpolation=cv2.INTER_AREA) / 255
    area += covered * (grey - area)


def photograph(
    canvas: NDArray[np.float32], *, blur_px: float = 0.8, noise: float = 0.0, seed: int = 0
) -> Image:
    """Return what a camera would see of a canvas: blurred, noisy (in grey levels) and 8-bit."""
    blurred = cv2.GaussianBlur(canvas, (0, 0), blur_px)
    grain = np.random.default_rng(seed).standard_normal(canvas.shape, dtype=np.float32)
    return np.asarray(np.clip(np.rint(blurred + noise * grain), 0, 255), dtype=np.uint8)

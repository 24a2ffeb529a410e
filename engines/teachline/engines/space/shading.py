"""A picture of a cloud: brighter where it is nearer, with its slopes lit."""

import cv2
import numpy as np

from teachline.engines.samples import Image
from teachline.engines.space.camera import Floats
from teachline.engines.space.clouds import PointCloud


def shade(cloud: PointCloud) -> Image:
    """Return an RGB picture of an organized cloud in the sensor frame. No reading is black."""
    points = cloud.points
    read = np.isfinite(points[..., 2])
    if not read.any():
        return np.zeros(points.shape, np.uint8)
    depths = points[..., 2][read]
    near, far = np.percentile(depths[:: 1 + len(depths) // 50_000], [0.5, 98])
    nearness = np.clip((far - points[..., 2]) / max(far - near, 1e-9), 0, 1)
    grey = np.nan_to_num((90 + 165 * nearness) * (0.45 + 0.55 * _lighting(points)))
    return np.asarray(cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB), np.uint8)


def _lighting(points: Floats) -> Floats:
    """Return how squarely each pixel faces a lamp above the sensor's left shoulder."""
    padded = np.pad(points, ((1, 1), (1, 1), (0, 0)), mode="edge")
    across, down = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    normals = np.cross(across, down)
    lengths = np.maximum(np.linalg.norm(normals, axis=2), 1e-20)
    facing = normals @ np.array([0.35, 0.35, 0.87], np.float32) / lengths
    return np.asarray(np.nan_to_num(facing, nan=0.4).clip(0, 1), np.float32)

"""Sub-pixel edge points of a picture, for learning. Searching needs faster, narrower tools."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.samples import Image

# One edge point a row. The unit normal points from dark to bright, and the contrast is the rise
# in grey levels over two pixels along it.
Edges = NDArray[np.float32]
X, Y, NORMAL_X, NORMAL_Y, CONTRAST = range(5)
EDGE_COLUMNS = 5


def gradients(grey: Image) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the rise in grey levels over two pixels, along x and along y."""
    along_x = cv2.Sobel(grey, cv2.CV_32F, 1, 0, scale=0.25, borderType=cv2.BORDER_REPLICATE)
    along_y = cv2.Sobel(grey, cv2.CV_32F, 0, 1, scale=0.25, borderType=cv2.BORDER_REPLICATE)
    return along_x, along_y


def gradient_points(grey: Image, min_contrast: float) -> Edges:
    """Return every pixel with enough contrast, on an edge's flanks too."""
    along_x, along_y = gradients(grey)
    contrast = np.hypot(along_x, along_y)
    strong = contrast >= min_contrast
    rows, columns = np.nonzero(strong)
    normal_x, normal_y = along_x[strong] / contrast[strong], along_y[strong] / contrast[strong]
    return np.column_stack([columns, rows, normal_x, normal_y, contrast[strong]]).astype(np.float32)


def find_edges(grey: Image, min_contrast: float) -> Edges:
    """Return the points where the gradient peaks across the edge, about one per pixel of edge."""
    along_x, along_y = gradients(grey)
    contrast = np.hypot(along_x, along_y)
    rows, columns = np.nonzero(contrast[1:-1, 1:-1] >= min_contrast)
    rows, columns = rows + 1, columns + 1
    step_x = (np.abs(along_x[rows, columns]) >= np.abs(along_y[rows, columns])).astype(int)
    step_y = 1 - step_x
    before = contrast[rows - step_y, columns - step_x]
    peak = contrast[rows, columns]
    after = contrast[rows + step_y, columns + step_x]
    is_peak = (peak > before) & (peak >= after)
    offset = 0.5 * (before - after) / np.where(is_peak, before - 2 * peak + after, -1)
    edges = np.column_stack(
        [
            columns + offset * step_x,
            rows + offset * step_y,
            along_x[rows, columns] / peak,
            along_y[rows, columns] / peak,
            peak,
        ]
    )
    return np.asarray(edges[is_peak], dtype=np.float32)


def edge_lengths(edges: Edges) -> NDArray[np.float64]:
    """Return the pixels of edge that each point stands for: 1 when upright, 1.41 when diagonal."""
    return np.asarray(1 / np.abs(edges[:, [NORMAL_X, NORMAL_Y]]).max(axis=1), dtype=np.float64)


def run_lengths(edges: Edges, pixel_size: float) -> NDArray[np.int32]:
    """Return, for each point, how many pixels its connected run of edge has."""
    if len(edges) == 0:
        return np.empty(0, np.int32)
    columns, rows = np.rint(edges[:, [X, Y]] / pixel_size).astype(int).T
    marked = np.zeros((rows.max() + 1, columns.max() + 1), np.uint8)
    marked[rows, columns] = 1
    _, runs, statistics, _ = cv2.connectedComponentsWithStats(marked, connectivity=8)
    return np.asarray(statistics[runs[rows, columns], cv2.CC_STAT_AREA], dtype=np.int32)


def spread_sample(edges: Edges, weights: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """Choose up to `count` points by their weights, evenly over place and direction."""
    weighted = np.flatnonzero(weights > 0)
    if len(weighted) <= count:
        return weighted
    direction = np.arctan2(edges[:, NORMAL_Y], edges[:, NORMAL_X])
    quadrant = np.rint(direction / (np.pi / 2)).astype(int) % 4
    order = np.lexsort((_z_order(edges), quadrant))
    # No point can be chosen twice, so a heavy one passes its surplus on to the others.
    chance = weights[order] / weights.sum() * count
    for _ in range(8):
        chance = np.minimum(chance, 1)
        chance *= count / chance.sum()
    chosen = np.searchsorted(np.cumsum(chance), np.arange(count) + 0.5)
    return np.asarray(order[np.unique(chosen)], dtype=np.intp)


def leverages(edges: Edges, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return how much each point pins a pose about (0, 0) down in a way that few others do."""
    x, y, normal_x, normal_y = edges[:, [X, Y, NORMAL_X, NORMAL_Y]].astype(float).T
    by_turn = (x * normal_y - y * normal_x) / np.hypot(x, y).max(initial=1)
    effects = np.column_stack([normal_x, normal_y, by_turn])
    # The floor keeps the noise on a disc's rim from passing for knowledge of its angle.
    floor = (2e-3 * weights.sum() + 1e-9) * np.eye(3)
    information = effects.T @ (effects * weights[:, None]) + floor
    return np.asarray(np.sum(effects @ np.linalg.inv(information) * effects, axis=1))


def steering_sample(edges: Edges, count: int) -> Edges:
    """Choose points mostly by length of outline, but never miss the notch on a disc."""
    if len(edges) <= count:
        return edges
    lengths = edge_lengths(edges)
    leverage = lengths * leverages(edges, lengths)
    weights = 0.7 * lengths / lengths.sum() + 0.3 * leverage / leverage.sum()
    return np.asarray(edges[spread_sample(edges, weights, count)])


def extent(edges: Edges) -> float:
    """Return the side of a square as large as the edges' tightest box."""
    _, (width, height), _ = cv2.minAreaRect(np.ascontiguousarray(edges[:, [X, Y]]))
    return float(np.sqrt(width * height))


def _z_order(edges: Edges) -> NDArray[np.int64]:
    """Number the points along a curve that keeps neighbours together."""
    offsets = edges[:, [X, Y]] - edges[:, [X, Y]].min(axis=0)
    cells = (offsets / max(offsets.max(), 1) * 1023).astype(np.int64)
    number = np.zeros(len(edges), np.int64)
    for bit in range(10):
        number |= ((cells[:, 0] >> bit) & 1) << (2 * bit)
        number |= ((cells[:, 1] >> bit) & 1) << (2 * bit + 1)
    return number

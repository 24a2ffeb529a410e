"""Lays taught grey values on a frame: reads them there, and moves the pose until they agree."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cutouts import Cutout
from teachline.engines.edges import (
    CONTRAST,
    EDGE_COLUMNS,
    X,
    Y,
    gradient_points,
    leverages,
    spread_sample,
)
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.placement import Freedom, Placement, solve
from teachline.engines.pyramid import build_pyramid
from teachline.engines.samples import Image
from teachline.engines.subpixel import grey_on, ray_at

# A row of slopes is an edge point, about the window's middle, followed by its grey value.
Slopes = NDArray[np.float32]
GREY = EDGE_COLUMNS
SLOPE_COLUMNS = GREY + 1
_DAMPING = 1e-3


class Effort(NamedTuple):
    """A fit ends after some rounds, or once it moves less than so many pixels of its image."""

    rounds: int
    settled_px: float


GLANCE, ROUGH, EXACT = Effort(1, 0.0), Effort(6, 0.15), Effort(8, 0.02)


class Level:
    """A cutout as one pyramid level shows it. Points are in its own pixels, about its middle."""

    def __init__(self, cutout: Cutout, level: int) -> None:
        self.cutout = cutout
        self.step = 2**level
        height, width = cutout.grey.shape
        self._margin = 4 * self.step
        self._middle = np.array([width - 1, height - 1]) / 2
        self._image = build_pyramid(cutout.filled(self._margin), level)[level]

    def grid(self) -> NDArray[np.float32]:
        """Return the known pixels of the level, but for those that the window's border blurs."""
        rows, columns = np.indices(self._image.shape).reshape(2, -1)
        points = np.column_stack([columns, rows]) * self.step - self._margin - self._middle
        return np.asarray(points[self.knows(points)], dtype=np.float32)

    def knows(self, points: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Tell which points have only known pixels close around them."""
        reach, (x, y) = (self.step - 1) / 2, (points[:, :2] + self._middle).T
        sides = ((0, 0), (-reach, 0), (reach, 0), (0, -reach), (0, reach))
        return np.asarray(np.all([self.cutout.knows(x + a, y + b) for a, b in sides], axis=0))

    def greys(self, points: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return the level's grey values at points."""
        x, y = (self._middle + self._margin).tolist()
        at = Placement(x, y, 0.0, 1.0, 1.0)
        return greys_at(self._image, 1 / self.step, np.array(points[:, :2], np.float32), at)

    def slopes(self, count: int) -> Slopes:
        """Return up to `count` points that pin the pose down."""
        points = gradient_points(self._image, 0.2)
        points[:, [X, Y]] = points[:, [X, Y]] * self.step - self._margin - self._middle
        points = points[self.knows(points)]
        weights = points[:, CONTRAST].astype(float) ** 2
        if len(points) > count:
            influence = weights * leverages(points, weights)
            points = points[spread_sample(points, influence, count)]
        return np.column_stack([points, self.greys(points)]).astype(np.float32)


@kernel
def greys_at(
    image: Image, zoom: float, points: NDArray[np.float32], at: Placement
) -> NDArray[np.float32]:
    """Return the grey values under points (x, y, ...) in an image `zoom` times the frame's size.

    They are negated where the placement's polarity is reversed.
    """
    greys = np.empty(len(points), np.float32)
    _write_greys(image, zoom, points, at, greys)
    return greys


@inner_kernel
def _write_greys(
    image: Image,
    zoom: float,
    points: NDArray[np.float32],
    at: Placement,
    greys: NDArray[np.float32],
) -> None:
    cos, sin = zoom * at.scale * math.cos(at.angle), zoom * at.scale * math.sin(at.angle)
    for index in range(len(points)):
        x, y = points[index, X], points[index, Y]
        ray = ray_at(zoom * at.x + cos * x - sin * y, zoom * at.y + sin * x + cos * y, 0.0, 0.0)
        greys[index] = at.polarity * grey_on(image, ray, 0)


@inner_kernel
def agreement(
    seen: NDArray[np.float32], taught: NDArray[np.float32], column: int
) -> tuple[float, float, float]:
    """Return the correlation of values with a table's column, and their gain and offset."""
    count = max(1, len(seen))
    seen_sum, taught_sum, seen_squares, taught_squares, products = 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(len(seen)):
        value, own = np.float64(seen[index]), np.float64(taught[index, column])
        seen_sum, taught_sum = seen_sum + value, taught_sum + own
        seen_squares, taught_squares = seen_squares + value * value, taught_squares + own * own
        products += value * own
    # The floor makes a flat frame correlate with nothing.
    seen_spread = math.sqrt(max(seen_squares - seen_sum**2 / count, 1e-3 * count))
    taught_spread = math.sqrt(max(taught_squares - taught_sum**2 / count, 1e-9))
    gain = seen_spread / taught_spread
    correlation = (products - seen_sum * taught_sum / count) / (seen_spread * taught_spread)
    return correlation, gain, (seen_sum - gain * taught_sum) / count


@kernel
def align(
    image: Image,
    zoom: float,
    slopes: Slopes,
    start: Placement,
    radius: float,
    freedom: Freedom,
    effort: Effort,
) -> Placement:
    """Move a placement until the grey values agree, whatever the light. It reaches about a pixel.

    The slopes must be of the level that matches the image.
    """
    seen = np.empty(len(slopes), np.float32)
    offsets, weights = np.empty(len(slopes)), np.empty(len(slopes))
    at, step = start, 1 / (zoom * start.scale)
    for _ in range(effort.rounds):
        _write_greys(image, zoom, slopes, at, seen)
        _, gain, offset = agreement(seen, slopes, GREY)
        for index in range(len(slopes)):
            # CONTRAST is the rise over two pixels.
            rise = slopes[index, CONTRAST] / (2 * step)
            offsets[index] = (slopes[index, GREY] - (seen[index] - offset) / gain) / rise
            weights[index] = rise * rise
        at, movement = solve(slopes, offsets, weights, at, radius, freedom, _DAMPING)
        if not movement > effort.settled_px * step:
            break
    return at

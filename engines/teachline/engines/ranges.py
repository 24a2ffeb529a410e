"""Steps through ranges of angles and scales, and through the frame in tiles."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from teachline.engines.geometry import Region

# Left, top, right and bottom, in pixels of the full frame.
Bounds = tuple[float, float, float, float]


def angle_range(min_angle_deg: float, max_angle_deg: float) -> tuple[float, float]:
    """Return a range in radians, cut to one turn."""
    start = math.radians(min_angle_deg)
    return start, min(math.radians(max_angle_deg), start + math.tau)


def even_steps(least: float, most: float, longest: float) -> tuple[NDArray[np.float64], float]:
    """Cut a range into the fewest equal cells, and return their middles and their size."""
    count = max(1, math.ceil((most - least) / longest))
    step = (most - least) / count
    return least + step * (np.arange(count, dtype=np.float64) + 0.5), step


def scale_steps(least: float, most: float, longest_step: float) -> NDArray[np.float64]:
    """Return the middles of the cells of a range of scales. A step is a share of the size."""
    return np.exp(even_steps(math.log(least), math.log(most), longest_step)[0])


def split(start: int, stop: int, longest: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the length of the fewest about equal pieces of a range."""
    count = math.ceil((stop - start) / longest)
    for piece in range(count):
        first, after = (start + (stop - start) * step // count for step in (piece, piece + 1))
        yield first, after - first


def bounds_around(region: Region | None, reach: float, width: int, height: int) -> Bounds:
    """Return the part of a frame within some reach of a region. It is empty if left > right."""
    left, top, right, bottom = region.bounds() if region else (0, 0, width, height)
    return (
        max(0.0, left - reach),
        max(0.0, top - reach),
        min(width - 1.0, right + reach),
        min(height - 1.0, bottom + reach),
    )


def pixels_around(bounds: Bounds, reach: float, top_level: int) -> tuple[slice, slice]:
    """Return the rows and columns within some reach of bounds.

    Cutting on the top level's grid gives the same pyramid as the whole image has.
    """
    grid = 1 << top_level
    reach += 4 * grid
    left, top = (max(0, math.floor((edge - reach) / grid) * grid) for edge in bounds[:2])
    right, bottom = (max(0, math.ceil(edge + reach)) for edge in bounds[2:])
    return slice(top, bottom), slice(left, right)

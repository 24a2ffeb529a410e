"""Some points of a scene at ever coarser levels, for finding a near one in constant time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.ground import Flags
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Floats

LEVELS = 7
# The depth of an empty entry.
_NOWHERE = 1e12


class Pyramid(NamedTuple):
    """Each level keeps the nearest of four points, and has an empty border. All lie in one run."""

    depths: Floats
    # The pixel that each came from.
    pixels: NDArray[np.int32]
    # For each level, its first entry and its number of columns.
    levels: NDArray[np.int64]


@kernel
def build_pyramid(points: Floats, chosen: Flags) -> Pyramid:
    """Take the chosen points of a range image."""
    levels = np.empty((LEVELS, 2), np.int64)
    rows, columns = chosen.shape
    size = 0
    for level in range(LEVELS):
        width = ((columns - 1) >> level) + 3
        levels[level, 0], levels[level, 1] = size, width
        size += width * (((rows - 1) >> level) + 3)
    depths, pixels = np.full(size, _NOWHERE, np.float32), np.full(size, -1, np.int32)
    for row in range(rows):
        for column in range(columns):
            if chosen[row, column]:
                entry = (row + 1) * levels[0, 1] + column + 1
                depths[entry], pixels[entry] = points[row, column, 2], row * columns + column
    for level in range(1, LEVELS):
        (finer_start, finer_width), (start, width) = levels[level - 1], levels[level]
        for row in range(((rows - 1) >> level) + 1):
            for column in range(width - 2):
                entry = start + (row + 1) * width + column + 1
                first = finer_start + (2 * row + 1) * finer_width + 2 * column + 1
                last = first + finer_width + 1
                # Preferring opposite corners in turn keeps the point near its cell's middle.
                corners = (first, last) if level % 2 else (last, first)
                for finer in (corners[0], first + 1, last - 1, corners[1]):
                    if pixels[finer] >= 0:
                        depths[entry], pixels[entry] = depths[finer], pixels[finer]
    return Pyramid(depths, pixels, levels)


@inner_kernel
def nearest_pixel(
    pyramid: Pyramid, level: int, column: float, row: float, depth: float, cell_mm: float
) -> int:
    """Return the pixel of the nearest of nine entries around a place in the picture, or -1."""
    scale, width = 1 / (1 << level), pyramid.levels[level, 1]
    x, y = (column + 0.5) * scale, (row + 0.5) * scale
    corner = pyramid.levels[level, 0] + int(y) * width + int(x)
    # From the place to the middle of the first of the nine cells.
    left, top = np.float32((int(x) - x - 0.5) * cell_mm), np.float32((int(y) - y - 0.5) * cell_mm)
    step, z = np.float32(cell_mm), np.float32(depth)
    # Positive floats sort like their bits. The cell rides in the lowest, which spares branches.
    best = np.int32(0x7FFFFFFF)
    for down in range(3):
        for across in range(3):
            dx, dy = left + np.float32(across) * step, top + np.float32(down) * step
            dz = pyramid.depths[np.uint64(corner + down * width + across)] - z
            square = np.float32(dx * dx + dy * dy + dz * dz)
            best = min(best, np.int32(square.view(np.int32) & ~15 | down << 2 | across))
    return int(pyramid.pixels[np.uint64(corner + (best >> 2 & 3) * width + (best & 3))])

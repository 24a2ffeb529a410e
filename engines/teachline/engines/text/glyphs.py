"""Measures a stretch of a strip as one character: its moments, and its stroke directions."""

import math

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.text.bands import Table
from teachline.engines.text.rows import HEIGHT, MIDDLE, ROWS, Ink

# One glyph a row, in a strip's pixels. It covers the columns from START up to END.
START, END, MASS, CENTRE_X, CENTRE_Y, SPREAD_X, SPREAD_Y, LEAN = range(8)
GLYPH_COLUMNS = 8

_PATCH_WIDTH, _PATCH_HEIGHT = 16, 24
_CELL, _DIRECTIONS = 4, 8
_CELLS_ACROSS, _CELLS_DOWN = _PATCH_WIDTH // _CELL, _PATCH_HEIGHT // _CELL
FEATURES = _CELLS_ACROSS * _CELLS_DOWN * _DIRECTIONS
# The patch reaches this many standard deviations of the ink from its centre.
_REACH_X, _REACH_Y = 2.4, 1.95

Features = NDArray[np.float32]
Patch = NDArray[np.float32]
# A pixel's share in a cell falls to 0 at the next cell's middle.
_HALF_CELL = _CELL // 2
_TENT = (1 - np.abs(np.arange(2 * _CELL) + 0.5 - _CELL) / _CELL).astype(np.float32)


@kernel
def measure(ink: Ink, spans: NDArray[np.int64]) -> Table:
    """Return the glyph that each span of columns (start, end) holds."""
    columns = ink.shape[1]
    masses, by_y = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    by_y_squared = np.zeros(columns, np.float32)
    for row in range(ROWS):
        y = np.float32(row - MIDDLE)
        for column in range(columns):
            masses[column] += ink[row, column]
            by_y[column] += ink[row, column] * y
            by_y_squared[column] += ink[row, column] * y * y
    glyphs = np.empty((len(spans), GLYPH_COLUMNS))
    for index in range(len(spans)):
        start, end = spans[index, 0], spans[index, 1]
        mass, sum_x, sum_y, sum_xx, sum_yy, sum_xy = 1e-6, 0.0, 0.0, 0.0, 0.0, 0.0
        for column in range(start, end):
            x = column - start
            mass, sum_y = mass + masses[column], sum_y + by_y[column]
            sum_x, sum_xx = sum_x + masses[column] * x, sum_xx + masses[column] * x * x
            sum_yy, sum_xy = sum_yy + by_y_squared[column], sum_xy + by_y[column] * x
        mean_x, mean_y = sum_x / mass, sum_y / mass
        variance_x = max(0.25, sum_xx / mass - mean_x**2)
        variance_y = max(0.25, sum_yy / mass - mean_y**2)
        glyph = glyphs[index]
        glyph[START], glyph[END], glyph[MASS] = start, end, mass
        glyph[CENTRE_X], glyph[CENTRE_Y] = start + mean_x, MIDDLE + mean_y
        glyph[SPREAD_X], glyph[SPREAD_Y] = math.sqrt(variance_x), math.sqrt(variance_y)
        glyph[LEAN] = (mean_x * mean_y - sum_xy / mass) / variance_y
    return glyphs


@kernel
def describe(ink: Ink, glyphs: Table) -> Features:
    """Return for each glyph a unit vector of mean 0, so that a dot product is a correlation.

    It holds how much edge of each direction lies in each cell of the glyph, once that is brought
    to a standard size. That changes little with the weight of strokes, or when they are dotted.
    """
    features = np.empty((len(glyphs), FEATURES), np.float32)
    patch = np.empty((_PATCH_HEIGHT, _PATCH_WIDTH), np.float32)
    spare = np.zeros(patch.size, np.float32)
    # Both have half a cell of blank margin.
    edges = np.zeros((_DIRECTIONS, (_PATCH_HEIGHT + _CELL) * _PATCH_WIDTH), np.float32)
    bands = np.zeros((_DIRECTIONS * _CELLS_DOWN, _PATCH_WIDTH + _CELL), np.float32)
    for index in range(len(glyphs)):
        glyph = glyphs[index]
        spread_y = max(glyph[SPREAD_Y], 0.17 * HEIGHT)
        # A narrow glyph is widened only part of the way, so that 1 stays unlike 7.
        spread_x = max(glyph[SPREAD_X], math.sqrt(glyph[SPREAD_X] * 0.55 * spread_y))
        step_x = 2 * _REACH_X * spread_x / _PATCH_WIDTH
        step_y = 2 * _REACH_Y * spread_y / (_PATCH_HEIGHT - 2)
        resample(ink, glyph, step_x, step_y, 0.0, patch)
        for _ in range(2):
            smooth(patch.ravel(), _PATCH_WIDTH, spare)
        _split_by_direction(patch.ravel(), edges)
        _pool(edges, bands, features[index])
    return features


@kernel
def resample(
    ink: Ink, glyph: Table, step_x: float, step_y: float, lean: float, patch: Patch
) -> None:
    """Fill a patch with a glyph's own ink, about its centre, taking out a lean."""
    height, width = patch.shape
    start, end = int(glyph[START]), int(glyph[END])
    # One row of the glyph, with a blank to either side.
    line = np.zeros(end - start + 3, np.float32)
    patch[:] = 0
    for row in range(height):
        below = (row - (height - 1) / 2) * step_y
        y = glyph[CENTRE_Y] + below
        if not 0 <= y < ROWS - 1:
            continue
        upper, lower = ink[int(y), start:end], ink[int(y) + 1, start:end]
        lower_share = np.float32(y - int(y))
        for at in range(end - start):
            line[at + 1] = upper[at] + lower_share * (lower[at] - upper[at])
        first_x = glyph[CENTRE_X] - start + 1 - (width - 1) / 2 * step_x - lean * below
        first = max(0, math.ceil(-first_x / step_x))
        for column in range(first, min(width, int((end - start + 1 - first_x) / step_x) + 1)):
            x = np.float32(max(0.0, first_x + column * step_x))
            left = np.uint32(x)
            rise = line[left + np.uint32(1)] - line[left]
            patch[row, np.uint32(column)] = line[left] + (x - np.float32(left)) * rise


@inner_kernel
def smooth(values: Patch, width: int, spare: Patch) -> None:
    """Blur a flat patch by (1, 2, 1) / 4 both ways. `spare` has its size, and 0 at both ends.

    Flat loops vectorise, and the little that wraps around lies on the patch's blank border.
    """
    _blend(values, 1, spare)
    _blend(spare, width, values)


@inner_kernel
def _blend(source: Patch, apart: int, target: Patch) -> None:
    before, middle, after = source[: -2 * apart], source[apart:-apart], source[2 * apart :]
    inner = target[apart:-apart]
    for at in range(len(inner)):
        inner[at] = np.float32(0.25) * (before[at] + after[at]) + np.float32(0.5) * middle[at]


@inner_kernel
def _split_by_direction(patch: Patch, edges: Patch) -> None:
    """Write each gradient as the sum of one along an axis and one along a diagonal."""
    width, zero = _PATCH_WIDTH, np.float32(0)
    left, right = patch[width - 1 : -width - 1], patch[width + 1 : -width + 1]
    above, below = patch[: -2 * width], patch[2 * width :]
    for direction in range(_DIRECTIONS):
        sign_x = np.float32(1 - 2 * (direction & 1))
        sign_y = np.float32(1 - (direction & 2))
        target = edges[direction, (_HALF_CELL + 1) * width : -(_HALF_CELL + 1) * width]
        for at in range(len(target)):
            x, y = right[at] - left[at], below[at] - above[at]
            if direction < 2:
                target[at] = max(zero, sign_x * x - abs(y))
            elif direction < 4:
                target[at] = max(zero, sign_x * y - abs(x))
            else:
                target[at] = np.float32(1.414) * max(zero, min(sign_x * x, sign_y * y))


@inner_kernel
def _pool(edges: Patch, bands: Patch, features: Features) -> None:
    """Sum each direction over overlapping cells. The root keeps strong edges from ruling."""
    for direction in range(_DIRECTIONS):
        for cell_y in range(_CELLS_DOWN):
            rows, first = edges[direction], np.uint64(_CELL * cell_y * _PATCH_WIDTH)
            band = bands[direction * _CELLS_DOWN + cell_y]
            for column in range(_PATCH_WIDTH):
                total = np.float32(0)
                for row in range(2 * _CELL):
                    total += _TENT[row] * rows[first + np.uint64(row * _PATCH_WIDTH + column)]
                band[column + _HALF_CELL] = total
    for band_index in range(_DIRECTIONS * _CELLS_DOWN):
        for cell_x in range(_CELLS_ACROSS):
            total = np.float32(0)
            for column in range(2 * _CELL):
                total += _TENT[column] * bands[band_index, _CELL * cell_x + column]
            features[band_index * _CELLS_ACROSS + cell_x] = total
    total, squares = np.float32(0), np.float32(0)
    for at in range(FEATURES):
        squares += features[at]
        features[at] = np.sqrt(features[at])
        total += features[at]
    mean = total / np.float32(FEATURES)
    scale = np.float32(1 / math.sqrt(max(1e-9, float(squares - total * mean))))
    for at in range(FEATURES):
        features[at] = (features[at] - mean) * scale

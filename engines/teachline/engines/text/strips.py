"""A line of print as clean, upright ink of one height."""

import math
from typing import NamedTuple

import numpy as np

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.pyramid import MAX_LEVELS, Pyramid
from teachline.engines.ranks import byte_quantile
from teachline.engines.samples import Image
from teachline.engines.subpixel import grey_on, ray_at
from teachline.engines.text.bands import KNOT_HEIGHT, KNOT_X, KNOT_Y, LINE_GAP, Band, Table
from teachline.engines.text.cleaning import clean_ink
from teachline.engines.text.rows import HEIGHT, MIDDLE, ROWS, Ink
from teachline.engines.text.slant import best_slant, slant_sharpness, upright

MAX_COLUMNS = 20_000
_SURE_SLANT, _USUAL_SLANTS = 0.1, (0.0, 0.14, -0.14)


class Strip(NamedTuple):
    """A straightened line."""

    ink: Ink
    # For each column: where its middle lies in the frame, and the step to the next row there.
    course: Table
    # How far the print leaned right, in columns per row.
    slant: float
    # The ink before it was set upright.
    leaning: Ink

    def with_slant(self, slant: float) -> "Strip":
        """Return the strip as if the print leaned by another slant."""
        return self._replace(ink=upright(self.leaning, slant), slant=slant)

    def other_slants(self) -> list[float]:
        """Return the slants worth trying if this one reads poorly: 7, / and A mislead it."""
        if abs(self.slant) < _SURE_SLANT:
            return []
        return [slant for slant in _USUAL_SLANTS if abs(slant - self.slant) > _SURE_SLANT / 2]


def cut_strip(pyramid: Pyramid, top_level: int, band: Band) -> Strip:
    """Return the line along a band, and past its ends for characters that made no seed."""
    level = min(top_level, level_for(band.height))
    course = _course(band.knots, band.slope, float(pyramid[0].shape[1]))
    ink = clean_ink(sample_strip(pyramid[level], course / 2**level, band.dark), band.thin)
    slant = best_slant(slant_sharpness(ink))
    return Strip(upright(ink, slant), course, slant, ink)


def level_for(height_px: float) -> int:
    """Return the pyramid level that shows a line at about a strip's height."""
    return min(MAX_LEVELS - 1, max(0, int(math.log2(height_px / (0.75 * HEIGHT)))))


def straight_course(x: float, y: float, step: float, columns: int) -> Table:
    """Return the course of a level strip about a point."""
    course = np.tile([x, y, 0.0, step], (columns, 1))
    course[:, 0] += (np.arange(columns) - (columns - 1) / 2) * step
    return course


@kernel
def sample_strip(image: Image, course: Table, dark: bool) -> Image:
    """Return the grey values along a course, as dark print. Outside the image lies plain ground."""
    grey = np.empty((ROWS, len(course)), np.uint8)
    leaves_image = False
    for column in range(len(course)):
        x, y, down_x, down_y = _column(course, column)
        ray = ray_at(x, y, down_x, down_y)
        for row in range(ROWS):
            grey[row, np.uint64(column)] = np.uint8(grey_on(image, ray, row) + 0.5)
        last_x, last_y = x + (ROWS - 1) * down_x, y + (ROWS - 1) * down_y
        leaves_image |= _is_outside(image, x, y) or _is_outside(image, last_x, last_y)
    if not dark:
        grey[:] = 255 - grey
    if leaves_image:
        _fill_with_ground(image, course, grey)
    return grey


@inner_kernel
def _column(course: Table, column: int) -> tuple[float, float, float, float]:
    """Return where a column's first row lies, and the step to the next row."""
    down_x, down_y = course[column, 2], course[column, 3]
    return course[column, 0] - MIDDLE * down_x, course[column, 1] - MIDDLE * down_y, down_x, down_y


@inner_kernel
def _is_outside(image: Image, x: float, y: float) -> bool:
    return not (-0.5 <= x <= image.shape[1] - 0.5 and -0.5 <= y <= image.shape[0] - 0.5)


@kernel
def _fill_with_ground(image: Image, course: Table, grey: Image) -> None:
    outside, inside, count = np.empty(grey.shape, np.bool_), np.zeros((1, grey.size), np.uint8), 0
    for column in range(len(course)):
        x, y, down_x, down_y = _column(course, column)
        for row in range(ROWS):
            outside[row, column] = _is_outside(image, x + row * down_x, y + row * down_y)
            inside[0, count] = grey[row, column]
            count += not outside[row, column]
    ground = np.uint8(byte_quantile(inside[:, : max(1, count)].copy(), 0.8, 3))
    for row in range(ROWS):
        for column in range(len(course)):
            grey[row, column] = ground if outside[row, column] else grey[row, column]


@kernel
def _course(knots: Table, slope: float, frame_width: float) -> Table:
    cos = 1 / math.hypot(1, slope)
    first_height, last_height = knots[0, KNOT_HEIGHT], knots[-1, KNOT_HEIGHT]
    x = max(knots[0, KNOT_X] - LINE_GAP * first_height, -first_height)
    end = min(knots[-1, KNOT_X] + LINE_GAP * last_height, frame_width + last_height)
    end = max(end, x + first_height)
    most = int((end - x) / (knots[:, KNOT_HEIGHT].min() / HEIGHT * cos)) + 2
    course, count, knot = np.empty((min(most, MAX_COLUMNS), 4)), 0, 0
    while x < end and count < len(course):
        while knot < len(knots) - 2 and x > knots[knot + 1, KNOT_X]:
            knot += 1
        before, after = knots[knot], knots[knot + 1]
        within = min(max(x, before[KNOT_X]), after[KNOT_X])
        share = (within - before[KNOT_X]) / max(after[KNOT_X] - before[KNOT_X], 1e-6)
        y = before[KNOT_Y] + share * (after[KNOT_Y] - before[KNOT_Y]) + slope * (x - within)
        step = (before[KNOT_HEIGHT] + share * (after[KNOT_HEIGHT] - before[KNOT_HEIGHT])) / HEIGHT
        course[count] = x, y, -slope * cos * step, cos * step
        x, count = x + cos * step, count + 1
    return course[:count]


@kernel
def in_frame(strip: Strip, column: float, row: float) -> tuple[float, float]:
    """Return where a point of a strip lies in the frame."""
    below = row - MIDDLE
    leaning = column - strip.slant * below
    nearest = min(max(round(leaning), 0), len(strip.course) - 1)
    x, y, down_x, down_y = strip.course[nearest]
    along = leaning - nearest
    return x + below * down_x + along * down_y, y + below * down_y - along * down_x

"""A line of print as clean, upright ink of one height."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.pyramid import MAX_LEVELS, Pyramid
from teachline.engines.ranks import byte_quantile, quantile
from teachline.engines.samples import Image
from teachline.engines.subpixel import grey_on, peak_offset, ray_at
from teachline.engines.text.bands import KNOT_HEIGHT, KNOT_X, KNOT_Y, LINE_GAP, Band, Table
from teachline.engines.text.ink import (
    BOTTOM,
    END_PIXEL,
    FIRST_PIXEL,
    LEFT,
    PEAK,
    RIGHT,
    TOP,
    find_blots,
    ink_of,
)

# Capitals fill the middle rows. The margins hold descenders and accents.
HEIGHT, MARGIN = 24, 8
ROWS = HEIGHT + 2 * MARGIN
MIDDLE = (ROWS - 1) / 2
MAX_COLUMNS = 20_000
_WIDEST_STROKE, _THIN_STROKE = 17, 7
# As shares of a stroke's ink: what belongs to a blot, and what a small blot must reach.
_INKED, _SOLID = 0.25, 0.38
_SLANT_STEP, _SLANT_STEPS = 0.07, 6

# ROWS x columns: 0 on the ground and about 1 on a stroke.
Ink = NDArray[np.float32]


class Strip(NamedTuple):
    """A straightened line."""

    ink: Ink
    # For each column: where its middle lies in the frame, and the step to the next row there.
    course: Table
    # How far the print leaned right, in columns per row.
    slant: float


def cut_strip(pyramid: Pyramid, top_level: int, band: Band) -> Strip:
    """Return the line along a band, and past its ends for characters that made no seed."""
    level = min(top_level, level_for(band.height))
    course = _course(band.knots, band.slope, float(pyramid[0].shape[1]))
    ink = clean_ink(sample_strip(pyramid[level], course / 2**level, band.dark), band.thin)
    slant = best_slant(slant_sharpness(ink))
    return Strip(upright(ink, slant), course, slant)


def level_for(height_px: float) -> int:
    """Return the pyramid level that shows a line at about a strip's height."""
    return min(MAX_LEVELS - 1, max(0, int(math.log2(height_px / (0.75 * HEIGHT)))))


def clean_ink(grey: Image, thin: bool = False) -> Ink:
    """Return the ink of a strip of dark print, without shading, dirt and neighbouring lines."""
    return _clean(ink_of(grey, _THIN_STROKE if thin else _WIDEST_STROKE))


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


@kernel
def _clean(raw: Image) -> Ink:
    """Scale ink so that strokes are 1, and keep only the blots that belong to the line."""
    grain = byte_quantile(raw, 0.5, 3)
    levels = _stroke_levels(raw, grain)
    scaled = np.empty(raw.shape, np.uint8)
    inked = np.empty(raw.shape, np.uint8)
    gains = (200 / levels).astype(np.float32)
    for row in range(ROWS):
        for column in range(raw.shape[1]):
            value = min(255.0, max(0.0, (raw[row, column] - grain) * gains[column]))
            scaled[row, column], inked[row, column] = value, value > 200 * _INKED
    blots, pixels = find_blots(inked, scaled)
    ink = np.zeros(raw.shape, np.float32)
    for blot in blots:
        if not _belongs(blot, raw.shape[1]):
            continue
        # What runs out of the strip has grown together with the next line.
        first_row = MARGIN - 1 if blot[TOP] == 0 else 0
        end_row = MARGIN + HEIGHT + 1 if blot[BOTTOM] == ROWS and blot[TOP] < MARGIN + 4 else ROWS
        for index in range(blot[FIRST_PIXEL], blot[END_PIXEL]):
            x, y = pixels[index, 0], pixels[index, 1]
            if first_row <= y < end_row:
                ink[y, x] = max(0.0, scaled[y, x] / 200 - _INKED) / (1 - _INKED)
    return ink


@inner_kernel
def _belongs(blot: NDArray[np.int32], columns: int) -> bool:
    """Leave out faint dirt, other lines, and edges or rules that run past the line."""
    top, bottom = blot[TOP], blot[BOTTOM]
    # Where the strip ends, a step in brightness looks like a stroke.
    if (blot[LEFT] == 0 or blot[RIGHT] == columns) and blot[RIGHT] - blot[LEFT] < HEIGHT / 2:
        return False
    is_mark = blot[PEAK] > 200 * _SOLID or bottom - top > 0.6 * HEIGHT
    reaches_out = top == 0 or bottom == ROWS
    depth = min(bottom, MARGIN + HEIGHT) - max(top, MARGIN)
    if top == 0 and bottom == ROWS and blot[END_PIXEL] - blot[FIRST_PIXEL] < 6 * ROWS:
        return False
    is_rule = blot[RIGHT] - blot[LEFT] > 2 * HEIGHT and depth < HEIGHT / 4
    return bool(is_mark and not is_rule and depth > (HEIGHT / 3 if reaches_out else -1))


@kernel
def _stroke_levels(raw: Image, grain: float) -> Table:
    """Return for each column the ink of the strokes nearby. A lone faint character stays faint."""
    columns = raw.shape[1]
    peaks = np.zeros(columns, np.uint8)
    for row in range(MARGIN + 2, MARGIN + HEIGHT - 2):
        for column in range(columns):
            peaks[column] = max(peaks[column], raw[row, column])
    step = HEIGHT // 2
    blocks = np.array([peaks[at : at + step].max() - grain for at in range(0, columns, step)])
    # What lies past the line's ends must not set the level, so the middle counts.
    inner = blocks[len(blocks) // 4 : len(blocks) - len(blocks) // 4]
    typical = max(1.0, quantile(inner[inner >= min(inner.max(), 0.5 * quantile(inner, 0.9))], 0.5))
    nearby = np.empty(len(blocks))
    for block in range(len(blocks)):
        around = blocks[max(0, block - 3) : block + 4]
        strokes = around[around > 0.5 * typical]
        nearby[block] = quantile(strokes, 0.65) if len(strokes) >= 3 else typical
    centres = np.arange(len(blocks)) * step + step / 2
    return np.asarray(np.interp(np.arange(columns), centres, nearby))


@kernel
def slant_sharpness(ink: Ink) -> Table:
    """Return for each tried slant how sharply the ink then stands in columns."""
    reach = math.ceil(_SLANT_STEP * _SLANT_STEPS * ROWS / 2) + 1
    columns = ink.shape[1]
    sharpness = np.empty(2 * _SLANT_STEPS + 1)
    for index in range(len(sharpness)):
        slant = (index - _SLANT_STEPS) * _SLANT_STEP
        sums = np.zeros(columns + 2 * reach, np.float32)
        for row in range(MARGIN, MARGIN + HEIGHT):
            _add_shifted(ink[row], reach + slant * (row - MIDDLE), sums)
        sharpness[index] = np.sum(sums * sums)
    return sharpness


@kernel
def best_slant(sharpness: Table) -> float:
    """Return the slant at which the sharpness peaks."""
    best = int(np.argmax(sharpness[1:-1])) + 1
    if sharpness[best] == 0:
        return 0.0
    offset = peak_offset(sharpness[best - 1], sharpness[best], sharpness[best + 1])
    return (best + offset - _SLANT_STEPS) * _SLANT_STEP


@kernel
def upright(ink: Ink, slant: float) -> Ink:
    """Shear print that leans right by `slant` about the middle row."""
    reach = math.ceil(abs(slant) * ROWS / 2) + 1
    sheared = np.zeros((ROWS, ink.shape[1] + 2 * reach), np.float32)
    for row in range(ROWS):
        _add_shifted(ink[row], reach + slant * (row - MIDDLE), sheared[row])
    return sheared[:, reach:-reach].copy()


@inner_kernel
def _add_shifted(values: NDArray[np.float32], shift: float, sums: NDArray[np.float32]) -> None:
    whole = int(shift)
    right_share = np.float32(shift - whole)
    for offset, share in ((whole, np.float32(1) - right_share), (whole + 1, right_share)):
        target = sums[offset : offset + len(values)]
        for index in range(len(values)):
            target[index] += share * values[index]

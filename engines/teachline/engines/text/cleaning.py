"""Turns a strip's grey values into the ink of its own line."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.ranks import byte_quantile, quantile
from teachline.engines.samples import Image
from teachline.engines.text.bands import Table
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
from teachline.engines.text.rows import HEIGHT, MARGIN, ROWS, Ink

_WIDEST_STROKE, _THIN_STROKE = 17, 7
# As shares of a stroke's ink: what belongs to a blot, and what a small blot must reach.
_INKED, _SOLID = 0.25, 0.38
# A place without ink holds a mark if it is this share as dark as the line's characters are.
_MARK_SHARE = 0.2
_MARK_INK = 0.3
# So little ink within five columns is at most a trace of such a mark.
_TRACE = 2.0


def clean_ink(grey: Image, thin: bool = False) -> Ink:
    """Return the ink of a strip of dark print, without shading, dirt and neighbouring lines."""
    ink = _clean(ink_of(grey, _THIN_STROKE if thin else _WIDEST_STROKE))
    _add_strokeless_marks(grey, ink)
    return ink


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
def _add_strokeless_marks(grey: Image, ink: Ink) -> None:
    """Ink a plain block wherever a solid blot or a very faint character stands in the line.

    Neither shows strokes, and a line must not look whole without them.
    """
    columns = grey.shape[1]
    above, below = _row_means(grey, 0, MARGIN - 2), _row_means(grey, ROWS - MARGIN + 2, ROWS)
    within, amounts = _row_means(grey, MARGIN + 1, ROWS - MARGIN - 1), np.zeros(columns, np.float32)
    for row in range(ROWS):
        for column in range(columns):
            amounts[column] += ink[row, column]
    is_free = np.empty(columns, np.bool_)
    for column in range(columns):
        is_free[column] = amounts[max(0, column - 2) : column + 3].sum() < _TRACE
    if not 0 < is_free.sum() < columns:
        return
    # The brighter margin is the ground; the other may hold the next line.
    darkness = np.maximum(above, below) - within
    usual = quantile(darkness[is_free][::3].copy(), 0.4)
    scatter = quantile(np.abs(darkness[is_free][::3] - usual), 0.5)
    least = max(_MARK_SHARE * (darkness[amounts > 0].mean() - usual), 6 * scatter, 2.0)
    span = HEIGHT // 3
    for start in range(HEIGHT, columns - HEIGHT - span):
        own = slice(start, start + span)
        stands_out = is_free[own].all() and darkness[own].mean() > usual + least
        # Where only one margin is brighter, it is an edge of the ground.
        if stands_out and (np.minimum(above[own], below[own]) - within[own]).mean() > least / 2:
            ink[MARGIN : MARGIN + HEIGHT, own] = _MARK_INK


@kernel
def _row_means(grey: Image, first: int, end: int) -> Table:
    sums = np.zeros(grey.shape[1], np.int32)
    for row in range(first, end):
        for column in range(len(sums)):
            sums[column] += grey[row, column]
    return np.asarray(sums / (end - first))

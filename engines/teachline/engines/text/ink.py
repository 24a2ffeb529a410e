"""Ink: how much darker thin strokes are than their surroundings, and its connected blots."""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.samples import Image

# One blot a row: its box (right and bottom exclusive), its darkest ink, and its span of pixels.
Blots = NDArray[np.int32]
LEFT, TOP, RIGHT, BOTTOM, PEAK, FIRST_PIXEL, END_PIXEL = range(7)


def ink_of(grey: Image, widest_stroke: int, *, dark: bool = True) -> Image:
    """Return the contrast of strokes against the ground beside them. Steps and shading give 0."""
    square = _square(widest_stroke)
    operation = cv2.MORPH_BLACKHAT if dark else cv2.MORPH_TOPHAT
    return cast(Image, cv2.morphologyEx(cv2.GaussianBlur(grey, (3, 3), 0), operation, square))


@cache
def _square(side: int) -> Image:
    return np.ones((side, side), np.uint8)


@kernel
def find_blots(inked: Image, ink: Image) -> tuple[Blots, NDArray[np.int32]]:
    """Return the 8-connected blots of a 0/1 picture, which is erased, and their pixels as (x, y).

    Print is sparse, so this is several times as fast as labelling every pixel.
    """
    height, width = inked.shape
    row_totals, total = np.empty(height, np.int32), 0
    for y in range(height):
        row_totals[y] = _count(inked[y])
        total += row_totals[y]
    pixels, blots = np.empty((total, 2), np.int32), np.empty((total, 7), np.int32)
    blot_count, end = 0, 0
    for start_y in range(height):
        if row_totals[start_y] == 0 or _count(inked[start_y]) == 0:
            continue
        for start_x in range(width):
            if inked[start_y, start_x] == 0:
                continue
            first = end
            end = _flood(inked, start_x, start_y, pixels, first)
            left, right, bottom, peak = start_x, start_x, start_y, 0
            for index in range(first, end):
                x, y = pixels[index, 0], pixels[index, 1]
                left, right, bottom = min(left, x), max(right, x), max(bottom, y)
                peak = max(peak, int(ink[y, x]))
            for column, value in enumerate(
                (left, start_y, right + 1, bottom + 1, peak, first, end)
            ):
                blots[blot_count, column] = value
            blot_count += 1
    return blots[:blot_count], pixels


@inner_kernel
def _count(row: Image) -> int:
    total = np.int32(0)
    for x in range(len(row)):
        total = np.int32(total + row[x])
    return int(total)


@inner_kernel
def _flood(inked: Image, x: int, y: int, pixels: NDArray[np.int32], first: int) -> int:
    """List and erase the blot at (x, y), from row `first` on; return the row after its last."""
    height, width = inked.shape
    inked[y, x] = 0
    pixels[first, 0], pixels[first, 1] = x, y
    visited, end = first, first + 1
    while visited < end:
        x, y = pixels[visited, 0], pixels[visited, 1]
        visited += 1
        for down in range(-1, 2):
            for across in range(-1, 2):
                # Unsigned, what lies before the border is as far out as what lies after it.
                row, column = np.uint32(y + down), np.uint32(x + across)
                if row < height and column < width and inked[row, column]:
                    inked[row, column] = 0
                    pixels[end, 0], pixels[end, 1] = column, row
                    end += 1
    return end

"""Judges a first reading of a band: whether it is print, and where its line really runs."""

import math

import numpy as np

from teachline.engines.kernels import kernel
from teachline.engines.ranks import quantile
from teachline.engines.text.alphabet import LIFT, OWN_SPREAD_X, OWN_SPREAD_Y, Alphabet
from teachline.engines.text.bands import Table
from teachline.engines.text.cells import Cells
from teachline.engines.text.glyphs import CENTRE_X, CENTRE_Y, END, SPREAD_Y, START
from teachline.engines.text.rows import HEIGHT, MIDDLE
from teachline.engines.text.strips import Strip, in_frame

# A mark speaks for a line if it scores this much above the least, and only so much against it.
_CHANCE, _MOST_DOUBT = 0.07, 0.1
# Letters of these spreads, and more, are as unlikely by chance as any.
_FULL_HEIGHT, _FULL_WIDTH = 0.23 * HEIGHT, 0.13 * HEIGHT
# A band is good if its characters agree with it within these shares of their height.
_GOOD_HEIGHT, _GOOD_PLACE = 0.16, 0.11
_NEAR_END = 2.5 * HEIGHT


@kernel
def weigh_evidence(cells: Cells, alphabet: Alphabet, min_score: float) -> tuple[int, float, float]:
    """Return the number of readable marks, their substance, and what speaks for the line.

    Dots, dashes and plain bars also occur by chance, so they have little substance.
    """
    readable, substance, evidence = 0, 0.0, 0.0
    for index in range(len(cells.glyphs)):
        score = np.float64(cells.class_scores[index].max())
        shape = alphabet.shapes[np.argmax(cells.letter_scores[index])]
        tall = min(1.0, shape[OWN_SPREAD_Y] / _FULL_HEIGHT)
        weight = tall**2 * (0.5 + 0.5 * min(1.0, shape[OWN_SPREAD_X] / _FULL_WIDTH))
        if score >= min_score:
            readable, substance = readable + 1, substance + weight
            evidence += weight * (score - min_score) - _CHANCE
        else:
            evidence -= min(min_score - score, _MOST_DOUBT) + _CHANCE
    return readable, substance, evidence


@kernel
def better_seeds(
    strip: Strip, cells: Cells, alphabet: Alphabet, min_score: float, width: int
) -> Table:
    """Return the boxes of capitals that the readable characters imply, as seeds for `fit_band`.

    Returns none if the strip already has them in their place, and does not end so soon after
    them, within a frame of this width, that it could hide more.
    """
    count = 0
    seeds, sizes = np.empty((len(cells.glyphs), 4)), np.empty(len(cells.glyphs))
    misplaced, is_near_end = 0, False
    for index in range(len(cells.glyphs)):
        glyph, shape = cells.glyphs[index], alphabet.shapes[np.argmax(cells.letter_scores[index])]
        if cells.class_scores[index].max() < min_score or shape[OWN_SPREAD_Y] < 0.7 * _FULL_HEIGHT:
            continue
        sizes[count] = glyph[SPREAD_Y] / shape[OWN_SPREAD_Y]
        middle = glyph[CENTRE_Y] + sizes[count] * shape[LIFT]
        x, y = in_frame(strip, glyph[CENTRE_X], middle)
        _, _, down_x, down_y = strip.course[int(glyph[CENTRE_X])]
        step = math.hypot(down_x, down_y)
        reach_x, reach_y = step * (glyph[END] - glyph[START]) / 2, step * sizes[count] * HEIGHT / 2
        # As a blot's box would be, it is taller when it is turned.
        reach_y += 0.7 * reach_x * abs(down_x) / step
        for column, value in enumerate((x - reach_x, x + reach_x, y - reach_y, y + reach_y)):
            seeds[count, column] = value
        misplaced += abs(middle - MIDDLE) > _GOOD_PLACE * HEIGHT
        is_near_end |= glyph[START] < _NEAR_END and strip.course[0, 0] > 0
        is_near_end |= len(strip.course) - glyph[END] < _NEAR_END and strip.course[-1, 0] < width
        count += 1
    if count < 2:
        return seeds[:0]
    is_good = misplaced == 0 and abs(quantile(sizes[:count], 0.5) - 1) < _GOOD_HEIGHT
    return seeds[: 0 if is_good and not is_near_end else count]

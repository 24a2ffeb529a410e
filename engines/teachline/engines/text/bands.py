"""Finds where lines of print may run, from rows of blots that are as tall as characters."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.pyramid import MAX_LEVELS, Pyramid
from teachline.engines.ranks import byte_quantile, quantile
from teachline.engines.samples import Image
from teachline.engines.text.ink import BOTTOM, LEFT, PEAK, RIGHT, TOP, find_blots, ink_of

SMALLEST_HEIGHT_PX = 7
# A level is searched for characters from this height to twice that, and accepts a wider range.
_LEVEL_HEIGHT = 13
_LEAST_SEED, _MOST_SEED = 9, 36
_WIDEST_STROKE, _THIN_STROKE = 11, 5
_BLOCK = 8
# A pixel is inked from this share of the darkest ink nearby.
_INKED_SHARE = 0.4
# In character heights: the widest gap within a word, and within a line.
_WORD_GAP, LINE_GAP = 1.2, 4.0
_STEEPEST = math.tan(math.radians(20))
# Smaller departures from a straight line are the characters' own.
_WAVE = 0.05

Table = NDArray[np.float64]
# A seed is a blot that may be a character, or several that touch.
_LEFT, _RIGHT, _TOP, _BOTTOM, _PEAK = range(5)
# A band's knots, from left to right, lie on the middle of its capitals.
KNOT_X, KNOT_Y, KNOT_HEIGHT = range(3)


class Band(NamedTuple):
    """Where one line runs, in the frame's pixels."""

    knots: Table
    slope: float
    height: float
    seed_count: int
    dark: bool
    # Whether only thin strokes are ink, which sets print apart from reflections and shadows.
    thin: bool

    def covers(self, other: "Band", tolerance: float) -> bool:
        """Tell whether another band's middle lies on this one, give or take a share of a height."""
        x, y, _ = other.knots[len(other.knots) // 2].tolist()
        (left, left_y, _), right = self.knots[0].tolist(), self.knots[-1, KNOT_X]
        within = left - self.height <= x <= right + self.height
        return bool(within and abs(left_y + (x - left) * self.slope - y) < tolerance * self.height)


def band_levels(min_height: float, max_height: float) -> list[range]:
    """Return the pyramid levels that show all these heights, then any that are worth a second try.

    A coarser level joins dots that lie far apart.
    """
    first, last = (
        min(MAX_LEVELS - 1, max(0, int(math.log2(height / _LEVEL_HEIGHT))))
        for height in (min_height, max_height)
    )
    if last > first and max_height <= _MOST_SEED * 2**first:
        return [range(first, first + 1), range(first + 1, last + 1)]
    return [range(first, last + 1)]


def find_bands(
    pyramid: Pyramid,
    levels: range,
    heights: tuple[float, float],
    min_contrast: float,
    dark: bool,
    thin: bool,
) -> list[Band]:
    """Return the bands of one polarity, the largest rows of seeds first."""
    bands = []
    for level in levels:
        image, shrink = pyramid[level], 2**level
        lowest = max(heights[0] / shrink, _LEAST_SEED if level else SMALLEST_HEIGHT_PX)
        highest = min(heights[1] / shrink + 2, _MOST_SEED)
        if image.shape[0] < lowest:
            break
        ink = ink_of(image, _THIN_STROKE if thin else _WIDEST_STROKE, dark=dark)
        seeds = _seeds(ink, float(lowest), float(highest), float(min_contrast))
        for knots, slope, height in _rows(seeds, float(shrink)):
            bands.append(Band(knots, slope, height, len(knots) - 2, dark, thin))
    return sorted(bands, key=lambda band: -band.seed_count * band.height)


@kernel
def _seeds(ink: Image, lowest: float, highest: float, min_contrast: float) -> Table:
    """Return the blots of a character's height, from left to right."""
    blots, _ = find_blots(_inked(ink, min_contrast), ink)
    seeds, count = np.empty((len(blots), 5)), 0
    for blot in blots:
        if lowest <= blot[BOTTOM] - blot[TOP] <= highest and blot[PEAK] >= min_contrast:
            for column, source in enumerate((LEFT, RIGHT, TOP, BOTTOM)):
                seeds[count, column] = blot[source] - 0.5
            seeds[count, _PEAK] = blot[PEAK]
            count += 1
    return seeds[np.argsort(seeds[:count, _LEFT])]


@kernel
def _inked(ink: Image, min_contrast: float) -> Image:
    """Return 1 where ink stands out from the grain and is not much fainter than that nearby."""
    height, width = ink.shape
    peaks = _block_peaks(ink)
    grain = byte_quantile(ink, 0.5, 11)
    floor = max(0.5 * min_contrast, 2.5 * grain)
    inked = np.zeros((height, width), np.uint8)
    for row in range(peaks.shape[0]):
        for column in range(peaks.shape[1]):
            if peaks[row, column] < max(floor, 0.7 * min_contrast):
                continue
            nearby = peaks[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2].max()
            least = max(floor, _INKED_SHARE * nearby)
            for y in range(row * _BLOCK, min(height, (row + 1) * _BLOCK)):
                for x in range(column * _BLOCK, min(width, (column + 1) * _BLOCK)):
                    inked[y, x] = ink[y, x] >= least
    return inked


@kernel
def _block_peaks(ink: Image) -> Image:
    height, width = ink.shape
    peaks = np.zeros((-(-height // _BLOCK), -(-width // _BLOCK)), np.uint8)
    by_column = np.zeros(peaks.shape[1] * _BLOCK, np.uint8)
    for row in range(len(peaks)):
        by_column[:] = 0
        for y in range(row * _BLOCK, min(height, (row + 1) * _BLOCK)):
            line = ink[y]
            for x in range(width):
                by_column[x] = max(by_column[x], line[x])
        for column in range(peaks.shape[1]):
            for x in range(column * _BLOCK, (column + 1) * _BLOCK):
                peaks[row, column] = max(peaks[row, column], by_column[x])
    return peaks


@kernel
def _rows(seeds: Table, shrink: float) -> list[tuple[Table, float, float]]:
    """Group seeds into words, and those into lines. Return each one's knots, slope and height."""
    words = _words(seeds)
    taken = np.zeros(len(seeds), np.bool_)
    rows = []
    for word in np.argsort(np.array([-len(word) for word in words], np.int64)):
        members = [seed for seed in words[word] if not taken[seed]]
        if not members:
            continue
        for seed in members:
            taken[seed] = True
        knots, slope, height = fit_band(seeds[np.array(members)])
        while _grow(seeds, taken, members, knots, slope):
            members.sort()
            knots, slope, height = fit_band(seeds[np.array(members)])
        rows.append((knots * shrink, slope, height * shrink))
    return rows


@kernel
def _words(seeds: Table) -> list[list[int]]:
    """Chain each seed to its nearest like neighbour on the right."""
    used = np.zeros(len(seeds), np.bool_)
    words = []
    for first in range(len(seeds)):
        word, seed = [first][:0], first
        while seed >= 0 and not used[seed]:
            used[seed] = True
            word.append(seed)
            seed = _right_neighbour(seeds, seed, used)
        if word:
            words.append(word)
    return words


@kernel
def _right_neighbour(seeds: Table, seed: int, used: NDArray[np.bool_]) -> int:
    _, right, top, bottom, peak = seeds[seed]
    height = bottom - top
    for other in range(seed + 1, len(seeds)):
        gap = seeds[other, _LEFT] - right
        if gap > _WORD_GAP * height:
            break
        step = abs(seeds[other, _TOP] + seeds[other, _BOTTOM] - top - bottom) / 2
        level = step < 0.3 * height + 0.2 * max(0.0, gap)
        if level and not used[other] and _is_alike(seeds[other], height, peak):
            return other
    return -1


@kernel
def _is_alike(seed: Table, height: float, peak: float) -> bool:
    tall, strong = (seed[_BOTTOM] - seed[_TOP]) / height, seed[_PEAK] / peak
    return bool(0.65 < tall < 1.55 and 0.4 < strong < 2.5)


@kernel
def _grow(
    seeds: Table, taken: NDArray[np.bool_], members: list[int], knots: Table, slope: float
) -> bool:
    """Add the seeds that lie on a band or continue it, and tell whether there were any."""
    count, peak = len(members), quantile(seeds[np.array(members), _PEAK], 0.5)
    reach = LINE_GAP * knots[:, KNOT_HEIGHT].max()
    left, right = knots[0, KNOT_X], knots[-1, KNOT_X]
    first = np.searchsorted(seeds[:, _LEFT], left - 3 * reach)
    for other in range(first, np.searchsorted(seeds[:, _LEFT], right + reach)):
        if taken[other] or seeds[other, _RIGHT] < left - reach:
            continue
        x = (seeds[other, _LEFT] + seeds[other, _RIGHT]) / 2
        knot = min(np.searchsorted(knots[:, KNOT_X], x), len(knots) - 1)
        knot_x, knot_y, height = knots[knot]
        step = (seeds[other, _TOP] + seeds[other, _BOTTOM]) / 2 - knot_y - slope * (x - knot_x)
        # The slope of a short word is less certain.
        doubt = min(0.2 * height, 0.2 / count * abs(x - knot_x))
        if abs(step) < 0.3 * height + doubt and _is_alike(seeds[other], height, peak):
            taken[other] = True
            members.append(other)
    return len(members) > count


@kernel
def fit_band(seeds: Table) -> tuple[Table, float, float]:
    """Return a knot for each seed and for both ends, the slope, and the height of capitals.

    The seeds are rows of left, right, top and bottom, from the left.
    """
    count = len(seeds)
    x = (seeds[:, _LEFT] + seeds[:, _RIGHT]) / 2
    slope = quantile(np.concatenate((_slopes(x, seeds, _TOP), _slopes(x, seeds, _BOTTOM))), 0.5)
    slope = min(_STEEPEST, max(-_STEEPEST, slope))
    # A turned character's box is taller than the character.
    swelling = 0.35 * abs(slope) * (seeds[:, _RIGHT] - seeds[:, _LEFT])
    tops, bottoms = seeds[:, _TOP] - slope * x + swelling, seeds[:, _BOTTOM] - slope * x - swelling
    top, bottom = quantile(tops, 0.25), quantile(bottoms, 0.6)
    height = max(bottom - top, 0.7 * SMALLEST_HEIGHT_PX)
    taper = _taper(bottoms - tops)
    knots = np.empty((count + 2, 3))
    for index in range(count):
        first = max(0, min(index - 2, count - 5))
        near_tops, near_bottoms = tops[first : first + 5] - top, bottoms[first : first + 5] - bottom
        # Broken and small letters move an edge or two; only a wave moves nearly all the same way.
        down = min(quantile(near_tops, 0.25), quantile(near_bottoms, 0.25))
        up = max(quantile(near_tops, 0.6), quantile(near_bottoms, 0.75))
        wave = max(0.0, down) + min(0.0, up)
        middle = (top + bottom) / 2 + _beyond(wave, _WAVE * height)
        knots[index + 1, KNOT_X], knots[index + 1, KNOT_Y] = x[index], middle + slope * x[index]
        knots[index + 1, KNOT_HEIGHT] = height * (1 + taper * (index / max(1, count - 1) - 0.5))
    for end, inner, edge in ((0, 1, seeds[0, _LEFT]), (-1, -2, seeds[:, _RIGHT].max())):
        knots[end, KNOT_X], knots[end, KNOT_HEIGHT] = edge, knots[inner, KNOT_HEIGHT]
        knots[end, KNOT_Y] = knots[inner, KNOT_Y] + slope * (edge - knots[inner, KNOT_X])
    return knots, slope, height


@kernel
def _taper(heights: Table) -> float:
    """Return the share by which perspective makes a line grow from its start to its end."""
    if len(heights) < 9:
        return 0.0
    third = len(heights) // 3
    start, end = quantile(heights[:third], 0.9), quantile(heights[-third:], 0.9)
    middle = quantile(heights[third:-third], 0.9)
    steady = max(0.0, min(middle - start, end - middle)) + min(
        0.0, max(middle - start, end - middle)
    )
    return min(0.6, max(-0.6, 3 * _beyond(steady / max(1.0, middle), 0.03)))


@kernel
def _slopes(x: Table, seeds: Table, edge: int) -> Table:
    """Return the slope of one edge from each seed to the one half the line away."""
    apart = (len(x) + 1) // 2
    slopes = np.zeros(max(1, len(x) - apart))
    for index in range(len(x) - apart):
        rise = seeds[index + apart, edge] - seeds[index, edge]
        slopes[index] = rise / max(1.0, x[index + apart] - x[index])
    return slopes


@kernel
def _beyond(value: float, dead_zone: float) -> float:
    """Return 0 within the dead zone, and the whole value from twice that on."""
    return value * min(1.0, max(0.0, abs(value) / dead_zone - 1))

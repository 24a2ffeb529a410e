"""The first pass: scores every view of a part at every pixel of a shrunken frame.

For each of 16 directions, a map holds how well each pixel's gradient agrees with it. A view's
score map is then a sum of shifted maps, which runs over contiguous bytes and so vectorises.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.samples import Image
from teachline.engines.subpixel import peak_offset

DIRECTIONS = 16
# Eight agreements of at most 15 fit into a signed byte.
GROUP = 8
_FULL_AGREEMENT = 15
# Pixels that are summed, and that are checked for a peak, in one go.
_CHUNK, _BLOCK = 2048, 128

# Columns of a peak. The score is negative for reversed contrast.
PEAK_X, PEAK_Y, PEAK_VIEW, PEAK_VIEW_OFFSET, PEAK_SCORE = range(5)


class Views(NamedTuple):
    """Parts at the angles and scales to try, as whole-pixel offsets from their centres."""

    # points[view, point] is (x, y, direction).
    points: NDArray[np.int32]
    # How many of a view's points are used: a multiple of GROUP.
    counts: NDArray[np.int64]
    # Whether a view is the one before it, turned one step further.
    continues: NDArray[np.bool_]
    # The score that a view of a whole part is sure to reach.
    qualities: NDArray[np.float64]
    # No offset is larger than this.
    reach: int


@kernel
def scan_tile(
    image: Image,
    tile: tuple[int, int, int, int],
    views: Views,
    min_share: float,
    full_contrast: float,
    reversal: bool,
) -> NDArray[np.float64]:
    """Return the peaks over place and angle in a tile (left, top, width, height) of centres.

    The tile may reach outside the image. A peak's score is relative to its view's quality.
    """
    left, top, width, height = tile
    # One more pixel all round lets peaks on the tile's edge be compared with their neighbours.
    border = views.reach + 1
    stride = width + 2 * border
    maps = _agreement_maps(
        image, left - border, top - border, stride, height + 2 * border + 1, full_contrast
    )
    view_count = len(views.counts)
    # The score maps of the previous, the current and the next view, in turn.
    scores = np.empty((3, (height + 2) * stride), np.int16)
    peaks = [(0.0, 0.0, 0.0, 0.0, 0.0)][:0]
    _sum_view(maps, stride, views, 0, scores[0])
    for view in range(view_count):
        previous, current, following = (
            scores[(view + 2) % 3],
            scores[view % 3],
            scores[(view + 1) % 3],
        )
        if view + 1 < view_count:
            _sum_view(maps, stride, views, view + 1, following)
        has_previous = views.continues[view]
        has_following = view + 1 < view_count and views.continues[view + 1]
        whole_score = _FULL_AGREEMENT * views.counts[view] * views.qualities[view]
        threshold = max(1, int(min_share * whole_score))
        for start in range(stride, (height + 1) * stride, _BLOCK):
            stop = min(start + _BLOCK, (height + 1) * stride)
            if not _reaches(current[start:stop], threshold, reversal):
                continue
            for index in range(start, stop):
                sign = -1 if reversal and current[index] < 0 else 1
                score = sign * current[index]
                if score < threshold:
                    continue
                row, column = divmod(index, stride)
                if not 1 <= column <= width or _highest(current, index, stride, sign) > score:
                    continue
                before = _highest(previous, index, stride, sign) if has_previous else 0
                after = _highest(following, index, stride, sign) if has_following else 0
                if before >= score or after > score:
                    continue
                x = peak_offset(sign * current[index - 1], score, sign * current[index + 1])
                y = peak_offset(
                    sign * current[index - stride], score, sign * current[index + stride]
                )
                turn = peak_offset(before, score, after) if has_previous and has_following else 0.0
                x, y = x + left + column - 1, y + top + row - 1
                peaks.append((x, y, float(view), turn, sign * score / whole_score))

    table = np.empty((len(peaks), 5))
    for row, peak in enumerate(peaks):
        for column in range(5):
            table[row, column] = peak[column]
    return table


@kernel
def _agreement_maps(
    image: Image, left: int, top: int, width: int, height: int, full_contrast: float
) -> NDArray[np.int8]:
    """Return, per direction, the cubed cosine to each pixel's gradient; 0 outside the image.

    The cube is sharper than the cosine, yet still averages 0 over clutter.
    """
    maps = np.zeros((DIRECTIONS, height * width), np.int8)
    first, last = max(left, 1), min(left + width, image.shape[1] - 1)
    if last <= first:
        return maps
    unit_x, unit_y = np.empty(last - first, np.float32), np.empty(last - first, np.float32)
    for y in range(max(top, 1), min(top + height, image.shape[0] - 1)):
        above, row, below = (
            image[y - 1, first - 1 :],
            image[y, first - 1 :],
            image[y + 1, first - 1 :],
        )
        _unit_gradients(above, row, below, full_contrast, unit_x, unit_y)
        start = (y - top) * width + first - left
        for direction in range(DIRECTIONS // 2):
            cos, sin = _COSINES[direction], _SINES[direction]
            same, opposite = maps[direction, start:], maps[direction + DIRECTIONS // 2, start:]
            for x in range(len(unit_x)):
                cosine = cos * unit_x[x] + sin * unit_y[x]
                # Just under 16, so that cutting off the fraction leaves at most 15.
                agreement = np.int32(np.float32(_FULL_AGREEMENT + 0.9) * cosine * cosine * cosine)
                same[x] = agreement
                opposite[x] = -agreement
    return maps


_COSINES = np.cos(np.arange(DIRECTIONS) * math.tau / DIRECTIONS).astype(np.float32)
_SINES = np.sin(np.arange(DIRECTIONS) * math.tau / DIRECTIONS).astype(np.float32)


@kernel
def _unit_gradients(
    above: Image,
    row: Image,
    below: Image,
    full_contrast: float,
    unit_x: NDArray[np.float32],
    unit_y: NDArray[np.float32],
) -> None:
    """Fill in one row's Sobel gradients: of length 1 from `full_contrast` on, shorter below."""
    shortest, two = np.float32(4 * full_contrast), np.float32(2)
    for x in range(len(unit_x)):
        falling = np.float32(below[x + 2]) - np.float32(above[x])
        rising = np.float32(above[x + 2]) - np.float32(below[x])
        along_x = falling + rising + two * (np.float32(row[x + 2]) - np.float32(row[x]))
        along_y = falling - rising + two * (np.float32(below[x + 1]) - np.float32(above[x + 1]))
        length = max(np.sqrt(along_x * along_x + along_y * along_y), shortest)
        unit_x[x] = along_x / length
        unit_y[x] = along_y / length


@kernel
def _sum_view(
    maps: NDArray[np.int8], stride: int, views: Views, view: int, scores: NDArray[np.int16]
) -> None:
    """Sum each group of points in bytes, which vectorise best, then the groups in words."""
    points = views.points[view]
    sums = np.zeros((GROUP, _CHUNK), np.int8)
    for start in range(0, len(scores), _CHUNK):
        count = min(_CHUNK, len(scores) - start)
        centre = start + views.reach * stride + views.reach
        for group in range(views.counts[view] // GROUP):
            first = group * GROUP
            a = _shifted(maps, centre, stride, points, first)
            b = _shifted(maps, centre, stride, points, first + 1)
            c = _shifted(maps, centre, stride, points, first + 2)
            d = _shifted(maps, centre, stride, points, first + 3)
            e = _shifted(maps, centre, stride, points, first + 4)
            f = _shifted(maps, centre, stride, points, first + 5)
            g = _shifted(maps, centre, stride, points, first + 6)
            h = _shifted(maps, centre, stride, points, first + 7)
            total = sums[group]
            for i in range(count):
                total[i] = a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i]
        chunk = scores[start:]
        for i in range(count):
            first_half = sums[0, i] + sums[1, i] + sums[2, i] + sums[3, i]
            chunk[i] = first_half + sums[4, i] + sums[5, i] + sums[6, i] + sums[7, i]


@kernel
def _shifted(
    maps: NDArray[np.int8], centre: int, stride: int, points: NDArray[np.int32], index: int
) -> NDArray[np.int8]:
    return maps[points[index, 2], centre + points[index, 1] * stride + points[index, 0] :]


@inner_kernel
def _reaches(scores: NDArray[np.int16], threshold: int, reversal: bool) -> bool:
    highest, lowest = np.int16(0), np.int16(0)
    for index in range(len(scores)):
        highest = max(highest, scores[index])
        lowest = min(lowest, scores[index])
    return bool(highest >= threshold or (reversal and -lowest >= threshold))


@inner_kernel
def _highest(scores: NDArray[np.int16], index: int, stride: int, sign: int) -> int:
    """Return the highest score at and around a pixel."""
    highest = 0
    for middle in (index - stride, index, index + stride):
        for neighbour in (middle - 1, middle, middle + 1):
            highest = max(highest, sign * scores[neighbour])
    return highest

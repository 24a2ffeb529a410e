"""The first pass: each view of a template at each pixel of the coarsest level."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.correlation.measures import (
    ABSOLUTE,
    CORRELATION,
    Seen,
    Taught,
    score_of,
    taught_sums,
    value_of,
)
from teachline.engines.correlation.template import Template, sample
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.ranges import even_steps

Values = NDArray[np.float32]
# Points are summed four at a time.
_GROUP = 4
_TURNED_POINTS, _UNTURNED_POINTS = 80, 160
_VIEW_STEP_PX = 1.3
# A peak this far below the best view's at the same place is no rival to it. That of a nearby angle
# is the same peak, unless the two are as good as equal.
_VIEW_MARGIN, _FLANK_MARGIN = 0.12, 0.01
_CHUNK = 1024
# A candidate is a Placement followed by its score.
CANDIDATE_SCORE, CANDIDATE_COLUMNS = 5, 6


class Views(NamedTuple):
    """A template at each angle, on the pixels of its coarsest level."""

    angles: NDArray[np.float64]
    # Views x points x (column, row), from the window's middle, and the grey values there.
    offsets: NDArray[np.int32]
    greys: Values
    # For each view, the fields of its Taught.
    sums: NDArray[np.float64]
    reach: int
    # Where the window's middle lies, from the pixel that is scanned, in that level's pixels.
    middle: tuple[float, float]


def plan_views(template: Template, min_angle: float, max_angle: float) -> Views:
    """Return the views that cover a range of angles, in radians."""
    level, radius = template.top, template.radius / template.top.step
    angles, _ = even_steps(min_angle, max_angle, _VIEW_STEP_PX / radius)
    grid = level.grid() / level.step
    middle = -grid[0] % 1
    grid = sample(grid, _UNTURNED_POINTS if len(angles) == 1 else _TURNED_POINTS)
    # Repeating a few points fills the last group.
    grid = np.resize(grid, (-(-len(grid) // _GROUP) * _GROUP, 2))
    turns, origin = np.exp(1j * angles)[:, None], complex(*middle)
    turned = (grid[:, 0] + 1j * grid[:, 1]) * turns + origin
    pixels = np.rint(turned.real) + 1j * np.rint(turned.imag)
    # Each view holds what the template shows at the very pixels that it reads.
    back = (pixels - origin) / turns * level.step
    greys = level.greys(np.column_stack([back.real.ravel(), back.imag.ravel()]))
    greys = greys.reshape(pixels.shape)
    offsets = np.stack([pixels.real, pixels.imag], axis=-1).astype(np.int32)
    sums = np.array([(*taught[:3], *taught.from_flat) for taught in map(taught_sums, greys)])
    middle_x, middle_y = middle.tolist()
    return Views(angles, offsets, greys, sums, int(np.abs(offsets).max()), (middle_x, middle_y))


@kernel
def scan(
    padded: Values, views: Views, measure: int, least: float, flat: float
) -> NDArray[np.float64]:
    """Return the peaks that score at least `least`, in a tile with a margin of `reach` + 1.

    Their x and y count from the first pixel within the margin.
    """
    height, width = padded.shape
    margin = views.reach + 1
    # The scores cover the tile and one pixel around it, in rows as long as the padded ones.
    first, count = views.reach * (width + 1), (height - 2 * views.reach - 1) * width
    count += width - 2 * views.reach
    scores, best = np.empty(count, np.float32), np.full(count, -1e9, np.float32)
    best_views = np.zeros(count, np.int32)
    peaks = [(0, 0, np.float32(0))][:0]
    for view in range(len(views.angles)):
        _score_view(padded.ravel(), first, width, views, view, measure, scores)
        for at in range(count):
            best_views[at] = view if scores[at] > best[at] else best_views[at]
            best[at] = max(best[at], scores[at])
        for row in range(1, height - 2 * margin + 1):
            start = row * width + 1
            if _any_reach(scores[start : start + width - 2 * margin], least):
                for at in range(start, start + width - 2 * margin):
                    if scores[at] >= least and _is_peak(scores, at, width):
                        peaks.append((view, at, scores[at]))
    candidates, kept = np.empty((len(peaks), CANDIDATE_COLUMNS)), 0
    for view, at, score in peaks:
        summit = _highest_around(best, at, width)
        margin_to_best = _FLANK_MARGIN if abs(best_views[summit] - view) <= 2 else _VIEW_MARGIN
        if score >= best[summit] - margin_to_best * (1 - flat):
            x, y = at % width - 1 + views.middle[0], at // width - 1 + views.middle[1]
            for column, value in enumerate((x, y, views.angles[view], 1.0, 1.0, np.float64(score))):
                candidates[kept, column] = value
            kept += 1
    return candidates[:kept]


@kernel
def _score_view(
    pixels: Values, first: int, width: int, views: Views, view: int, measure: int, scores: Values
) -> None:
    sums, greys = views.sums[view], views.greys[view]
    taught = Taught(sums[0], sums[1], sums[2], (sums[3], sums[4], sums[5]))
    offsets = views.offsets[view, :, 1] * width + views.offsets[view, :, 0] + first
    one, two = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    three = np.empty(_CHUNK, np.float32)
    for start in range(0, len(scores), _CHUNK):
        chunk = scores[start : start + _CHUNK]
        one[:], two[:], three[:] = 0, 0, 0
        for point in range(0, len(greys), _GROUP):
            rows = (
                pixels[start + offsets[point] :],
                pixels[start + offsets[point + 1] :],
                pixels[start + offsets[point + 2] :],
                pixels[start + offsets[point + 3] :],
            )
            if measure < ABSOLUTE:
                _add_moments(rows, greys[point:], len(chunk), one, two, three)
            else:
                _add_differences(rows, greys[point:], len(chunk), one, two)
        if measure == CORRELATION:
            _write_correlations(one, two, three, taught, chunk)
        else:
            for at in range(len(chunk)):
                first_sum, second_sum = np.float64(one[at]), np.float64(two[at])
                seen = Seen(first_sum, second_sum, np.float64(three[at]), first_sum, second_sum)
                chunk[at] = score_of(measure, value_of(measure, seen, taught), taught)


@inner_kernel
def _add_moments(
    rows: tuple[Values, Values, Values, Values],
    greys: Values,
    count: int,
    totals: Values,
    squares: Values,
    products: Values,
) -> None:
    grey_a, grey_b, grey_c, grey_d = greys[0], greys[1], greys[2], greys[3]
    for at in range(count):
        a, b, c, d = rows[0][at], rows[1][at], rows[2][at], rows[3][at]
        totals[at] += a + b + c + d
        squares[at] += a * a + b * b + c * c + d * d
        products[at] += a * grey_a + b * grey_b + c * grey_c + d * grey_d


@inner_kernel
def _add_differences(
    rows: tuple[Values, Values, Values, Values],
    greys: Values,
    count: int,
    totals: Values,
    largest: Values,
) -> None:
    for point in range(_GROUP):
        row, grey = rows[point], greys[point]
        for at in range(count):
            totals[at] += abs(row[at] - grey)
            largest[at] = max(largest[at], abs(row[at] - grey))


@inner_kernel
def _write_correlations(
    totals: Values, squares: Values, products: Values, taught: Taught, scores: Values
) -> None:
    """As `value_of`, in a form that vectorises. The floor outweighs the rounding of the sums."""
    per_point, mean = np.float32(1 / taught.size), np.float32(taught.total / taught.size)
    floor, scale = np.float32(0.05 * taught.size), np.float32(1 / math.sqrt(taught.from_flat[0]))
    for at in range(len(scores)):
        variance = max(floor, squares[at] - totals[at] * totals[at] * per_point)
        scores[at] = scale * (products[at] - totals[at] * mean) / np.sqrt(variance)


@inner_kernel
def _any_reach(scores: Values, least: float) -> bool:
    bound, count = np.float32(least), np.int32(0)
    for at in range(len(scores)):
        count = np.int32(count + (scores[at] >= bound))
    return bool(count > 0)


@inner_kernel
def _is_peak(scores: Values, at: int, width: int) -> bool:
    """Of equal neighbours, the first is the peak."""
    for apart in (1, width - 1, width, width + 1):
        if scores[at - apart] >= scores[at] or scores[at + apart] > scores[at]:
            return False
    return True


@inner_kernel
def _highest_around(scores: Values, at: int, width: int) -> int:
    highest = at
    for apart in (1, width - 1, width, width + 1):
        for other in (at - apart, at + apart):
            highest = other if scores[other] > scores[highest] else highest
    return highest

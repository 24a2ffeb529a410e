"""Lays a pattern exactly on each candidate, and tests all its features there."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.alignment import Effort, agreement, align, greys_at
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.pattern.pattern import (
    END_POINT,
    END_SLOPE,
    END_STEADY,
    FINE_GREY,
    FINE_LEVEL,
    FIRST_POINT,
    FIRST_SLOPE,
    LOCALITY,
    RADIUS,
    REQUIRED,
    Bank,
)
from teachline.engines.pattern.scan import COLUMN, POLARITY, ROUGH_SCORE, ROW, VARIANT, Table
from teachline.engines.placement import Freedom, Placement, distance_between, placement_at
from teachline.engines.pyramid import Pyramid

# A hit's first five columns are the Placement of the window's middle.
PATTERN, SCORE, GAIN, OFFSET = range(5, 9)
HIT_COLUMNS = 9
# A feature holds with this share of its contrast, and this share of the steady ones must.
_HOLDING_CONTRAST, _HOLDING_SHARE = 0.25, 0.85
# Laying a pattern exactly raises its score by less than this.
ROUGH_SLACK = 0.1
_EFFORT = Effort(5, 0.2)


class Limits(NamedTuple):
    """What a search accepts. Angles are in radians."""

    min_score: float
    min_angle: float
    max_angle: float
    min_scale: float
    max_scale: float
    # The radius within which weaker hits go, in pixels; below 0, each pattern has its own.
    locality: float
    # Learning wants every hit, also those beside a better one.
    keep_all: bool


@kernel
def verify(
    pyramid: Pyramid, bank: Bank, candidates: Table, contrasts: Table, limits: Limits
) -> Table:
    """Return the hits that candidates, best first, lead to."""
    hits, count = np.empty((len(candidates), HIT_COLUMNS)), 0
    # Each try as a hit, whatever came of it; with the one before it in its cell of a coarse grid.
    tries, try_count = np.empty((len(candidates), HIT_COLUMNS)), 0
    cell = max(8.0, _largest_locality(bank, limits), 2.0 * (1 << bank.variants[:, 1].max()))
    grid = np.full((int(pyramid[0].shape[0] / cell) + 3, int(pyramid[0].shape[1] / cell) + 3), -1)
    earlier = np.empty(len(candidates), np.int64)
    for index in range(len(candidates)):
        variant = int(candidates[index, VARIANT])
        pattern, step = bank.variants[variant, 0], float(1 << bank.variants[variant, 1])
        x, y = candidates[index, COLUMN] * step, candidates[index, ROW] * step
        angle, scale = bank.poses[variant, 0], bank.poses[variant, 1]
        start = Placement(x, y, angle, scale, candidates[index, POLARITY])
        row, column, is_new = int(y / cell) + 1, int(x / cell) + 1, True
        promise = candidates[index, ROUGH_SCORE] + ROUGH_SLACK / 2
        for near_row in range(row - 1, row + 2):
            for near_column in range(column - 1, column + 2):
                other = grid[near_row, near_column]
                while is_new and other >= 0:
                    is_new = not _forestalls(
                        tries, other, start, pattern, promise, step, bank, limits
                    )
                    other = earlier[other]
        if not is_new:
            continue
        tried = tries[try_count]
        if not lay(pyramid, bank, pattern, start, limits, tried) or not (
            tried[SCORE] >= limits.min_score and tried[GAIN] >= contrasts[pattern]
        ):
            tried[0], tried[1], tried[SCORE] = x, y, 0.0
        else:
            hits[count] = tried
            count += 1
        earlier[try_count], grid[row, column] = grid[row, column], try_count
        try_count += 1
    return hits[:count]


@kernel
def lay(
    pyramid: Pyramid, bank: Bank, pattern: int, start: Placement, limits: Limits, hit: Table
) -> bool:
    """Fit a pattern from a start, fill in a hit, and tell whether its features hold there."""
    span, radius = bank.spans[pattern], bank.measures[pattern, RADIUS]
    level = max(0, span[FINE_LEVEL] + math.floor(math.log2(start.scale) + 0.3))
    image, zoom = pyramid[level], 0.5**level
    freedom = Freedom(limits.max_angle > limits.min_angle, limits.max_scale > limits.min_scale)
    slopes = bank.slopes[span[FIRST_SLOPE] : span[END_SLOPE]]
    at = align(image, zoom, slopes, start, radius, freedom, _EFFORT)
    if not distance_between(at, start, radius) * zoom < 3:
        at = start
    at = _in_range(at, limits)
    points = bank.points[span[FIRST_POINT] : span[END_POINT]]
    seen = greys_at(image, zoom, points, at)
    score, _, _ = agreement(seen, points, FINE_GREY)
    steady = span[END_STEADY] - span[FIRST_POINT]
    _, gain, offset = agreement(seen[:steady], points, FINE_GREY)
    for column, value in enumerate(at):
        hit[column] = value
    hit[PATTERN], hit[SCORE], hit[GAIN], hit[OFFSET] = pattern, score, gain, offset
    return _features_hold(seen, points, steady, gain)


@kernel
def keep_local_bests(hits: Table, bank: Bank, limits: Limits) -> Table:
    """Of hits sorted by x, drop each that lies in the locality of a better one that is kept."""
    kept, reach = np.zeros(len(hits), np.bool_), _largest_locality(bank, limits)
    for index in np.argsort(-hits[:, SCORE]):
        first = index
        while first > 0 and hits[index, 0] - hits[first - 1, 0] <= reach:
            first -= 1
        kept[index] = True
        for other in range(first, len(hits)):
            if hits[other, 0] - hits[index, 0] > reach:
                break
            if other != index and kept[other]:
                kept[index] &= not _in_locality(
                    hits, other, placement_at(hits, index), bank, limits
                )
    return hits[kept]


@inner_kernel
def _features_hold(
    seen: NDArray[np.float32], points: NDArray[np.float32], steady: int, gain: float
) -> bool:
    holding = 0
    for bright in range(0, len(points), 2):
        contrast = (seen[bright] - seen[bright + 1]) / gain
        if contrast < points[bright, REQUIRED]:
            return False
        taught = points[bright, FINE_GREY] - points[bright + 1, FINE_GREY]
        holding += bright < steady and contrast >= _HOLDING_CONTRAST * taught
    return holding >= int(_HOLDING_SHARE * steady / 2)


@inner_kernel
def _forestalls(
    tries: Table,
    row: int,
    start: Placement,
    pattern: int,
    promise: float,
    step: float,
    bank: Bank,
    limits: Limits,
) -> bool:
    """Tell whether an earlier try makes a candidate pointless: it is the same, or far better."""
    if not limits.keep_all and tries[row, SCORE] > min(promise, 0.99):
        return _in_locality(tries, row, start, bank, limits)
    if tries[row, PATTERN] != pattern or tries[row, 4] != start.polarity:
        return False
    apart = distance_between(placement_at(tries, row), start, bank.measures[pattern, RADIUS])
    return apart < (1.6 if tries[row, SCORE] > 0 else 1.1) * step


@inner_kernel
def _in_locality(hits: Table, row: int, at: Placement, bank: Bank, limits: Limits) -> bool:
    own = bank.measures[int(hits[row, PATTERN]), LOCALITY] * hits[row, 3]
    radius = max(1.0, limits.locality if limits.locality >= 0 else own)
    return bool(max(abs(hits[row, 0] - at.x), abs(hits[row, 1] - at.y)) <= radius)


@kernel
def _largest_locality(bank: Bank, limits: Limits) -> float:
    own = bank.measures[:, LOCALITY].max() * limits.max_scale
    return float(max(1.0, limits.locality if limits.locality >= 0 else own))


@inner_kernel
def _in_range(at: Placement, limits: Limits) -> Placement:
    angle = at.angle
    if limits.max_angle - limits.min_angle < math.tau - 1e-9:
        angle = min(max(angle, limits.min_angle), limits.max_angle)
    scale = min(max(at.scale, limits.min_scale), limits.max_scale)
    return Placement(at.x, at.y, angle, scale, at.polarity)

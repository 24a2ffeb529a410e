"""Follows the first pass's candidates down the pyramid, to the peak at full resolution."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.alignment import GLANCE, Effort, align, greys_at
from teachline.engines.correlation.measures import (
    Taught,
    score_of,
    sums_of_pixels,
    sums_of_points,
    value_of,
)
from teachline.engines.correlation.scan import CANDIDATE_COLUMNS, CANDIDATE_SCORE
from teachline.engines.correlation.template import Stage
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.placement import Freedom, Placement, distance_between, placement_at
from teachline.engines.samples import Image

Table = NDArray[np.float64]
# A match is a candidate followed by its measure.
MATCH_MEASURE = CANDIDATE_COLUMNS
# A level may show a true match this much weaker than it is, beyond what lying between pixels does.
SLACK = 0.1
_FAR_BETTER = 0.2
_MOST_STEPS = 40
_WITHIN_A_PIXEL = Effort(3, 0.02)
# Places tie when they differ by this share of what the best one lacks.
_TIE = 0.02


class Goal(NamedTuple):
    """What is compared, and what is accepted. Angles are in radians."""

    measure: int
    radius: float
    min_angle: float
    max_angle: float
    # Matches nearer than this, at whatever angles, overlap too much.
    crowding: float


@kernel
def follow(
    image: Image,
    zoom: float,
    stage: Stage,
    candidates: Table,
    goal: Goal,
    least: float,
    effort: Effort,
) -> Table:
    """Fit each candidate at one level. Return as matches those that differ and score `least`."""
    kept, count = np.empty((len(candidates), MATCH_MEASURE + 1)), 0
    freedom = Freedom(goal.max_angle > goal.min_angle, False)
    for index in range(len(candidates)):
        start, promise = placement_at(candidates, index), candidates[index, CANDIDATE_SCORE]
        if _is_outdone(kept[:count], start, promise, goal):
            continue
        at = start
        if promise < least:
            # Most candidates are false, and one step shows it.
            at = align(image, zoom, stage.slopes, at, goal.radius, freedom, GLANCE)
            if not _judge(image, zoom, stage, at, goal.measure)[0] >= (promise + least) / 2 - 0.02:
                continue
        at = _in_range(align(image, zoom, stage.slopes, at, goal.radius, freedom, effort), goal)
        score, value = _judge(image, zoom, stage, at, goal.measure)
        if not score >= promise - 0.1:
            # Where a part differs from its template, the fit may have led away from the peak.
            unmoved_score, unmoved_value = _judge(image, zoom, stage, start, goal.measure)
            if not score >= unmoved_score:
                at, score, value = start, unmoved_score, unmoved_value
        if score >= least and not _is_known(kept[:count], at, goal.radius, 0.7 / zoom):
            _write(kept[count], at, score, value)
            count += 1
    return kept[:count]


@kernel
def climb(
    image: Image,
    template: Image,
    known: Image,
    taught: Taught,
    candidates: Table,
    measure: int,
    least: float,
) -> Table:
    """Move each unturned candidate by whole pixels to a peak of the measure over all its pixels."""
    height, width = template.shape[0], template.shape[1] - 2
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    last_left, last_top = image.shape[1] - width, image.shape[0] - height
    kept, count = np.empty((len(candidates), MATCH_MEASURE + 1)), 0
    for index in range(len(candidates) if min(last_left, last_top) >= 0 else 0):
        left = min(max(round(candidates[index, 0] - middle_x), 0), last_left)
        top = min(max(round(candidates[index, 1] - middle_y), 0), last_top)
        score, value, left, top = _summit(image, template, known, taught, left, top, measure, least)
        at = Placement(left + middle_x, top + middle_y, 0.0, 1.0, 1.0)
        if score >= least and not _is_known(kept[:count], at, 0.0, 0.5):
            _write(kept[count], at, score, value)
            count += 1
    return kept[:count]


@kernel
def _summit(
    image: Image,
    template: Image,
    known: Image,
    taught: Taught,
    left: int,
    top: int,
    measure: int,
    least: float,
) -> tuple[float, float, int, int]:
    """Return the score, the measure and the top-left corner of the best place near a start.

    It looks around the best place so far, and around those that nearly tie with it.
    """
    height, stride = template.shape
    last_left, last_top = image.shape[1] - (stride - 2), image.shape[0] - height
    own, counts = template.ravel(), known.ravel()
    # In this copy of the frame, each of the nine places is one flat run.
    around = np.empty((height + 3, stride), np.uint8)
    best = (-math.inf, 0.0, left, top)
    tried, waiting = [(left, top)][:0], [best][:0]
    for _ in range(_MOST_STEPS):
        _copy_block(image, left - 1, top - 1, around[:-1])
        for y in range(max(0, top - 1), min(last_top, top + 1) + 1):
            for x in range(max(0, left - 1), min(last_left, left + 1) + 1):
                if (x, y) not in tried:
                    run = around.ravel()[(y - top + 1) * stride + x - left + 1 :]
                    value = value_of(measure, sums_of_pixels(run, own, counts, measure), taught)
                    place = (score_of(measure, value, taught), value, x, y)
                    tried.append((x, y))
                    best = place if place[0] > best[0] else best
                    if (x, y) != (left, top):
                        waiting.append(place)
        next_place = 0
        for index in range(len(waiting)):
            next_place = index if waiting[index][0] > waiting[next_place][0] else next_place
        tie = _TIE * (1 - best[0])
        if not waiting or waiting[next_place][0] < max(best[0] - tie, least - SLACK):
            break
        _, _, left, top = waiting.pop(next_place)
    return best


@inner_kernel
def _copy_block(image: Image, left: int, top: int, block: Image) -> None:
    """Copy those pixels of a block that lie in the image."""
    first, end = max(0, left), min(image.shape[1], left + block.shape[1])
    for y in range(max(0, top), min(image.shape[0], top + len(block))):
        source, target = image[y, first:end], block[y - top, first - left :]
        for at in range(len(source)):
            target[at] = source[at]


@kernel
def refine(image: Image, stage: Stage, matches: Table, radius: float) -> None:
    """Move unturned matches by up to half a pixel, to where their grey values agree best."""
    for index in range(len(matches)):
        start = placement_at(matches, index)
        at = align(image, 1.0, stage.slopes, start, radius, Freedom(False, False), _WITHIN_A_PIXEL)
        if math.isfinite(at.x + at.y):
            matches[index, 0] += min(0.5, max(-0.5, at.x - start.x))
            matches[index, 1] += min(0.5, max(-0.5, at.y - start.y))


@kernel
def _judge(
    image: Image, zoom: float, stage: Stage, at: Placement, measure: int
) -> tuple[float, float]:
    seen = sums_of_points(greys_at(image, zoom, stage.points, at), stage.points)
    value = value_of(measure, seen, stage.taught)
    return score_of(measure, value, stage.taught), value


@inner_kernel
def _in_range(at: Placement, goal: Goal) -> Placement:
    if goal.max_angle - goal.min_angle >= math.tau - 1e-9:
        return at
    return Placement(at.x, at.y, min(max(at.angle, goal.min_angle), goal.max_angle), 1.0, 1.0)


@inner_kernel
def _is_outdone(matches: Table, at: Placement, promise: float, goal: Goal) -> bool:
    """Tell whether a far better match lies so near that its overlap would drop this one."""
    for row in range(len(matches)):
        is_near = abs(matches[row, 0] - at.x) + abs(matches[row, 1] - at.y) < goal.crowding
        if is_near and matches[row, CANDIDATE_SCORE] > promise + _FAR_BETTER:
            return True
    return False


@kernel
def _is_known(matches: Table, at: Placement, radius: float, near: float) -> bool:
    for row in range(len(matches)):
        is_close = abs(matches[row, 0] - at.x) < near and abs(matches[row, 1] - at.y) < near
        if is_close and distance_between(placement_at(matches, row), at, radius) < near:
            return True
    return False


@inner_kernel
def _write(row: Table, at: Placement, score: float, value: float) -> None:
    for column, field in enumerate(at):
        row[column] = field
    row[CANDIDATE_SCORE], row[MATCH_MEASURE] = score, value

"""Follows candidates down the pyramid, dropping the false ones as early as it safely can."""

import math

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.placement import Placement, distance_between, moved_by, placement_at
from teachline.engines.pyramid import Pyramid
from teachline.engines.shape.fit import polish
from teachline.engines.shape.plan import CANDIDATE_SCORE
from teachline.engines.shape.probe import project, visibilities
from teachline.engines.shape.rivals import (
    Stage,
    best_look_alike,
    best_nearby,
    is_rival,
    track_at,
    within_angles,
)
from teachline.engines.shape.template import OUTLINE, PROFILES, Limits, Template, rows_of

# A match's first five columns are a Placement.
MATCH_SCORE = 5
MATCH_COLUMNS = 6

# A coarse level sees few points, and blurs a hidden stretch of outline into its neighbours. So
# a candidate may show this much less than `min_score` there.
_TOO_WEAK = 0.8
# The final fit may still raise a score from this share of `min_score`.
_NEARLY = 0.93
# A true pose shows about as much at one level as at the level above.
_SUSPECT_DROP = 0.1
_TOLERATED_LOSS = 0.1
_CLEARLY_BETTER = 0.15
_SAME_POSE_PX = 1.5
_GRID = 8
# A part at the very end of a range is measured a little to either side of it.
_RANGE_SLACK_PX = 0.5


@kernel
def verify(
    pyramid: Pyramid,
    template: Template,
    candidates: NDArray[np.float64],
    earlier: NDArray[np.float64],
    limits: Limits,
) -> NDArray[np.float64]:
    """Return the earlier matches, followed by those that the candidates (best first) lead to."""
    matches = np.empty((len(earlier) + len(candidates), MATCH_COLUMNS))
    count = len(earlier)
    for row in range(count):
        for column in range(MATCH_COLUMNS):
            matches[row, column] = earlier[row, column]
    for index in range(len(candidates)):
        start = placement_at(candidates, index)
        scan_score = candidates[index, CANDIDATE_SCORE]
        if _is_covered(template, start, scan_score, matches[:count], limits):
            continue
        at, score = _follow(pyramid, template, start, min(1.0, scan_score), matches[:count], limits)
        if score > 0:
            for column, value in enumerate((at.x, at.y, at.angle, at.scale, at.polarity, score)):
                matches[count, column] = value
            count += 1
    return matches[:count]


@kernel
def octave_of(scale: float) -> int:
    """Return how many levels above a template's level the frame shows it at the same size."""
    return math.floor(math.log2(scale) + 0.5)


@kernel
def level_pair(template: Template, wanted_level: int, octave: int) -> tuple[int, int]:
    """Return the template level nearest to the wanted one that the frame resolves, and its own."""
    level = min(max(wanted_level, -octave), len(template.spans) - 1)
    return level, max(0, level + octave)


@kernel
def outline_visibilities(
    pyramid: Pyramid, template: Template, at: Placement, octave: int, min_contrast: float
) -> NDArray[np.float64]:
    """Return from 0 to 1 how well each outline point is seen. Their mean is the score."""
    level, frame_level = level_pair(template, template.score_level, octave)
    outline = rows_of(template.edges, template, level, OUTLINE)
    return visibilities(
        pyramid[frame_level], outline, project(at, level, frame_level), min_contrast
    )


@kernel
def finish(
    pyramid: Pyramid, template: Template, start: Placement, limits: Limits
) -> tuple[float, float, float, float, float]:
    """Return a match's exact x, y, angle and scale, and its score, which is 0 when out of range."""
    octave = octave_of(start.scale)
    levels = level_pair(template, template.fine_level, octave)
    profiles = rows_of(template.profiles, template, levels[0], PROFILES)
    at = polish(pyramid[levels[1]], profiles, start, levels, template.radius, limits)
    in_range = _in_range(template, at, limits, _RANGE_SLACK_PX * (1 << levels[0]))
    score = _score(pyramid, template, at, octave, limits) if in_range else 0.0
    return at.x, at.y, at.angle, at.scale, score


@kernel
def _follow(
    pyramid: Pyramid,
    template: Template,
    start: Placement,
    promise: float,
    matches: NDArray[np.float64],
    limits: Limits,
) -> tuple[Placement, float]:
    """Return the fitted placement and its score, which is 0 for a false or repeated candidate."""
    at, octave, share = start, octave_of(start.scale), 0.0
    scored, score = start, 0.0
    score_level, _ = level_pair(template, template.score_level, octave)
    fine_level, _ = level_pair(template, template.fine_level, octave)
    for level in range(len(template.spans) - 1, fine_level - 1, -1):
        if _is_repeated(template, at, promise, matches, level):
            return at, 0.0
        # Below the score level, a true part's edges may differ from the taught ones.
        needed = _TOO_WEAK * limits.min_score if level >= score_level else 0.0
        # A look-alike that passed the level above shows only part of what the true pose would.
        passed = share >= limits.min_score
        promising = needed * template.likeness[level] if passed else needed
        stage = Stage(pyramid, template, limits, level, octave)
        tracked = track_at(stage, at, promising)
        if passed and tracked.share < share - _SUSPECT_DROP:
            tracked = best_nearby(stage, at, tracked)
        if tracked.share < promising:
            return at, 0.0
        at, share, _ = best_look_alike(stage, tracked)
        if share < needed:
            return at, 0.0
        if level == score_level:
            scored, score = at, _score(pyramid, template, at, octave, limits)
            if score < _NEARLY * limits.min_score:
                return at, 0.0
    if fine_level < score_level:
        finer_score = _score(pyramid, template, at, octave, limits)
        # Fine detail that differs from the taught one can pull a fit off the outline.
        at, score = (at, finer_score) if finer_score > score - _TOLERATED_LOSS else (scored, score)
    return at, score if _in_range(template, at, limits, float(1 << fine_level)) else 0.0


@kernel
def _in_range(template: Template, at: Placement, limits: Limits, slack_px: float) -> bool:
    slack = 1 + slack_px / template.radius
    in_scale = limits.min_scale / slack <= at.scale <= limits.max_scale * slack
    return in_scale and within_angles(template, at, limits, slack_px)


@kernel
def _is_covered(
    template: Template,
    at: Placement,
    scan_score: float,
    matches: NDArray[np.float64],
    limits: Limits,
) -> bool:
    """Tell whether a clearly better match overlaps a candidate so much that it cannot be kept."""
    reach = 2 * template.radius * at.scale
    for row in range(len(matches)):
        match = placement_at(matches, row)
        close = abs(match.x - at.x) < reach and abs(match.y - at.y) < reach
        better = matches[row, MATCH_SCORE] > scan_score + _CLEARLY_BETTER
        if close and better and _share_inside(template, at, match) > limits.max_overlap + 0.1:
            return True
    return False


@kernel
def _share_inside(template: Template, first: Placement, second: Placement) -> float:
    """Estimate the share of the first placement's box that lies in the second's."""
    turn, zoom = first.angle - second.angle, first.scale / second.scale
    cos, sin = zoom * math.cos(turn), zoom * math.sin(turn)
    back = Placement(0.0, 0.0, -second.angle, 1 / second.scale, 1.0)
    origin = moved_by(back, first.x - second.x, first.y - second.y, 0.0)
    inside = 0
    for row in range(_GRID):
        y = template.top + (row + 0.5) / _GRID * (template.bottom - template.top)
        for column in range(_GRID):
            x = template.left + (column + 0.5) / _GRID * (template.right - template.left)
            other_x, other_y = origin.x + cos * x - sin * y, origin.y + sin * x + cos * y
            inside += (template.left < other_x < template.right) and (
                template.top < other_y < template.bottom
            )
    return inside / _GRID**2


@kernel
def _score(
    pyramid: Pyramid, template: Template, at: Placement, octave: int, limits: Limits
) -> float:
    return float(outline_visibilities(pyramid, template, at, octave, limits.min_contrast).mean())


@kernel
def _is_repeated(
    template: Template, at: Placement, promise: float, matches: NDArray[np.float64], level: int
) -> bool:
    """Tell whether a candidate is a known match, or the look-alike of one that is as good."""
    reach, near = template.radius * at.scale, _SAME_POSE_PX * (1 << level) * at.scale
    for row in range(len(matches)):
        match = placement_at(matches, row)
        if (
            abs(match.x - at.x) < reach
            and abs(match.y - at.y) < reach
            and match.polarity == at.polarity
        ):
            if distance_between(match, at, template.radius) < near:
                return True
            as_good = matches[row, MATCH_SCORE] + _CLEARLY_BETTER > promise
            if as_good and is_rival(template, match, at, level, near):
                return True
    return False

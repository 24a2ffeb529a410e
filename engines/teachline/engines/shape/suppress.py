"""Keeps one match for each real part."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.placement import Placement
from teachline.engines.pyramid import Pyramid
from teachline.engines.selection import overlap
from teachline.engines.shape.probe import locate, project
from teachline.engines.shape.template import OUTLINE, Limits, Template, rows_of
from teachline.engines.shape.verify import level_pair, octave_of, outline_visibilities
from teachline.engines.subpixel import grey_on, is_inside, ray_at

# A match is a ghost when, without the edges of better matches, less of its outline is left.
_LEAST_OWN_SHARE = 0.4
# Parts that merely adjoin, like the cells of a grid, may share their edges.
_LENDER_OVERLAP = 0.15
_NARROW_LEAD, _CLEAR_CORRELATION = 0.15, 0.15
# Where less of the score is left at the finest level, parts vary too much for detail to decide.
_DETAIL_HOLDS = 0.7


@dataclass(frozen=True)
class Sighted:
    """A verified match of the template with this index."""

    index: int
    template: Template
    at: Placement
    score: float

    @property
    def merit(self) -> float:
        """What ranks matches; see `_merit`."""
        return _merit(self.template.length, self.score)

    @cached_property
    def box(self) -> NDArray[np.float32]:
        """The corners of the outline's box in the frame."""
        template, at = self.template, self.at
        cos, sin = at.scale * math.cos(at.angle), at.scale * math.sin(at.angle)
        left, top, right, bottom = template.left, template.top, template.right, template.bottom
        corners = ((left, top), (right, top), (right, bottom), (left, bottom))
        placed = [(at.x + cos * x - sin * y, at.y + sin * x + cos * y) for x, y in corners]
        return np.array(placed, np.float32)


def suppress(pyramid: Pyramid, sighted: list[Sighted], limits: Limits) -> list[Sighted]:
    """Drop each match that overlaps a better one too much, or lives on better ones' edges."""
    if len(sighted) < 2:
        return sighted
    ranked = sorted(sighted, key=lambda match: -match.merit)
    discs = np.array([(m.at.x, m.at.y, m.template.radius * m.at.scale) for m in ranked])
    kept = np.zeros(len(ranked), np.bool_)

    @cache
    def seen_edges(rank: int) -> tuple[NDArray[np.float32], tuple[float, float]]:
        return _seen_edges(pyramid, ranked[rank].template, ranked[rank].at, limits.min_contrast)

    def is_ghost(rank: int, overlaps: dict[int, float]) -> bool:
        lenders = [other for other, share in overlaps.items() if share > _LENDER_OVERLAP]
        if not lenders:
            return False
        seen, _ = seen_edges(rank)
        borrowed = np.zeros(len(seen), np.bool_)
        for lender in lenders:
            _mark_shared(seen, *seen_edges(lender), borrowed)
        own_share = ranked[rank].score * (1 - np.count_nonzero(borrowed) / max(1, len(seen)))
        return bool(own_share < min(_LEAST_OWN_SHARE, 0.8 * limits.min_score))

    for rank, match in enumerate(ranked):
        overlaps = {
            other: overlap(match.box, ranked[other].box) for other in _touching(discs, kept, rank)
        }
        covering = [other for other, share in overlaps.items() if share > limits.max_overlap]
        if len(covering) == 1 and _overturns(pyramid, match, ranked[covering[0]], limits):
            kept[covering[0]] = False
            del overlaps[covering.pop()]
        kept[rank] = not covering and not is_ghost(rank, overlaps)
    return [match for match, keep in zip(ranked, kept, strict=True) if keep]


def _merit(length: float, score: float) -> float:
    """Return the outline seen, less half the outline missing.

    The score alone cannot rank two templates: a plate without a hole scores 1 on a plate with one.
    """
    return length * (score - 0.5 * (1 - score))


def _overturns(pyramid: Pyramid, match: Sighted, leader: Sighted, limits: Limits) -> bool:
    """Tell whether a closer look overturns a narrow lead."""
    lead = leader.score - match.score
    if lead > _NARROW_LEAD:
        return False
    if match.index != leader.index:
        return _wins_by_detail(pyramid, match, leader, limits)
    # The score cannot see that a pose puts a flat stretch of the part onto something else.
    own, leaders = (_correlation(pyramid, one.template, one.at) for one in (match, leader))
    return own - leaders > _CLEAR_CORRELATION + 2 * lead


def _wins_by_detail(pyramid: Pyramid, match: Sighted, leader: Sighted, limits: Limits) -> bool:
    """Compare two parts at the finest level that both have, where near sizes differ."""
    level = max(match.template.fine_level, leader.template.fine_level)
    if level >= min(len(match.template.spans), len(leader.template.spans)):
        return False

    def score_and_merit(one: Sighted) -> tuple[float, float]:
        detailed, octave = one.template._replace(score_level=level), octave_of(one.at.scale)
        seen = outline_visibilities(pyramid, detailed, one.at, octave, limits.min_contrast)
        score = float(seen.sum()) / max(1, len(seen))
        return score, _merit(detailed.length, score)

    (score, merit), (_, leaders_merit) = score_and_merit(match), score_and_merit(leader)
    return score > _DETAIL_HOLDS * match.score and merit > leaders_merit


@kernel
def _correlation(pyramid: Pyramid, template: Template, at: Placement) -> float:
    """Return the correlation of the taught grey values with the frame's."""
    level, frame_level = level_pair(template, template.score_level, octave_of(at.scale))
    image, view = pyramid[frame_level], project(at, level, frame_level)
    count, taught_sum, seen_sum = 1e-9, 0.0, 0.0
    taught_squares, seen_squares, products = 0.0, 0.0, 0.0
    for index in range(len(template.shades)):
        own_x, own_y, taught = template.shades[index]
        x = view.x + view.cos * own_x - view.sin * own_y
        y = view.y + view.sin * own_x + view.cos * own_y
        if is_inside(image, x, y, 0.0, 0.0):
            seen = at.polarity * grey_on(image, ray_at(x, y, 0.0, 0.0), 0)
            count, taught_sum, seen_sum = count + 1, taught_sum + taught, seen_sum + seen
            taught_squares += taught * taught
            seen_squares += seen * seen
            products += taught * seen
    spreads = (taught_squares - taught_sum**2 / count) * (seen_squares - seen_sum**2 / count)
    return (products - taught_sum * seen_sum / count) / math.sqrt(max(spreads, 1e-9))


@kernel
def _touching(discs: NDArray[np.float64], kept: NDArray[np.bool_], index: int) -> list[int]:
    """Return the kept discs (x, y, radius) that touch the one with this index."""
    x, y, radius = discs[index]
    return [
        other
        for other in range(index)
        if kept[other]
        and (discs[other, 0] - x) ** 2 + (discs[other, 1] - y) ** 2
        < (discs[other, 2] + radius) ** 2
    ]


@kernel
def _seen_edges(
    pyramid: Pyramid, template: Template, at: Placement, min_contrast: float
) -> tuple[NDArray[np.float32], tuple[float, float]]:
    """Return the visible outline as (x, y, normal x, normal y) in the frame.

    Also returns how far across and along its edge each point reaches.
    """
    octave = octave_of(at.scale)
    level, _ = level_pair(template, template.score_level, octave)
    outline = rows_of(template.edges, template, level, OUTLINE)
    visible = outline_visibilities(pyramid, template, at, octave, min_contrast)
    view = project(at, level, 0)
    step = view.step * at.scale
    seen, count = np.empty((len(outline), 4), np.float32), 0
    for index in range(len(outline)):
        if visible[index] > 0:
            x, y, step_x, step_y = locate(outline, index, view)
            seen[count, 0], seen[count, 1] = x, y
            seen[count, 2], seen[count, 3] = (
                at.polarity * step_x / step,
                at.polarity * step_y / step,
            )
            count += 1
    spacing = template.lengths[template.score_level] * at.scale / len(outline)
    return seen[:count], (1.5 * step, max(1.5 * step, spacing))


@kernel
def _mark_shared(
    own: NDArray[np.float32],
    taken: NDArray[np.float32],
    near: tuple[float, float],
    borrowed: NDArray[np.bool_],
) -> None:
    for index in range(len(own)):
        x, y, normal_x, normal_y = own[index, 0], own[index, 1], own[index, 2], own[index, 3]
        for other in range(len(taken)):
            apart_x, apart_y = taken[other, 0] - x, taken[other, 1] - y
            across = abs(apart_x * normal_x + apart_y * normal_y)
            along = abs(apart_x * normal_y - apart_y * normal_x)
            cosine = taken[other, 2] * normal_x + taken[other, 3] * normal_y
            if across < near[0] and along < near[1] and cosine > 0.8:
                borrowed[index] = True
                break

"""Settles which of several look-alike poses is the true one, by the gradients that differ."""

import math
from typing import NamedTuple

from teachline.engines.edges import CONTRAST
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.placement import Placement, distance_between, moved_by, turn_between
from teachline.engines.pyramid import Pyramid
from teachline.engines.shape.fit import Tracked, track
from teachline.engines.shape.probe import project, rise
from teachline.engines.shape.template import (
    RIVALS,
    TELLING,
    TRACK,
    WEIGHT,
    Limits,
    Template,
    rows_of,
)

# A row of pins may need several moves of a few periods each.
_MAX_MOVES = 8
# Where the evidence ties, as for a truly symmetric part, the smallest turn wins.
_UPRIGHT_BONUS = 0.02
# A fit may lower a rival's doubt by this much.
_CLOSE_CALL = 0.15
_OUTLINE_SAY = 1.5
_HOP_PX = 2.5
_CLEAR_GAIN = 0.04


class Stage(NamedTuple):
    """One step of the way down the pyramid. A template level lies on the frame's `octave` above."""

    pyramid: Pyramid
    template: Template
    limits: Limits
    level: int
    octave: int


@kernel
def track_at(stage: Stage, start: Placement, needed_share: float) -> Tracked:
    """Fit a placement at a stage."""
    template, frame_level = stage.template, max(0, stage.level + stage.octave)
    edges = rows_of(template.edges, template, stage.level, TRACK)
    image, levels = stage.pyramid[frame_level], (stage.level, frame_level)
    return track(image, edges, start, levels, template.radius, stage.limits, needed_share)


@kernel
def best_nearby(stage: Stage, start: Placement, tracked: Tracked) -> Tracked:
    """Fit again from just out of reach on each side of `start`, and return the best fit.

    Shading, or what hides part of the outline, can lead a coarse level a little astray.
    """
    best, hop = tracked, _HOP_PX * (1 << stage.level)
    turn = hop / stage.template.radius if stage.limits.angle_reach > 0 else 0.0
    for sign in (-1.0, 1.0):
        for x, y, angle in ((hop, 0.0, 0.0), (0.0, hop, 0.0), (0.0, 0.0, turn)):
            other = track_at(stage, moved_by(start, sign * x, sign * y, sign * angle), best.share)
            if other.share > best.share + _CLEAR_GAIN:
                best = other
    return best


@kernel
def best_look_alike(stage: Stage, start: Tracked) -> Tracked:
    """Return the pose, among `start` and its rivals, that shows the telling gradients best."""
    rivals = rows_of(stage.template.rivals, stage.template, stage.level, RIVALS)
    if len(rivals) == 0:
        return start
    best, best_doubt = start, _doubt(stage, start.at, start.gain, math.inf)
    for _ in range(_MAX_MOVES):
        challenger, challenger_doubt = best.at, best_doubt + _CLOSE_CALL
        for index in range(len(rivals)):
            rival = moved_by(best.at, rivals[index, 0], rivals[index, 1], rivals[index, 2])
            doubt = _doubt(stage, rival, start.gain, challenger_doubt)
            if doubt < challenger_doubt:
                challenger, challenger_doubt = rival, doubt
        if challenger == best.at:
            break
        fitted = track_at(stage, challenger, 0.0)
        # Clutter can mimic a few telling points, so the rest of the outline has a say too.
        to_beat = best_doubt + _OUTLINE_SAY * (fitted.share - best.share)
        doubt = _doubt(stage, fitted.at, start.gain, to_beat)
        if doubt >= to_beat:
            break
        shift = math.hypot(fitted.at.x - best.at.x, fitted.at.y - best.at.y)
        best, best_doubt = fitted, doubt
        # After a mere turn, the rivals are those that were just tried.
        if shift < (1 << stage.level) * start.at.scale:
            break
    return best


@kernel
def is_rival(
    template: Template, match: Placement, other: Placement, level: int, near: float
) -> bool:
    """Tell whether `other` is near a pose that was weighed against the match at this level."""
    rivals = rows_of(template.rivals, template, level, RIVALS)
    for index in range(len(rivals)):
        if turn_between(match.angle + rivals[index, 2], other.angle) * template.radius < near:
            rival = moved_by(match, rivals[index, 0], rivals[index, 1], rivals[index, 2])
            if distance_between(rival, other, template.radius) < near:
                return True
    return False


@kernel
def within_angles(template: Template, at: Placement, limits: Limits, slack_px: float) -> bool:
    """Tell whether the angle is in range, give or take some taught pixels at the outline."""
    return (
        turn_between(at.angle, limits.mid_angle) <= limits.angle_reach + slack_px / template.radius
    )


@inner_kernel
def _doubt(stage: Stage, at: Placement, gain: float, give_up: float) -> float:
    """Return the share of the telling weight that is missing, or at least `give_up`.

    Coarser levels keep their say, so that fine noise cannot undo what they settled.
    """
    template, telling = stage.template, stage.template.telling
    if not within_angles(template, at, stage.limits, 0.5 * (1 << stage.level)):
        return math.inf
    whole = template.telling_weights[stage.level]
    doubt = _UPRIGHT_BONUS * turn_between(at.angle, 0.0) / math.pi
    for level in range(stage.level, len(template.spans)):
        frame_level = max(0, level + stage.octave)
        image, view = stage.pyramid[frame_level], project(at, level, frame_level)
        for index in range(template.spans[level, TELLING, 0], template.spans[level, TELLING, 1]):
            if doubt >= give_up:
                return doubt
            shown = rise(image, telling, index, view) / (gain * telling[index, CONTRAST])
            doubt += telling[index, WEIGHT] / whole * min(1.0, max(0.0, 1 - shown))
    return doubt

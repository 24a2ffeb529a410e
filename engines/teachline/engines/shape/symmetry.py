"""Learns the poses at which a part looks almost like itself, and the points that differ there."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from teachline.engines.edges import CONTRAST, NORMAL_X, NORMAL_Y, Edges, spread_sample
from teachline.engines.placement import Placement, moved_by
from teachline.engines.shape.fit import track
from teachline.engines.shape.picture import FAINTEST_EDGE, Levels
from teachline.engines.shape.plan import CANDIDATE_SCORE, FULL_TURN, plan_passes
from teachline.engines.shape.probe import project, rises, visibilities
from teachline.engines.shape.study import Study
from teachline.engines.shape.template import OUTLINE, WEIGHT, Limits, Template, rows_of

# A pose that shows this share of the outline may be taken for the true one.
_LOOK_ALIKE = 0.65
# A round part's shading stays put as it turns, so less is enough there.
_ROUND_LOOK_ALIKE = 0.5
MAX_RIVALS = 720
_MAX_SEEDS, _MAX_SLIDES = 4000, 12
_TELLING_POINTS = 40
_MAX_TESTED_POINTS = 10_000
# Interpolation alone changes a gradient by less than this share.
_TELLING_SHARE = 0.25


@dataclass(frozen=True)
class Ambiguity:
    """One level's rivals, as `Template.rivals`, and its telling points."""

    rivals: NDArray[np.float32]
    telling: NDArray[np.float32]
    likeness: float


UNAMBIGUOUS = Ambiguity(np.empty((0, 3), np.float32), np.empty((0, WEIGHT + 1), np.float32), 1.0)


def find_ambiguities(study: Study, template: Template) -> list[Ambiguity]:
    """Return an Ambiguity per level, by searching the part's own picture.

    A level's rivals are the poses that the level above cannot tell from the true one.
    """
    top = len(template.spans) - 1
    levels, own = study.levels, study.levels.placed(*study.centre)
    ambiguities = []
    poses = _seeds(levels, own, template) + _slides(own, template)
    alike = _LOOK_ALIKE
    for level in range(top, -1, -1):
        fitted = _fit_all(levels, template, poses, level)
        if level == top and _is_round(fitted):
            alike = _ROUND_LOOK_ALIKE
        poses = [pose for share, pose in fitted if share >= alike]
        # At the top, each of the scan's peaks is tried anyway.
        confusable = poses if level == top else [pose for _, pose in fitted]
        rivals = _distinct(confusable, own, template.radius, 2**level)
        moves = np.array([_way_back(pose, own) for pose in rivals], np.float32)
        ambiguities.append(
            Ambiguity(
                rivals=moves.reshape(-1, 3),
                telling=_telling(levels, own, study.gradients(level), rivals, level),
                likeness=_likeness(levels, template, rivals, level),
            )
        )
    return ambiguities[::-1]


def _seeds(levels: Levels, own: Placement, template: Template) -> list[Placement]:
    """Return the scan's peaks at every angle, in steps of a pixel at the outline."""
    (sweep,) = plan_passes([template.sketch], FULL_TURN)
    # Without neighbours, each view reports its own peaks: a disc has them at every angle.
    sweep.views.continues[:] = False
    reach = template.radius
    bounds = (own.x - reach, own.y - reach, own.x + reach, own.y + reach)
    peaks = np.concatenate(
        list(sweep.candidates(levels.pyramid, bounds, _ROUND_LOOK_ALIKE, FAINTEST_EDGE, False))
    )
    view_step = sweep.poses[0, 1]
    count = math.ceil(view_step / max(1 / template.radius, math.tau / MAX_RIVALS))
    turns = view_step * ((np.arange(count) + 0.5) / count - 0.5)
    best_first = peaks[np.argsort(-peaks[:, CANDIDATE_SCORE], kind="stable")][: _MAX_SEEDS // count]
    return [
        Placement(x, y, angle + float(turn), 1.0, 1.0)
        for x, y, angle in best_first[:, :3].tolist()
        for turn in turns
    ]


def _slides(own: Placement, template: Template) -> list[Placement]:
    """Return shifts along the direction that the outline pins down least, as along a bar."""
    top = len(template.spans) - 1
    normals = rows_of(template.edges, template, top, OUTLINE)[:, [NORMAL_X, NORMAL_Y]]
    _, directions = np.linalg.eigh(normals.T @ normals)
    along_x, along_y = directions[:, 0].tolist()
    steps = min(_MAX_SLIDES, int(template.radius / 2**top))
    return [
        moved_by(own, step * 2**top * along_x, step * 2**top * along_y, 0.0)
        for step in range(-steps, steps + 1)
    ]


def _fit_all(
    levels: Levels, template: Template, poses: list[Placement], level: int
) -> list[tuple[float, Placement]]:
    """Fit each pose, keeping its angle where that is open, and return it after its share."""
    image = levels.pyramid[level]
    edges = rows_of(template.edges, template, level, OUTLINE)
    turning = Limits(0.0, FAINTEST_EDGE, 0.0, math.pi, 1.0, 1.0, 1.0)
    sliding = turning._replace(angle_reach=0.0)
    scored = []
    for start in poses:
        pose, share, _ = track(image, edges, start, (level, level), template.radius, sliding, 0.4)
        turned, peak, _ = track(image, edges, pose, (level, level), template.radius, turning, 0.4)
        # On the flank of a peak the search's own fit climbs it, so the peak stands for the flank.
        climbed = abs(turned.angle - pose.angle) * template.radius > 2**level / 4
        on_flank = climbed and peak > share + 0.02
        scored.append((peak, turned) if on_flank else (share, pose))
    return sorted(scored, key=lambda entry: -entry[0])


def _is_round(fitted: list[tuple[float, Placement]]) -> bool:
    """Tell whether a part resembles itself in most sectors of a turn."""
    angles = [pose.angle for share, pose in fitted if share >= _ROUND_LOOK_ALIKE]
    return len({round(math.degrees(angle) / 15) % 24 for angle in angles}) >= 14


def _distinct(poses: list[Placement], own: Placement, radius: float, px: float) -> list[Placement]:
    """Thin the poses to about one a pixel, leaving out those that a fit takes to the true one."""

    def outline_point(pose: Placement) -> tuple[float, ...]:
        return pose.x, pose.y, radius * math.cos(pose.angle), radius * math.sin(pose.angle)

    kept: list[Placement] = []
    taken = np.empty((MAX_RIVALS, 4))
    for pose in poses:
        point = outline_point(pose)
        if math.dist(point, outline_point(own)) < 1.5 * px:
            continue
        if (np.linalg.norm(taken[: len(kept)] - point, axis=1) >= 0.8 * px).all():
            taken[len(kept)] = point
            kept.append(pose)
            if len(kept) == MAX_RIVALS:
                break
    return kept


def _way_back(pose: Placement, own: Placement) -> tuple[float, float, float]:
    """Return the move, in the template's coordinates, that leads from a rival to the true pose."""
    unturned = Placement(0.0, 0.0, -pose.angle, 1.0, 1.0)
    move = moved_by(unturned, own.x - pose.x, own.y - pose.y, 0.0)
    return move.x, move.y, move.angle


def _likeness(levels: Levels, template: Template, rivals: list[Placement], level: int) -> float:
    outline = rows_of(template.edges, template, level, OUTLINE)
    views = [project(pose, level, level) for pose in rivals]
    seen = [visibilities(levels.pyramid[level], outline, view, FAINTEST_EDGE) for view in views]
    return max(_LOOK_ALIKE, min((float(points.mean()) for points in seen), default=1.0))


def _telling(
    levels: Levels, own: Placement, gradients: Edges, rivals: list[Placement], level: int
) -> NDArray[np.float32]:
    """Choose gradients that the rivals lack, above all of the rivals that lack the fewest."""
    contrast = gradients[:, CONTRAST].astype(float)
    gradients = gradients[spread_sample(gradients, contrast**2, _MAX_TESTED_POINTS)]
    image = levels.pyramid[level]
    expected = rises(image, gradients, project(own, level, level))
    gradients, expected = gradients[expected > FAINTEST_EDGE], expected[expected > FAINTEST_EDGE]
    gradients[:, CONTRAST] = expected

    importance, weights = np.zeros(len(gradients)), np.zeros(len(gradients))
    for pose in rivals:
        lacking = expected - np.maximum(0, rises(image, gradients, project(pose, level, level)))
        lacking[lacking < np.maximum(FAINTEST_EDGE, _TELLING_SHARE * expected)] = 0
        evidence = lacking**2 / expected
        weights = np.maximum(weights, evidence)
        if evidence.any():
            importance = np.maximum(importance, evidence**2 / np.sum(evidence**2))
    chosen = spread_sample(gradients, importance, _TELLING_POINTS)
    # Heavy points first, so that a wrong pose is given up early.
    chosen = chosen[np.argsort(-weights[chosen], kind="stable")]
    return np.column_stack([gradients[chosen], weights[chosen]]).astype(np.float32)

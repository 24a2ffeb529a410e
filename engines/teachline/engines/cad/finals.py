"""From a short list to results: the last fit, the verdict, and who owns which points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from teachline.engines.cad.align import claimed_shares
from teachline.engines.cad.candidates import Candidates
from teachline.engines.cad.ground import Flags
from teachline.engines.cad.lookalikes import testimonies
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.part import Part
from teachline.engines.cad.polish import Verdict, polish, verify
from teachline.engines.cad.rounds import FAIR_SCORE, WAVE_ROOM, PartSearch
from teachline.engines.space.meshes import Transform

# A wave that finds fewer parts has not been short of room.
_RICH_WAVE = 10
_PATIENCE = 8
# No look-alike makes up for so much of a score.
_HOPELESS = 0.1
_MOST_CHANGES = 2
_NOISE_GAIN = 0.02
# A small detail moves a merit by less than chance does.
_TIE = 0.01
# The share of its points that a part may have in common with better ones.
_MOST_SHARED = 0.3
_FEWEST_PIXELS = 20
# How far from every view a pose of a part with chosen views may lie.
_VIEW_REACH_DEG = 30
_RAW_RADIUS = 0.5


class Hit(NamedTuple):
    """A pose of a part's centroid frame. A raw one has no verdict."""

    part: Part
    pose: Transform
    score: float
    hypothesis_score: float
    verdict: Verdict | None


def raw_hits(part: Part, hypotheses: Candidates) -> list[Hit]:
    """Return hypotheses as they are."""
    scores = hypotheses.scores.tolist()
    return [Hit(part, pose, s, s, None) for pose, s in zip(hypotheses.poses, scores, strict=True)]


def verified_hits(search: PartSearch, hypotheses: Candidates) -> list[Hit]:
    """Fit and verify the best hypotheses. A large scene gets more waves while they find many."""
    claimed = np.zeros(len(search.scene.points), np.bool_)
    hits: list[Hit] = []
    while len(hypotheses.poses):
        wave, hypotheses = search.next_wave(hypotheses)
        found = _verify_wave(search, search.short_list(wave), claimed)
        # The list grows while its parts have neighbours.
        for hit in found:
            if hit.score < FAIR_SCORE:
                continue
            beside = search.beside(hit.pose)
            beside.hypothesis_scores[:] = hit.hypothesis_score
            found += _verify_wave(search, beside, claimed)
        hits += found
        if search.room < WAVE_ROOM or sum(hit.score >= FAIR_SCORE for hit in found) < _RICH_WAVE:
            break
        shares = claimed_shares(hypotheses.poses, search.scene, search.part.outlooks, claimed, 16)
        hypotheses = hypotheses.take(shares < _MOST_SHARED)
    return hits


def _verify_wave(search: PartSearch, candidates: Candidates, claimed: Flags) -> list[Hit]:
    """Verify each candidate, unless a better one has explained its points."""
    scene, part, options = search.scene, search.part, search.options
    hits, failures = [], 0
    patience = _PATIENCE * (1 if options.min_score >= FAIR_SCORE else 2)
    for rough, _, rough_score, hypothesis_score in zip(*candidates, strict=True):
        # Where many in a row have failed, those that must gain to pass will hardly do better.
        if failures >= patience and rough_score < max(options.min_score, FAIR_SCORE):
            continue
        if claimed_shares(rough[None], scene, part.outlooks, claimed, 128)[0] > 2 * _MOST_SHARED:
            continue
        if search.must_stop():
            break
        pose, verdict = _settled(search, rough)
        failures += 1
        # A fit may end on a part that is known already.
        is_new = np.count_nonzero(~claimed[verdict.pixels]) > 0.1 * len(verdict.pixels)
        if is_new and _passes(verdict, options) and _is_taught(part, pose, scene.camera.pinhole):
            # What only a low `min_score` lets pass must not stand in the way of a true pose.
            if verdict.score >= FAIR_SCORE:
                claimed[verdict.pixels], failures = True, 0
            hits.append(Hit(part, pose, verdict.score, float(hypothesis_score), verdict))
    return hits


def without_duplicates(hits: Sequence[Hit], pixel_count: int, options: CadOptions) -> list[Hit]:
    """Return hits of any parts, best first, without those that better ones explain."""
    radius = options.indifferent_radius
    radius = (_RAW_RADIUS if options.raw_results else 0.0) if radius is None else radius
    claimed = np.zeros(pixel_count, np.bool_)
    kept: list[Hit] = []
    centers = np.empty((len(hits), 3))
    for hit in sorted(hits, key=lambda one: -one.score):
        center = hit.pose[:3, 3]
        squares = ((centers[: len(kept)] - center) ** 2).sum(axis=1)
        if (squares < (radius * hit.part.mesh.diameter) ** 2).any():
            continue
        if hit.verdict:
            if claimed[hit.verdict.pixels].mean() > _MOST_SHARED:
                continue
            claimed[hit.verdict.pixels] = True
        centers[len(kept)] = center
        kept.append(hit)
    return kept


def _settled(search: PartSearch, pose: Transform) -> tuple[Transform, Verdict]:
    """Fit a pose, and change it for a look-alike while the details speak for one."""
    verdict, lookalikes = _verdict(search, pose), search.part.lookalikes
    for _ in range(_MOST_CHANGES if len(lookalikes.motions) else 0):
        if verdict.score < max(search.options.min_score, FAIR_SCORE) - _HOPELESS:
            break
        gains = testimonies(pose, search.scene, lookalikes, verdict.tolerance_mm)
        # Noise speaks for one of many look-alikes too.
        at_stake = lookalikes.weights.sum(axis=1)
        gains -= np.minimum(_NOISE_GAIN, 0.2 * at_stake) * (1 - search.scene.cleanness) ** 2
        if gains.max() <= 0:
            break
        other = pose @ lookalikes.motions[gains.argmax()]
        other_verdict = _verdict(search, other)
        if other_verdict.merit < verdict.merit - _TIE:
            break
        pose, verdict = other, other_verdict
    return pose, verdict


def _verdict(search: PartSearch, pose: Transform) -> Verdict:
    scene, solid, options = search.scene, search.part.solid, search.options
    polish(pose, scene, solid, search.tolerance, options.icp_max_iterations, options.icp_shrink)
    return verify(pose, scene, solid, search.tolerance)


def _passes(verdict: Verdict, options: CadOptions) -> bool:
    rating = verdict.rating
    return (
        len(verdict.pixels) >= _FEWEST_PIXELS
        and verdict.score >= options.min_score
        and rating.coverage >= options.min_coverage
        and rating.occlusion <= options.max_occlusion
        and rating.inconsistency <= options.max_inconsistency
    )


def _is_taught(part: Part, pose: Transform, pinhole: bool) -> bool:
    """Tell whether a view lies near a pose. A pinhole sees what is off its axis from aside."""
    if not part.is_restricted:
        return True
    aside_deg = math.degrees(math.atan2(math.hypot(*pose[:2, 3]), pose[2, 3])) if pinhole else 0
    gaps = part.symmetries.gaps_deg(part.templates.rotations.astype(np.float64), pose[:3, :3])
    return bool(gaps.min() <= _VIEW_REACH_DEG + aside_deg)

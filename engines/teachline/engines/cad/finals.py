"""From a short list to results: the last fit, the verdict, and who owns which points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.align import claimed_shares
from teachline.engines.cad.ground import Flags
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.part import Part
from teachline.engines.cad.polish import Verdict, polish, verify
from teachline.engines.cad.rounds import WAVE_ROOM, Candidates, PartSearch
from teachline.engines.space.meshes import Transform

# A look-alike pose whose merit is at most this much lower is verified too.
_CLOSE = 0.04
_RIVALS = 3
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
    """Fit and verify the best hypotheses. A large scene gets more waves while they find parts."""
    claimed = np.zeros(len(search.scene.points), np.bool_)
    hits: list[Hit] = []
    while len(hypotheses.poses):
        wave, hypotheses = search.next_wave(hypotheses)
        found = _verify_wave(search, search.short_list(wave), claimed)
        hits += found
        if search.room < WAVE_ROOM or not found:
            break
        shares = claimed_shares(hypotheses.poses, search.scene, search.part.outlooks, claimed, 16)
        hypotheses = hypotheses.take(shares < _MOST_SHARED)
    return hits


def _verify_wave(search: PartSearch, candidates: Candidates, claimed: Flags) -> list[Hit]:
    """Verify each promising candidate, unless a better one has explained its points."""
    scene, part, options = search.scene, search.part, search.options
    # Noise hides the details that rivals differ in.
    most_rivals = _RIVALS if scene.cleanness > 0.3 else 1
    hits = []
    is_open = np.ones(len(candidates.poses), np.bool_)
    for index, pose in enumerate(candidates.poses):
        shared = claimed_shares(pose[None], scene, part.outlooks, claimed, 128)[0]
        if not is_open[index] or shared > 2 * _MOST_SHARED:
            continue
        if search.must_stop():
            break
        gaps = np.linalg.norm(candidates.poses[:, :3, 3] - pose[:3, 3], axis=1)
        is_close = candidates.merits >= candidates.merits[index] - _CLOSE
        rivals = np.flatnonzero(is_open & is_close & (gaps < 0.1 * part.mesh.diameter))[
            :most_rivals
        ]
        is_open[rivals] = False
        best = _likeliest(search, candidates, rivals) if len(rivals) > 1 else index
        pose = candidates.poses[best]
        verdict = _verdict(search, pose, options.icp_max_iterations)
        if _passes(verdict, options) and _is_taught(part, pose, scene.camera.pinhole):
            claimed[verdict.pixels] = True
            hypothesis_score = float(candidates.hypothesis_scores[best])
            hits.append(Hit(part, pose, verdict.score, hypothesis_score, verdict))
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


def _likeliest(search: PartSearch, candidates: Candidates, rivals: NDArray[np.intp]) -> int:
    """Tell poses apart that differ in a detail, by all of their pixels."""
    steps = min(search.options.icp_max_iterations, 2)
    merits = [_verdict(search, candidates.poses[rival], steps).merit for rival in rivals]
    return int(rivals[np.argmax(merits)])


def _verdict(search: PartSearch, pose: Transform, steps: int) -> Verdict:
    scene, solid, options = search.scene, search.part.solid, search.options
    polish(pose, scene, solid, search.tolerance, steps, options.icp_shrink)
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

"""From a short list to results: the last fit, the verdict, and who owns which points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from teachline.engines.cad.align import share_claimed
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.part import Part
from teachline.engines.cad.polish import Verdict, polish, verify
from teachline.engines.cad.rounds import Candidates, PartSearch
from teachline.engines.cad.scene import tolerance_at
from teachline.engines.space.meshes import Transform

# The last fit seldom lifts a score by more.
_GAIN = 0.2
# A look-alike pose whose merit is at most this much lower is verified too.
_CLOSE = 0.04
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


def verified_hits(search: PartSearch, candidates: Candidates) -> list[Hit]:
    """Verify each promising candidate, unless a better one has explained its points."""
    scene, part = search.scene, search.part
    claimed = np.zeros(len(scene.points), np.bool_)
    hits = []
    for pose, merit, score, hypothesis_score in zip(*candidates, strict=True):
        if score < search.options.min_score - _GAIN:
            continue
        limit = tolerance_at(search.tolerance, scene.camera, pose[2, 3])
        if share_claimed(pose, scene, part.outlooks, claimed, limit) > 2 * _MOST_SHARED:
            continue
        if search.must_stop():
            break
        rivals = search.lookalikes(pose)
        poses, merits = [pose, *rivals.poses], np.append(merit, rivals.merits)
        close = [poses[at] for at in np.argsort(-merits)[:3] if merits[at] >= merits.max() - _CLOSE]
        verdicts = [_verdict(search, one) for one in close]
        best, verdict = max(zip(close, verdicts, strict=True), key=lambda one: one[1].merit)
        if _passes(verdict, search.options) and _is_taught(part, best, scene.camera.pinhole):
            claimed[verdict.pixels] = True
            hits.append(Hit(part, best, verdict.score, float(hypothesis_score), verdict))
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

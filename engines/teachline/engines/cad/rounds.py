"""From templates to a short list: many rough poses are fitted and thinned out, round by round."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.align import Round, align
from teachline.engines.cad.distinct import Sameness, best_distinct
from teachline.engines.cad.ground import Flags
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.part import Part
from teachline.engines.cad.relief import resample
from teachline.engines.cad.scan import scan
from teachline.engines.cad.scene import Scene, Tolerance
from teachline.engines.contract import Query
from teachline.engines.space.camera import Floats


class _Stage(NamedTuple):
    """A round of fits. Lengths are shares of the diameter."""

    # How many poses enter it for each part that would fit into the scene, and at the least.
    poses_a_part: float
    least_poses: int
    # How many of them may lie near one place.
    crowd: int
    reaches: tuple[float, ...]
    fit_points: int
    rated_points: int
    tolerance: float


_STAGES = [
    _Stage(20, 600, 40, (0.1, 0.07, 0.05), 24, 48, 0.035),
    _Stage(5, 200, 12, (0.06, 0.04, 0.03, 0.03, 0.02), 48, 96, 0.02),
    _Stage(1.5, 50, 4, (0.03, 0.02, 0.015, 0.01, 0.01), 128, 512, 0.0),
]
_GLANCE = _STAGES[-1]._replace(reaches=(0.02,), fit_points=64)
_MOST_PARTS = 1500


class Candidates(NamedTuple):
    """Poses of a part's centroid frame."""

    poses: NDArray[np.float64]
    # What they are ranked by.
    merits: Floats
    # What they would score if they were verified as they are.
    scores: Floats
    hypothesis_scores: Floats

    def take(self, chosen: NDArray[np.int64]) -> "Candidates":
        """Return some of them."""
        poses, merits, scores, hypothesis_scores = self
        return Candidates(poses[chosen], merits[chosen], scores[chosen], hypothesis_scores[chosen])


_NONE = Candidates(np.empty((0, 4, 4)), *np.empty((3, 0), np.float32))


@dataclass
class PartSearch:
    """One part in one scene."""

    part: Part
    scene: Scene
    options: CadOptions
    tolerance: Tolerance
    query: Query
    cut_short: bool = False
    # How many parts the scene has room for.
    room: float = 0.0

    def must_stop(self) -> bool:
        """Tell whether the deadline has passed, and note it."""
        overdue = self.query.overdue()
        self.cut_short |= overdue
        return overdue

    def hypotheses(self, wanted: Flags) -> Candidates:
        """Return the places among the wanted pixels at which templates answer."""
        part, diameter = self.part, self.part.mesh.diameter
        sensing = part.sensing._replace(reach_px=self.options.derivative_patch_size // 2)
        relief = resample(self.scene, wanted, sensing.resolution, diameter / 3)
        if relief is None or self.must_stop():
            return _NONE
        area = np.count_nonzero(relief.depth < np.inf) / sensing.resolution**2
        self.room = min(area / part.usual_area, _MOST_PARTS)
        self.cut_short |= relief.is_cropped or self.room == _MOST_PARTS
        threshold = self.options.hypotheses_threshold
        poses, scores, depth_scores = scan(relief, part.templates, sensing, diameter, threshold)
        merits = scores + np.float32(0.5) * depth_scores
        return Candidates(poses, merits, scores, scores).take(np.flatnonzero(depth_scores >= 0.2))

    def short_list(self, candidates: Candidates) -> Candidates:
        """Return the distinct poses that fit the scene best."""
        for stage in _STAGES:
            if self.must_stop():
                return _NONE
            count = stage.least_poses + int(stage.poses_a_part * self.room)
            candidates = self._thinned(candidates, count, stage.crowd)
            candidates = self._fitted(candidates, stage)
        return self._thinned(candidates, 20 + int(2 * self.room), 3)

    def lookalikes(self, pose: NDArray[np.float64]) -> Candidates:
        """Return the best few of the poses in which the part would look nearly as in this one."""
        poses = pose @ self.part.lookalikes
        unrated = np.zeros(len(poses), np.float32)
        candidates = self._fitted(Candidates(poses, unrated, unrated, unrated), _GLANCE)
        return self._fitted(candidates.take(np.argsort(-candidates.merits)[:3]), _STAGES[-1])

    def _thinned(self, candidates: Candidates, count: int, crowd: int) -> Candidates:
        sameness = Sameness(self.part.pointers, 0.06 * self.part.mesh.diameter, 12.0)
        chosen = best_distinct(candidates.poses, candidates.merits, count, crowd, sameness)
        return candidates.take(chosen)

    def _fitted(self, candidates: Candidates, stage: _Stage) -> Candidates:
        diameter = self.part.mesh.diameter
        unit = np.float32(diameter * self.options.distance_kernel_size / 2)
        tolerance = Tolerance(max(self.tolerance.mm, stage.tolerance * diameter), self.tolerance.px)
        reaches = np.array(stage.reaches, np.float32) * unit
        effort = Round(reaches, stage.fit_points, stage.rated_points, tolerance)
        merits, scores = align(
            candidates.poses, self.scene, self.part.outlooks, diameter / 4, effort
        )
        return candidates._replace(merits=merits, scores=scores)

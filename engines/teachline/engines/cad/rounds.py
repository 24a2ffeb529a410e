"""From templates to a short list: many rough poses are fitted and thinned out, round by round."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.align import Round, align
from teachline.engines.cad.candidates import NONE, Candidates
from teachline.engines.cad.distinct import Sameness, best_distinct
from teachline.engines.cad.ground import Flags
from teachline.engines.cad.lookalikes import TWIN
from teachline.engines.cad.options import CadOptions
from teachline.engines.cad.part import Part
from teachline.engines.cad.relief import resample
from teachline.engines.cad.scan import scan
from teachline.engines.cad.scene import Scene, Tolerance
from teachline.engines.cad.voting import vote
from teachline.engines.contract import Query
from teachline.engines.space.rotations import rigid, turn


class _Effort(NamedTuple):
    """How hard a round of fits tries. Lengths are shares of the diameter."""

    reaches: tuple[float, ...]
    fit_points: int
    rated_points: int
    tolerance: float


class _Quota(NamedTuple):
    """How many poses go on."""

    least: int
    # More for each part that the scene has room for.
    per_part: float
    # The most near any one place, and how near that is, as a share of the diameter.
    crowd: int
    distance: float = 0.06
    # `per_part` is up to this many times higher in a poor scan, where a true pose stands out later.
    growth: float = 1.0


_GLANCE = _Effort((0.1, 0.07, 0.05), 32, 32, 0.035)
_LOOK = _Effort((0.06, 0.04, 0.03, 0.02), 48, 64, 0.02)
_STUDY = _Effort((0.03, 0.02, 0.015, 0.01), 96, 384, 0.0)
_NUDGE = _Effort((0.04,), 32, 48, 0.015)
_RETRY = _Effort((0.04, 0.02, 0.01), 48, 64, 0.01)
_ROUNDS = [
    (_Quota(400, 8, 30, growth=2.5), _GLANCE),
    (_Quota(100, 2, 10, growth=2.5), _LOOK),
    (_Quota(30, 0.8, 4, growth=2.5), _STUDY),
]
_PARENTS = _Quota(8, 0.1, 1, 0.15)
_SHORT_LIST = _Quota(20, 2, 3)
# A line of variants goes on while it gains this much merit.
_GENERATIONS, _PROGRESS = 5, 0.05
_NUDGES = 16
_HEIRS = 2
# A pose that scores this much needs no variants.
_CONVINCING = 0.8
# From one part of a row to the next, in its own extent.
_PITCHES = np.array([-1.3, -1.15, -1.02, 1.02, 1.15, 1.3])
# A scene with room for more parts than this is searched in several waves.
WAVE_ROOM = 80
# Poses below this score get little effort, however low `min_score` is.
FAIR_SCORE = 0.4
# The last fit seldom lifts a score by more; in a clean scan, by a little more.
_GAIN, _CLEAN_GAIN = 0.2, 0.07
_MOST_VOTERS = 2500
# This many votes score a half.
_FAIR_VOTES = 20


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
            return NONE
        area = np.count_nonzero(relief.depth < np.inf) / sensing.resolution**2
        self.room = area / part.usual_area
        self.cut_short |= relief.is_cropped
        source, found = self.options.hypotheses, NONE
        if source != "point_pairs":
            threshold = self.options.hypotheses_threshold
            poses, scores, depths = scan(relief, part.templates, sensing, diameter, threshold)
            merits = scores + np.float32(0.5) * depths
            found = Candidates(poses, merits, scores, scores).take(depths >= 0.2)
        if source == "point_pairs" or (source == "both" and not self.options.raw_results):
            poses, votes = vote(relief, part.pairs, diameter, _MOST_VOTERS)
            scores = votes / (votes + np.float32(_FAIR_VOTES))
            found = found.ranked().joined(Candidates(poses, votes, scores, scores).ranked())
        return found

    def next_wave(self, hypotheses: Candidates) -> tuple[Candidates, Candidates]:
        """Split hypotheses into the best, which are fitted together, and the rest."""
        chosen = self._best(hypotheses, _ROUNDS[0][0])
        weakest = hypotheses.merits[chosen].min(initial=np.inf)
        return hypotheses.take(chosen), hypotheses.take(hypotheses.merits < weakest)

    def short_list(self, candidates: Candidates) -> Candidates:
        """Return the distinct poses that may well pass, best first."""
        for quota, effort in _ROUNDS:
            if self.must_stop():
                return NONE
            candidates = self._fitted(candidates.take(self._best(candidates, quota)), effort)
        parents = candidates.take(self._parents(candidates))
        for generation in range(_GENERATIONS):
            if self.must_stop():
                return NONE
            heirs = self._variants(parents, generation)
            candidates = candidates.joined(heirs)
            best = heirs.merits.reshape(-1, _HEIRS).argmax(axis=1)
            heirs = heirs.take(best + _HEIRS * np.arange(len(best)))
            parents = heirs.take(heirs.merits > parents.merits + _PROGRESS)
        candidates = candidates.take(self._may_reach(candidates, self.options.min_score))
        return candidates.take(self._best(candidates, _SHORT_LIST))

    def beside(self, pose: NDArray[np.float64]) -> Candidates:
        """Return the promising poses next to a found one: in a tray, parts lie in rows."""
        rotation, mesh = pose[:3, :3], self.part.mesh
        along = rotation[:, np.argmax(mesh.size * np.hypot(*rotation[:2]))]
        aside = np.array([-along[1], along[0], 0]) / np.hypot(*along[:2])
        some = mesh.vertices[:: 1 + len(mesh.vertices) // 500] @ rotation.T
        steps = np.array([direction * np.ptp(some @ direction) for direction in (along, aside)])
        poses = np.repeat(pose[None], 2 * len(_PITCHES), axis=0)
        poses[:, :3, 3] += (steps[:, None] * _PITCHES[:, None]).reshape(-1, 3)
        unrated = np.zeros(len(poses), np.float32)
        near = self._fitted(Candidates(poses, unrated, unrated, unrated), _RETRY)
        near = self._fitted(near.take(near.merits > 0), _STUDY)
        near = near.take(near.scores >= max(self.options.min_score, FAIR_SCORE))
        return near.take(np.argsort(-near.merits))

    def _may_reach(self, candidates: Candidates, score: float) -> Flags:
        return candidates.scores >= score - _GAIN - _CLEAN_GAIN * self.scene.cleanness

    def _parents(self, candidates: Candidates) -> NDArray[np.int64]:
        """Return the best pose of each place that is among the best, or may pass, but is unsure."""
        places = self._best(candidates, _PARENTS._replace(least=_SHORT_LIST.least, per_part=1))
        is_leading = np.arange(len(places)) < self._count(_PARENTS)
        is_promising = self._may_reach(candidates, max(self.options.min_score, FAIR_SCORE))
        places = places[is_leading | is_promising[places]]
        return places[candidates.scores[places] < _CONVINCING]

    def _variants(self, parents: Candidates, generation: int) -> Candidates:
        """Start again near these poses, and from those in which the part looks nearly the same.

        A fit ends in the nearest hollow: one slat of a grille along, or the wrong way round.
        """
        nudges = _nudges(generation).copy()
        nudges[:, :3, 3] *= self.part.mesh.diameter
        lookalikes = self.part.lookalikes
        motions = np.concatenate([lookalikes.motions[lookalikes.shares < TWIN], nudges])
        poses = (parents.poses[:, None] @ motions).reshape(-1, 4, 4)
        inherited = (np.repeat(column, len(motions)) for column in parents[1:])
        variants, brood = Candidates(poses, *inherited), len(motions)
        for effort, kept in ((_NUDGE, max(6, brood // 5)), (_RETRY, _HEIRS)):
            variants = self._fitted(variants, effort)
            best = np.argsort(-variants.merits.reshape(-1, brood))[:, :kept]
            variants = variants.take((best + brood * np.arange(len(best))[:, None]).ravel())
            brood = kept
        return self._fitted(variants, _STUDY)

    def _count(self, quota: _Quota) -> int:
        per_part = quota.per_part * (1 + (quota.growth - 1) * (1 - self.scene.cleanness))
        return quota.least + int(per_part * min(self.room, WAVE_ROOM))

    def _best(self, candidates: Candidates, quota: _Quota) -> NDArray[np.int64]:
        diameter = self.part.mesh.diameter
        # Slender parts may lie side by side.
        size = min(diameter, 10 * self.part.usual_area / diameter)
        sameness = Sameness(self.part.pointers, quota.distance * size, 12.0)
        poses, merits, *_ = candidates
        return best_distinct(poses, merits, self._count(quota), quota.crowd, sameness)

    def _fitted(self, candidates: Candidates, effort: _Effort) -> Candidates:
        part, exact = self.part, self.tolerance
        unit = part.mesh.diameter * self.options.distance_kernel_size / 2
        reaches = np.array(effort.reaches, np.float32) * np.float32(unit)
        tolerance = Tolerance(max(exact.mm, effort.tolerance * part.mesh.diameter), exact.px)
        settings = Round(reaches, effort.fit_points, effort.rated_points, tolerance, exact)
        merits, scores = align(candidates.poses, self.scene, part.outlooks, part.solid, settings)
        return candidates._replace(merits=merits, scores=scores)


@cache
def _nudges(seed: int) -> NDArray[np.float64]:
    """Return small motions of a part whose diameter is 1."""
    random = np.random.default_rng(seed)
    nudges = []
    for axis, shift in random.normal(0, 1, (_NUDGES, 2, 3)):
        length = float(np.linalg.norm(axis))
        nudges.append(rigid(turn(axis / length, 7 * length), 0.04 * shift))
    return np.array(nudges)

"""Searches one frame for one template: the first pass, then down the pyramid."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from teachline.engines.alignment import EXACT, ROUGH, Effort
from teachline.engines.contract import FindQuery
from teachline.engines.correlation.follow import (
    MATCH_MEASURE,
    SLACK,
    Goal,
    Table,
    climb,
    follow,
    refine,
)
from teachline.engines.correlation.measures import MEASURES, flat_score
from teachline.engines.correlation.options import CorrelationOptions
from teachline.engines.correlation.scan import (
    CANDIDATE_COLUMNS,
    CANDIDATE_SCORE,
    Views,
    scan,
)
from teachline.engines.correlation.template import Stage, Template
from teachline.engines.pyramid import Pyramid
from teachline.engines.ranges import Bounds, angle_range, split

MAX_CANDIDATES = 20_000
_TILE_WIDTH, _TILE_HEIGHT = 512, 128
# Candidates followed between two looks at the deadline.
_BATCH = 500


class Search:
    """One template in one frame."""

    def __init__(
        self,
        template: Template,
        views: Views,
        pyramid: Pyramid,
        options: CorrelationOptions,
        query: FindQuery,
    ) -> None:
        self._template, self._views, self._pyramid = template, views, pyramid
        self._options, self._query = options, query
        measure = MEASURES.index(options.measure)
        angles = angle_range(options.min_angle_deg, options.max_angle_deg)
        short, long = sorted(template.cutout.grey.shape)
        # Two windows that cross at a right angle still share this much.
        crossing = 1.0 if angles[0] == angles[1] else 0.8 * short / long
        crowding = 0.5 * short * max(0.0, crossing - options.max_overlap)
        self._goal = Goal(measure, template.radius, *angles, crowding)
        self._min_score = options.min_score or 0.0
        self._is_unturned = angles == (0.0, 0.0)
        self.complete = True

    def run(self, bounds: Bounds) -> Table:
        """Return the matches whose middles lie about within bounds."""
        template, frame = self._template, self._pyramid[0]
        top_level = len(template.stages) - 1
        if min(self._pyramid[top_level].shape) < 2:
            return np.empty((0, MATCH_MEASURE + 1))
        candidates = self._scan(bounds, top_level)
        # The climb takes an unturned match the last steps.
        for level in range(top_level, 0 if self._is_unturned else -1, -1):
            stage = template.stages[level]
            candidates = self._follow(level, stage, candidates, self._least(stage, 1.0), ROUGH)
        if not self._is_unturned:
            return self._follow(0, template.final, candidates, self._min_score, EXACT)
        pictures = frame, template.pixels, template.known, template.taught
        batches = self._batches(candidates)
        measure, least = self._goal.measure, self._min_score
        matches = np.concatenate([climb(*pictures, batch, measure, least) for batch in batches])
        if self._options.subpixel:
            refine(frame, template.final, matches, template.radius)
        return matches

    def _least(self, stage: Stage, kept: float) -> float:
        """Return what a match that is just good enough is sure to score at a level."""
        flat = flat_score(self._goal.measure, self._template.taught)
        share = max(0.0, self._min_score - flat) / max(1e-9, 1 - flat)
        return stage.flat + (1 - stage.flat) * (share - SLACK - share * (1 - kept))

    def _scan(self, bounds: Bounds, level: int) -> Table:
        image, views, stage = self._pyramid[level], self._views, self._template.stages[level]
        height, width = image.shape
        inset = min(self._template.cutout.grey.shape) / 2 - 1
        left, top = (max(0, math.floor(max(edge, inset) / 2**level) - 2) for edge in bounds[:2])
        right = min(width, math.ceil(bounds[2] / 2**level) + 2, width + 2 - int(inset) // 2**level)
        bottom = min(
            height, math.ceil(bounds[3] / 2**level) + 2, height + 2 - int(inset) // 2**level
        )
        margin = views.reach + 1
        padded = cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        least = self._least(stage, 1.0 if self._is_unturned and level == 0 else stage.kept)
        found = [np.empty((0, CANDIDATE_COLUMNS))]
        for y, rows in split(top, bottom, _TILE_HEIGHT):
            for x, columns in split(left, right, _TILE_WIDTH):
                tile = padded[y : y + rows + 2 * margin, x : x + columns + 2 * margin]
                peaks = scan(tile.astype(np.float32), views, self._goal.measure, least, stage.flat)
                peaks[:, :2] = (peaks[:, :2] + (x, y)) * 2**level
                found.append(peaks)
                if sum(map(len, found)) > 2 * MAX_CANDIDATES:
                    found = [self._best(found)]
                if self._is_overdue():
                    return self._best(found)
        return self._best(found)

    def _best(self, found: list[Table]) -> Table:
        candidates = np.concatenate(found)
        self.complete &= len(candidates) <= MAX_CANDIDATES
        best_first = np.argsort(-candidates[:, CANDIDATE_SCORE], kind="stable")
        return candidates[best_first[:MAX_CANDIDATES]]

    def _follow(
        self, level: int, stage: Stage, candidates: Table, least: float, effort: Effort
    ) -> Table:
        image, zoom = self._pyramid[level], 0.5**level
        return np.concatenate(
            [
                follow(image, zoom, stage, batch, self._goal, least, effort)
                for batch in self._batches(candidates)
            ]
        )

    def _batches(self, candidates: Table) -> Iterator[Table]:
        """Yield at least one batch, and no more once the deadline has passed."""
        yield candidates[:_BATCH]
        for first in range(_BATCH, len(candidates), _BATCH):
            if self._is_overdue():
                return
            yield candidates[first : first + _BATCH]

    def _is_overdue(self) -> bool:
        overdue = self._query.overdue()
        self.complete &= not overdue
        return overdue

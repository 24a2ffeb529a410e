"""One search of one grey image: scan, verify, then keep one match per part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from teachline.engines.placement import Placement
from teachline.engines.pyramid import Pyramid, build_pyramid
from teachline.engines.ranges import Bounds
from teachline.engines.samples import Image
from teachline.engines.shape.plan import (
    CANDIDATE_COLUMNS,
    CANDIDATE_SCORE,
    CANDIDATE_TEMPLATE,
    Pass,
)
from teachline.engines.shape.suppress import Sighted, suppress
from teachline.engines.shape.template import Limits, Template
from teachline.engines.shape.verify import MATCH_COLUMNS, MATCH_SCORE, finish, octave_of, verify

# The scan may score a part this much below its visible share, and still pass it on.
_SCAN_SLACK = 0.7
# Below this, the scan's peaks are those of chance.
_MIN_SCAN_SHARE = 0.15
MAX_CANDIDATES = 100_000
# Candidates verified between two looks at the deadline.
_BATCH = 1000


@dataclass(frozen=True, kw_only=True)
class Search:
    """What to look for, and what to accept."""

    templates: Sequence[Template]
    passes: Sequence[Pass]
    limits: Limits
    reversal: bool

    @cached_property
    def radius(self) -> float:
        """The radius of the largest part at the largest scale."""
        return max(template.radius for template in self.templates) * self.limits.max_scale

    @cached_property
    def top_level(self) -> int:
        """The coarsest level of the frame that is used."""
        verified = max(len(template.spans) - 1 for template in self.templates)
        scanned = self.passes[-1].half_steps // 2
        return max(scanned, verified + octave_of(self.limits.max_scale * 1.2))

    def run(
        self, grey: Image, bounds: Bounds, overdue: Callable[[], bool]
    ) -> tuple[list[Sighted], bool]:
        """Return the parts whose centres lie about within the bounds, and whether that is all."""
        pyramid = build_pyramid(grey, self.top_level)
        candidates, complete = self._scan(pyramid, bounds, overdue)
        sighted = []
        for index, template in enumerate(self.templates):
            own = candidates[candidates[:, CANDIDATE_TEMPLATE] == index]
            matches = np.empty((0, MATCH_COLUMNS))
            for first in range(0, len(own), _BATCH):
                if overdue():
                    complete = False
                    break
                batch = own[first : first + _BATCH]
                matches = verify(pyramid, template, batch, matches, self.limits)
            sighted += [
                Sighted(index, template, Placement(*row[:MATCH_SCORE]), row[MATCH_SCORE])
                for row in matches.tolist()
            ]
        finished = []
        for match in suppress(pyramid, sighted, self.limits):
            x, y, angle, scale, score = finish(pyramid, match.template, match.at, self.limits)
            if score > 0 and score >= self.limits.min_score:
                at = Placement(x, y, angle, scale, match.at.polarity)
                finished.append(Sighted(match.index, match.template, at, score))
        return finished, complete

    def warm_up(self) -> None:
        """Run every kernel once, so that the first real frame is as fast as the rest."""
        blank = np.zeros((16, 16), np.uint8)
        pyramid, template = build_pyramid(blank, self.top_level), self.templates[0]
        nothing = np.empty((0, MATCH_COLUMNS))
        candidates = next(self.passes[0].candidates(pyramid, (0, 0, 1, 1), 1.0, 1.0, False))
        verify(pyramid, template, candidates, nothing, self.limits)
        match = Sighted(0, template, Placement(8.0, 8.0, 0.0, 1.0, 1.0), 1.0)
        for overlap in (0.0, 1.0):
            suppress(pyramid, [match, match], self.limits._replace(max_overlap=overlap))
        finish(pyramid, template, match.at, self.limits)

    def _scan(
        self, pyramid: Pyramid, bounds: Bounds, overdue: Callable[[], bool]
    ) -> tuple[NDArray[np.float64], bool]:
        min_share = max(_MIN_SCAN_SHARE, _SCAN_SLACK * self.limits.min_score)
        tiles = (
            tile
            for one_pass in self.passes
            for tile in one_pass.candidates(
                pyramid, bounds, min_share, self.limits.min_contrast, self.reversal
            )
        )
        found, count, complete = [np.empty((0, CANDIDATE_COLUMNS))], 0, True
        for tile in tiles:
            found.append(tile)
            count += len(tile)
            if count > 2 * MAX_CANDIDATES:
                found, count, complete = [_best(found)], MAX_CANDIDATES, False
            if overdue():
                return _best(found), False
        return _best(found), complete and count <= MAX_CANDIDATES


def _best(found: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    candidates = np.concatenate(found)
    return candidates[np.argsort(-candidates[:, CANDIDATE_SCORE], kind="stable")[:MAX_CANDIDATES]]

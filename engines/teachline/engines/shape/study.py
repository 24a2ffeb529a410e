"""What a part's pictures show: its edges at each level, its outline and its centre."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cutouts import Cutout
from teachline.engines.edges import CONTRAST, NORMAL_X, NORMAL_Y, Edges, X, Y, edge_lengths, extent
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Point
from teachline.engines.shape.options import ShapeOptions
from teachline.engines.shape.picture import (
    Levels,
    steady_edges,
    steady_gradients,
    strong_contrast,
)

FEWEST_POINTS = 16
_FEWEST_OUTLINE_POINTS = 70
_FAINTEST_PART = 6.0  # grey levels
# From each of these sizes on, in pixels, the outline is taken one level coarser.
_LEVEL_SIZES = (90, 200, 800)
# Over half the distance, a slope rises half as much and a sharp edge about 0.85 as much.
_SOFT_STEEPNESS = 0.67
# A level is too coarse for the outline once less than this share of the contrast is left in it.
_MOST_FADING = 0.5


class Study:
    """The edges of aligned pictures of one part. Those it returns lie about `centre`."""

    def __init__(self, pictures: Sequence[Cutout], options: ShapeOptions) -> None:
        self._threshold = options.edge_threshold
        self._instances = [Levels(picture) for picture in pictures]
        self.levels = self._instances[0]
        self._edges = [
            steady_edges(self._instances, 2 * level, self._threshold)
            for level in range(self.levels.top + 1)
        ]
        self._refuse_featureless()
        self.strong_contrast = max(strong_contrast(edges) for edges in self._edges[:3])
        self.score_level = self._choose_score_level(options.edge_tolerance_px)
        outline = self._edges[self.score_level]
        _refuse_one_way(outline)
        centre = np.average(outline[:, [X, Y]], axis=0, weights=edge_lengths(outline))
        self.centre = Point(*centre.tolist())
        self.radius = float(np.linalg.norm(outline[:, [X, Y]] - centre, axis=1).max())

    def edges(self, half_steps: int) -> Edges:
        """Return the edges at a shrink of sqrt(2) ** half_steps."""
        if half_steps % 2 == 0:
            return self.centred(self._edges[half_steps // 2])
        return self.centred(steady_edges(self._instances, half_steps, self._threshold))

    def gradients(self, level: int) -> Edges:
        """Return a level's gradients, the faint ones too."""
        return self.centred(steady_gradients(self._instances, level))

    def centred(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return points of the picture relative to the part's centre."""
        moved = rows.copy()
        moved[:, [X, Y]] -= self.centre
        return moved

    def _refuse_featureless(self) -> None:
        # Noise fades from one level to the next; edges, however soft, do not.
        lasting = max(strong_contrast(edges) for edges in self._edges[1:4])
        if lasting < _FAINTEST_PART or max(len(edges) for edges in self._edges) < FEWEST_POINTS:
            raise UnusableSamplesError(
                f"its window is featureless: it needs at least {FEWEST_POINTS} pixels of unmasked "
                f"edge with a contrast of {_FAINTEST_PART:g} grey levels. Draw the window around "
                "the part's outline, with a margin, or improve the light."
            )

    def _choose_score_level(self, tolerance_px: int | None) -> int:
        usable = [level for level, edges in enumerate(self._edges) if len(edges) >= FEWEST_POINTS]
        if tolerance_px is not None:
            return min(usable, key=lambda level: abs(level - math.log2(tolerance_px)))
        size = max(extent(self._edges[level]) for level in usable[:2])
        wanted = sum(size >= step for step in _LEVEL_SIZES)
        while wanted < self.levels.top and self._is_soft(wanted):
            wanted += 1
        faintest = _MOST_FADING * self.strong_contrast
        clear = [level for level in usable if strong_contrast(self._edges[level]) >= faintest]
        return min(clear or usable, key=lambda level: abs(level - wanted))

    def _is_soft(self, level: int) -> bool:
        """Tell whether the next level's edges are mere slopes at this one, of uncertain place."""
        coarser = self._edges[level + 1]
        if len(coarser) < _FEWEST_OUTLINE_POINTS:
            return False
        steepness = self.levels.rises(coarser, level) / coarser[:, CONTRAST]
        return bool(np.median(steepness) < _SOFT_STEEPNESS)


def _refuse_one_way(outline: Edges) -> None:
    normals = outline[:, [NORMAL_X, NORMAL_Y]].astype(float)
    weakest, _ = np.linalg.eigvalsh(normals.T @ normals)
    if weakest < max(1.5, 0.004 * len(outline)):
        raise UnusableSamplesError(
            "its edges all run one way, so its position along them is unknown. Include a corner "
            "or an end of the part in the window."
        )

"""Chooses a model's features: pairs of a bright and a dark point that hold in every instance."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.alignment import Level
from teachline.engines.cutouts import Cutout, mean_cutout
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.pattern.options import PatternOptions
from teachline.engines.pattern.pattern import GATES, NOT_REQUIRED, TOP_LEVEL, Pattern
from teachline.engines.pattern.pictures import taught_picture
from teachline.engines.samples import SampleModel

_USUAL_FEATURES = 24
_SLOPES = 32
# The scan wants a model of about this many pixels across, or up to twice as many.
_SCAN_SIZE = 10
_MOST_POINTS = 700
# How far a scanned pixel may lie from a point, in pixels of the level.
_SCAN_JITTER = 0.6

Greys = NDArray[np.float32]


class Evidence:
    """What a model's instances show at one level, under the light of their mean."""

    def __init__(self, cutouts: Sequence[Cutout], level: int) -> None:
        self.mean = Level(mean_cutout(cutouts), level)
        self._instances = [Level(cutout, level) for cutout in cutouts]
        self.grid = self.mean.grid()
        self.greys = self.mean.greys(self.grid)

    def shown(self, points: NDArray[np.float32], jitter: float) -> Greys:
        """Return rows of the greys at points: each instance, moved each way by some pixels."""
        moves = np.array([(0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)]) * jitter * self.mean.step
        usual, rows = self.mean.greys(points), []
        for instance in self._instances:
            known = instance.knows(self.grid)
            own, mean = instance.greys(self.grid)[known], self.greys[known]
            gain = mean.std() / max(1e-3, own.std()) if len(own) else 1.0
            offset = mean.mean() - gain * own.mean() if len(own) else 0.0
            is_known = instance.knows(points)
            for move in moves:
                rows.append(
                    np.where(is_known, gain * instance.greys(points + move) + offset, usual)
                )
        return np.array(rows, np.float32)


def learn_pattern(
    model: SampleModel, cutouts: Sequence[Cutout], options: PatternOptions
) -> Pattern:
    """Return a model's pattern at the coarsest level that has good features."""
    wanted = options.min_features or _USUAL_FEATURES
    size = math.sqrt(model.window.width * model.window.height)
    shortest = min(model.window.width, model.window.height)
    coarsest = int(np.clip(math.log2(min(size / _SCAN_SIZE, shortest / 5)), 0, TOP_LEVEL))
    sharp = mean_cutout(cutouts)
    full_contrast = float(np.ptp(cv2.GaussianBlur(sharp.filled(0), (0, 0), 1.0)))
    for level in range(coarsest, -1, -1):
        evidence = Evidence(cutouts, level)
        pairs, margins = _choose_pairs(evidence, wanted, options.min_feature_contrast, size)
        if len(pairs) == wanted and margins[:GATES].min() >= 0.12 * full_contrast:
            break
    if len(pairs) < (options.min_features or 2):
        raise UnusableSamplesError(
            f'The {model.window.width}x{model.window.height} model of "{model.label}" has only '
            f"{len(pairs)} features with a contrast of "
            f"{options.min_feature_contrast:g} grey levels that hold over all its instances. Move "
            "unlike instances to a model of their own, or lower min_features or "
            "min_feature_contrast."
        )
    fine = Level(sharp, max(0, level - 1))
    places = pairs.reshape(-1, 2)
    columns = (places, evidence.mean.greys(places), fine.greys(places), np.repeat(margins, 2))
    return Pattern(
        label=model.label,
        window=model.window,
        advance=model.advance,
        level=level,
        points=np.column_stack([*columns, np.full(len(places), NOT_REQUIRED)]).astype(np.float32),
        steady_count=len(pairs),
        slopes=fine.slopes(_SLOPES),
        picture=taught_picture(sharp),
    )


def _choose_pairs(
    evidence: Evidence, count: int, min_contrast: float, size: float
) -> tuple[NDArray[np.float32], Greys]:
    """Return pairs of points, and the least contrast of each, spread over the window.

    The points of a pair lie close together, so that uneven light reaches both alike.
    """
    step = evidence.mean.step
    # The scan reads whole pixels, counted from the one under the window's middle.
    points = np.unique(np.rint(evidence.grid / step) * step, axis=0)
    points = points[evidence.mean.knows(points)]
    shown = evidence.shown(points, _SCAN_JITTER)
    darkest, brightest = shown.min(axis=0), shown.max(axis=0)
    if len(points) > _MOST_POINTS:
        kept = _extremes(points, darkest, brightest, size)
        points, shown = points[kept], shown[:, kept]
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    usual = shown.mean(axis=0)
    bright, dark = np.nonzero((apart <= max(3 * step, 0.4 * size)) & (usual[:, None] > usual))
    margins = np.full(len(bright), np.inf, np.float32)
    for row in shown:
        np.minimum(margins, row[bright] - row[dark], out=margins)
    holds = margins >= min_contrast
    bright, dark, margins = bright[holds], dark[holds], margins[holds]

    merits = margins / (1 + apart[bright, dark] / size)
    directions = (points[bright] - points[dark]) / apart[bright, dark, None]
    freshness, chosen = np.ones(len(points)), []
    for _ in range(min(count, len(margins))):
        best = int(np.argmax(merits * freshness[bright] * freshness[dark]))
        chosen.append(best)
        merits[best] = -1
        if len(chosen) < GATES:
            # Gates that all point one way would hold along any edge.
            merits *= 1 - 0.35 * np.maximum(0, directions @ directions[best]) ** 2
        for end in (bright[best], dark[best]):
            same_tone = np.abs(usual - usual[end]) < margins[best] / 2
            nearness = np.exp(-((apart[end] / (0.15 * size)) ** 2))
            freshness *= 1 - 0.6 * same_tone * nearness
    return np.stack([points[bright[chosen]], points[dark[chosen]]], axis=1), margins[chosen]


def _extremes(
    points: NDArray[np.float32], darkest: Greys, brightest: Greys, size: float
) -> NDArray[np.intp]:
    """Keep the most surely bright and the most surely dark point of each cell of a coarse grid."""
    cells = np.floor(points / (size / math.sqrt(_MOST_POINTS / 2)))
    _, numbers = np.unique(cells, axis=0, return_inverse=True)
    kept = []
    for key in (-darkest, brightest):
        order = np.lexsort((key, numbers))
        kept.append(order[np.unique(numbers[order], return_index=True)[1]])
    return np.asarray(np.union1d(*kept))

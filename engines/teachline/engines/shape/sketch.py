"""Chooses how far frames are shrunk for the first pass, by trying the part at each shrink."""

import math
from typing import cast

import cv2
import numpy as np

from teachline.engines.edges import CONTRAST, Edges, extent, steering_sample
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.pyramid import build_pyramid, half_level_grid
from teachline.engines.samples import Image
from teachline.engines.shape.picture import FAINTEST_EDGE, strong_contrast
from teachline.engines.shape.plan import (
    CANDIDATE_SCORE,
    MAX_SKETCH_RADIUS,
    SCAN_POINTS,
    Ranges,
    plan_passes,
)
from teachline.engines.shape.scan import GROUP
from teachline.engines.shape.study import FEWEST_POINTS, Study
from teachline.engines.shape.template import Sketch

# The scan wants a part of this size, in its own pixels, with this many edge points.
_GOOD_SIZE, _GOOD_POINTS = 14, 40
_GOOD_QUALITY = 0.7
# A shrink is too large once less than this share of the edges' contrast is left.
_MOST_FADING = 0.3
# Each further try makes a search four times as slow.
_MOST_TRIES = 4
_TRIAL_POSES = 8


def choose_sketch(study: Study, forced_shrink: float | None) -> Sketch:
    """Return the sketch at the largest shrink that still shows the part well."""
    if forced_shrink:
        coarsest = round(2 * math.log2(forced_shrink))
    else:
        size = extent(study.edges(2 * study.score_level))
        coarsest = int(2 * math.log2(max(1.0, size / _GOOD_SIZE)))
    tried: list[tuple[float, Sketch]] = []
    too_long = False
    for half_steps in range(min(coarsest, 2 * study.levels.top + 1), -1, -1):
        shrink, _ = half_level_grid(half_steps)
        if study.radius + 2 * shrink > MAX_SKETCH_RADIUS * shrink:
            too_long = True
            break
        edges = study.edges(half_steps)
        tracked = study.edges(half_steps - half_steps % 2)
        if min(len(edges), len(tracked)) < FEWEST_POINTS:
            continue
        sketch = _sketch(study, edges, half_steps)
        clear = strong_contrast(edges) >= _MOST_FADING * study.strong_contrast
        good = clear and len(edges) >= _GOOD_POINTS and sketch.quality >= _GOOD_QUALITY
        if good or forced_shrink:
            return sketch
        tried.append((sketch.quality if clear else sketch.quality / 2, sketch))
        if sum(merit >= 0.5 for merit, _ in tried) == _MOST_TRIES:
            break
    if too_long and not tried:
        raise UnusableSamplesError(
            "it is too long for edges this thin. Teach one end of it, or raise scan_shrink."
        )
    if not tried:
        raise UnusableSamplesError("it has too few sharp edges. Improve the focus or the light.")
    best = max(merit for merit, _ in tried)
    return next(sketch for merit, sketch in tried if merit >= 0.9 * best)


def _sketch(study: Study, edges: Edges, half_steps: int) -> Sketch:
    chosen = steering_sample(edges, SCAN_POINTS)
    surplus = np.linspace(0, len(chosen) - 1, len(chosen) % GROUP).astype(int)
    outline = study.edges(2 * study.score_level)
    fading = min(1.0, float(np.median(chosen[:, CONTRAST]) / np.median(outline[:, CONTRAST])))
    sketch = Sketch(np.delete(chosen, surplus, axis=0), half_steps, 1.0, fading, study.radius)
    random = np.random.default_rng(0)
    scores = [_trial_score(study, sketch, random) for _ in range(_TRIAL_POSES)]
    return sketch._replace(quality=float(np.quantile(scores, 0.2)))


def _trial_score(study: Study, sketch: Sketch, random: np.random.Generator) -> float:
    """Return the scan's score for a copy of the part that lies between pixels and views."""
    shrink, _ = half_level_grid(sketch.half_steps)
    # Moving a coarser level looks the same to the scan, and is much faster for a large part.
    level = max(0, sketch.half_steps // 2 - 2)
    source = (np.array(study.centre) + study.levels.margin) / 2**level
    side = math.ceil((2 * study.radius + 10 * shrink) / 2**level)
    target = side / 2 + random.uniform(-0.5, 0.5, 2) * shrink / 2**level
    angle = random.uniform(-math.pi, math.pi)
    matrix = cv2.getRotationMatrix2D(source.tolist(), -math.degrees(angle), 1)
    matrix[:, 2] += target - source
    image = study.levels.pyramid[level]
    moved = cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    coarse = build_pyramid(cast(Image, moved), sketch.half_steps // 2 - level)
    pyramid = (coarse[0],) * level + coarse

    view_angle = angle + random.uniform(-0.7, 0.7) * shrink / study.radius
    (sweep,) = plan_passes([sketch], Ranges(view_angle, view_angle, 1.0, 1.0))
    x, y = (target * 2**level).tolist()
    tiles = sweep.candidates(pyramid, (x, y, x, y), 0.1, FAINTEST_EDGE, False)
    return float(np.concatenate(list(tiles))[:, CANDIDATE_SCORE].max(initial=0.1))

"""One template at each level of the pyramid, and the choice of the coarsest level."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.alignment import Level, Slopes
from teachline.engines.correlation.measures import (
    CORRELATION,
    Taught,
    flat_score,
    score_of,
    sums_of_points,
    taught_sums,
    value_of,
)
from teachline.engines.cutouts import Cutout
from teachline.engines.geometry import Window
from teachline.engines.samples import Image

TOP_LEVEL = 7
# Below the top, a candidate is judged by a sample of the pixels; a turned match by a larger one.
_TRIAL_POINTS, _FINAL_POINTS = 300, 8000
_SLOPES, _FINAL_SLOPES = 64, 200
# The first pass needs this many pixels, which must correlate this well when half a pixel off.
_FEWEST_POINTS, _LEAST_KEPT = 40, 0.7

# Rows of (x, y, grey), about the window's middle.
Points = NDArray[np.float32]


class Stage(NamedTuple):
    """What one level compares."""

    points: Points
    taught: Taught
    slopes: Slopes
    # The score of a flat frame, and the share of the way from there to 1 that a perfect part is
    # sure to reach when it lies half a pixel off.
    flat: float
    kept: float


@dataclass(frozen=True)
class Template:
    """A model's mean picture. `stages` has one entry for each level, from the finest."""

    label: str
    window: Window
    cutout: Cutout
    # For `sums_of_pixels`, with two blank columns added so that rows line up with a frame's
    # that has a pixel of margin.
    pixels: Image
    known: Image
    taught: Taught
    stages: list[Stage]
    final: Stage
    # The coarsest level, for the first pass.
    top: Level

    @property
    def radius(self) -> float:
        """The distance from the window's middle to a corner."""
        return math.hypot(self.window.width, self.window.height) / 2


def build_template(
    label: str, window: Window, cutout: Cutout, measure: int, top_level: int
) -> Template:
    """Prepare a template whose first pass runs at a level that `choose_level` allows."""
    grey, known = (
        np.pad(np.where(cutout.ignored, 0, values), ((0, 0), (0, 2))).astype(np.uint8)
        for values in (cutout.grey, 255)
    )
    levels = [Level(cutout, level) for level in range(top_level + 1)]
    return Template(
        label=label,
        window=window,
        cutout=cutout,
        pixels=grey,
        known=known,
        taught=taught_sums(cutout.grey[~cutout.ignored]),
        stages=[_stage(level, measure, _TRIAL_POINTS, _SLOPES) for level in levels],
        final=_stage(levels[0], measure, _FINAL_POINTS, _FINAL_SLOPES),
        top=levels[-1],
    )


def choose_level(cutout: Cutout, max_level: int | None) -> int:
    """Return the coarsest level that still shows the template well."""
    contrast = float(cutout.grey[~cutout.ignored].std())
    for number in range(TOP_LEVEL if max_level is None else max_level, 0, -1):
        if min(cutout.grey.shape) < 3 * 2**number:
            continue
        level = Level(cutout, number)
        grid = level.grid()
        is_clear = len(grid) >= _FEWEST_POINTS and level.greys(grid).std() >= 0.4 * contrast
        if is_clear and _stage(level, CORRELATION, _TRIAL_POINTS, 0).kept >= _LEAST_KEPT:
            return number
    return 0


def sample(grid: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """Return up to `count` rows in their order, unevenly so that stripes cannot fool them."""
    if len(grid) <= count:
        return grid
    starts = np.arange(count) * len(grid) / count
    jitter = np.random.default_rng(0).uniform(0, len(grid) / count - 1, count)
    return np.asarray(grid[(starts + jitter).astype(int)])


def _stage(level: Level, measure: int, point_count: int, slope_count: int) -> Stage:
    grid = sample(level.grid(), point_count)
    points = np.column_stack([grid, level.greys(grid)])
    taught = taught_sums(points[:, 2])
    flat = flat_score(measure, taught)

    def score(shift: tuple[float, float]) -> float:
        # Interpolation halves what a shift does to fine detail, so the shift is a longer one.
        seen = sums_of_points(level.greys(grid + np.array(shift) * level.step), points)
        return score_of(measure, value_of(measure, seen, taught), taught)

    worst = min(score((0.55 * x, 0.55 * y)) for x in (-1, 1) for y in (-1, 1))
    slopes = level.slopes(slope_count) if slope_count else points[:0]
    return Stage(points, taught, slopes, flat, (worst - flat) / max(1e-9, 1 - flat))

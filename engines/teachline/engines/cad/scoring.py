"""Turns a rating into a score: each sign that the part is not there costs a share of it."""

import math
from typing import NamedTuple

from teachline.engines.cad.outlines import OUTSIDE_WEIGHT
from teachline.engines.cad.rating import Rating
from teachline.engines.cad.scene import Scene
from teachline.engines.kernels import inner_kernel

# A tolerance above this share of the diameter lets other shapes pass too.
_SHARP_TOLERANCE = 0.04
# With fewer pixels, any small lump looks like any other.
_FEW_PIXELS = 250
# What noise alone gives, at a tolerance of three standard deviations.
_NOISE_MISFIT = 1 / 9


class Showing(NamedTuple):
    """How much there is to see of a part at a pose."""

    diameter: float
    # The area that it shows, in pixels, and over the most that any pose shows.
    pixels: float
    share_of_largest: float
    # What the scan's errors explain, in mm.
    tolerance: float
    # See `count_merged`, as a share. Only the verdict measures it.
    merged: float


@inner_kernel
def doubt(rating: Rating, showing: Showing, scene: Scene) -> float:
    """Return minus the logarithm of the score.

    The weights were fitted to true and false poses in real and simulated scans, so that a score
    of 0.5 parts them. A clean scan is held to more than a noisy or blurred one can give.
    """
    clean = scene.cleanness
    denied = rating.outline_denied / (rating.outline_denied + rating.outline_seen + 1e-9)
    contradicted = (
        0.2 * rating.inconsistency / (rating.inconsistency + rating.coverage + 1e-9)
        + 2.0 * clean * max(rating.inconsistency - 0.13, 0.0)
        + clean * min(12 * max(showing.merged - 0.008, 0.0), 0.7)
        + 1.1 * rating.gaping
        + (0.6 + 1.2 * clean) * rating.buried
        + 6.5 * rating.misfit**2
        + 0.6 * max(rating.misfit - _NOISE_MISFIT, 0.0)
        + 0.93 * denied
        + 1.2 * clean * rating.side_denied
        + 2.2 * min(rating.sunk_mm / showing.diameter, 0.2)
    )
    coarseness = max(showing.tolerance / showing.diameter - _SHARP_TOLERANCE, 0.0)
    covered_px = max(rating.coverage * showing.pixels, 1.0)
    unproven = (
        0.3 * (1 - _coverage(rating)) ** 2
        + 0.58 * clean * (1 - rating.side_seen) ** 2
        + 0.5 * max(1 - rating.coverage * showing.share_of_largest / 0.2, 0.0)
        + 0.5 * max(1 - rating.side_seen / 0.17, 0.0)
        + 0.9 * min(rating.outside, 0.2) * (1 - rating.side_seen)
        + (10.5 - 6 * clean) * coarseness
        + (185 - 165 * clean) / covered_px
        + 1.2 * max(1 - covered_px / _FEW_PIXELS, 0.0)
    )
    return contradicted + unproven


@inner_kernel
def score_and_merit(rating: Rating, showing: Showing, scene: Scene) -> tuple[float, float]:
    """Return the score, and what rough poses are ranked by, which favours explaining much."""
    cost = doubt(rating, showing, scene)
    explained = _coverage(rating) * (1 - 0.6 * rating.misfit) * showing.share_of_largest**0.15
    outline = rating.outline_seen - 0.5 * rating.outline_denied
    sunk = min(2 * rating.sunk_mm / showing.diameter, 0.5)
    merit = explained - 0.7 * rating.inconsistency + 0.5 * outline - sunk - 0.5 * min(cost, 1.5)
    return math.exp(-cost), merit


@inner_kernel
def _coverage(rating: Rating) -> float:
    return rating.coverage / (1 - (1 - OUTSIDE_WEIGHT) * rating.outside)

"""Turns scores and distances into confidences that left-out examples bear out."""

from typing import Annotated

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray
from pydantic import Field

from teachline.engines.states import Stored
from teachline.engines.tikhonov import Indexes, Matrix

# "None of the classes" has this share of a typical best score.
_NONE_SHARE = 1 / 3
# A best score of this share of a typical one is never rejected by default, if no other rivals it.
_SURE_SHARE = 0.8
_MOST_REJECTED = 0.03
LEAST_MIN_SCORE = 0.5
# Confidence falls to 0 between these multiples of the distance that examples keep within.
_FAMILIAR, _STRANGE = 1.2, 1.6
# A class with fewer examples takes the radius of all classes.
_EXAMPLES_FOR_RADIUS = 20


class Calibration(Stored):
    """The chances of the classes are the softmax of their scores and a score for none of them."""

    sharpness: Annotated[float, Field(gt=0, le=1e6)]
    none_score: Annotated[float, Field(ge=0, le=1e6)]

    @classmethod
    def of(cls, scores: Matrix, classes: Indexes) -> "Calibration":
        """Return the one under which the true classes of left-out examples are likeliest."""
        typical = max(float(np.median(scores.max(axis=1))), 0.02)
        none_score = _NONE_SHARE * typical
        scores = np.column_stack([scores, np.full(len(scores), none_score)])
        true_total = scores[np.arange(len(scores)), classes].sum()

        def surprise(log_sharpness: float) -> float:
            sharpness = np.exp(log_sharpness) / typical
            totals = scipy.special.logsumexp(sharpness * scores, axis=1).sum()
            # One more example, a typical one that is of none of the classes, keeps a flawless
            # test from claiming more than its size can show.
            doubt = np.logaddexp(0, sharpness * (typical - none_score))
            return float(totals - sharpness * true_total + doubt)

        best = scipy.optimize.minimize_scalar(surprise, bounds=(0, 5), method="bounded").x
        return cls(sharpness=float(np.exp(best)) / typical, none_score=none_score)

    def chances(self, scores: NDArray[np.floating]) -> Matrix:
        """Return those of rows of scores."""
        top = scores.max(axis=1, keepdims=True, initial=self.none_score).astype(np.float64)
        odds = np.exp(self.sharpness * (scores - top))
        none = np.exp(self.sharpness * (self.none_score - top))
        return np.asarray(odds / (odds.sum(axis=1, keepdims=True) + none))

    def min_score(self, confidences: Matrix, classes: int) -> float:
        """Return the default threshold, given the confidences of left-out examples."""
        sure = np.zeros((1, classes))
        sure[0, 0] = _SURE_SHARE / _NONE_SHARE * self.none_score
        threshold = self.chances(sure)[0, 0]
        if len(confidences):
            threshold = min(threshold, np.quantile(confidences, _MOST_REJECTED, method="lower"))
        return max(LEAST_MIN_SCORE, float(np.floor(threshold * 1e4) / 1e4))


def radii_of(distances: Matrix, classes: Indexes, count: int, least: Matrix) -> Matrix:
    """Return how near to a centre the examples of each class lie when they are left out."""
    # An example is infinitely far off if all the centres are of its own group.
    distances, classes = distances[np.isfinite(distances)], classes[np.isfinite(distances)]
    radii = np.full(count, np.quantile(distances, 0.99) if len(distances) else 0.0)
    for index in np.flatnonzero(np.bincount(classes) >= _EXAMPLES_FOR_RADIUS):
        radii[index] = np.quantile(distances[classes == index], 0.99)
    return radii.clip(min=least)


def familiarity(distances: NDArray[np.floating], radii: Matrix) -> Matrix:
    """Return 1 for what lies as near to a centre as the examples do, falling to 0 further off."""
    return np.asarray(((_STRANGE - distances / radii) / (_STRANGE - _FAMILIAR)).clip(0, 1))

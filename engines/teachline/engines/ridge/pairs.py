"""Decides among many classes with a classifier for each pair of them.

A pair's margin is near 1 for its first class and near -1 for its second. A class scores by its
worst margin, from about 0 to about 1 as in the joint scheme, and the winner scores most.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from teachline.engines.tikhonov import Indexes, Matrix

_LEAD = 1e-3


def pairs_of(classes: int) -> list[tuple[int, int]]:
    """Return the pairs in the order of their margins."""
    return [(first, second) for second in range(classes) for first in range(second)]


def vote(margins: NDArray[np.floating], classes: int) -> Matrix:
    """Score rows of all pairs' margins. The class that wins most pairs wins."""
    second, first = np.tril_indices(classes, -1)
    table = np.full((len(margins), classes, classes), np.inf, np.float32)
    table[:, first, second], table[:, second, first] = margins, -margins
    scores: Matrix = (1 + table.min(axis=2).astype(np.float64)) / 2
    wins = (table > 0).sum(axis=2)
    winners = np.where(wins == wins.max(axis=1, keepdims=True), scores, -np.inf).argmax(axis=1)
    # Where no class wins all its pairs, the one with most votes may not have the best worst case.
    overruled = np.flatnonzero(winners != scores.argmax(axis=1))
    scores[overruled, winners[overruled]] = scores[overruled].max(axis=1) + _LEAD
    return scores


def knockout(
    margins_of: Callable[[Indexes], NDArray[np.floating]], count: int, classes: int
) -> Matrix:
    """Score rows by letting each class meet the winner so far. It asks for one pair a row."""
    rows, winners = np.arange(count), np.zeros(count, np.intp)
    worst = np.full((count, classes), np.inf)
    for challenger in range(1, classes):
        margins = margins_of(challenger * (challenger - 1) // 2 + winners)
        worst[rows, winners] = np.minimum(worst[rows, winners], margins)
        worst[:, challenger] = -margins
        winners[margins < 0] = challenger
    return np.asarray((1 + worst) / 2)

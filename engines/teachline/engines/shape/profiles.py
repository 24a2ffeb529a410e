"""Learns, for each edge point, filters that read its shift from the grey values across it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.edges import (
    CONTRAST,
    NORMAL_X,
    NORMAL_Y,
    Edges,
    X,
    Y,
    leverages,
    spread_sample,
)
from teachline.engines.shape.study import Study
from teachline.engines.shape.template import PROFILE_COLUMNS, PROFILE_REACH, WEIGHT

# OpenCV's remap takes fewer than 2**15 rows.
_MOST_TRIED = 30_000
_MOST_KEPT = 1200


def learn_profiles(study: Study, level: int) -> NDArray[np.float32]:
    """Return rows of `Template.profiles` for the points that say most about the pose."""
    edges = study.edges(2 * level)
    if len(edges) == 0:
        return np.empty((0, PROFILE_COLUMNS), np.float32)
    edges = edges[spread_sample(edges, edges[:, CONTRAST].astype(float), _MOST_TRIED)]
    profiles = _fit_filters(study, edges, level)
    weights = profiles[:, WEIGHT].astype(float)
    influence = weights * leverages(profiles, weights)
    return np.asarray(profiles[spread_sample(profiles, influence, _MOST_KEPT)])


def _fit_filters(study: Study, edges: Edges, level: int) -> NDArray[np.float32]:
    """Return one row per edge point.

    Across an edge the frame shows `brightness + gain * taught(position - shift)`. For a small
    shift that is linear in three unknowns, so each is a fixed filter over the grey values. Light
    thus drops out at every point alone. A point's weight is the inverse variance of its shift.
    """
    levels = study.levels
    steps = np.arange(-PROFILE_REACH, PROFILE_REACH + 1, dtype=np.float32)
    image = levels.pyramid[level].astype(np.float32)

    def across(offset: float) -> tuple[NDArray[Any], NDArray[Any]]:
        distance = (steps + offset) * 2**level
        x = study.centre.x + edges[:, [X]] + distance * edges[:, [NORMAL_X]]
        y = study.centre.y + edges[:, [Y]] + distance * edges[:, [NORMAL_Y]]
        return x, y

    def grey(offset: float) -> NDArray[np.float64]:
        x, y = ((values + levels.margin) / 2**level for values in across(offset))
        return np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR), np.float64)

    taught, slope = grey(0), grey(0.5) - grey(-0.5)
    known = levels.picture.knows(*across(0))
    design = np.stack([np.ones_like(taught), taught, -slope], axis=-1) * known[..., None]
    filters = np.linalg.pinv(design)
    gain_filter, shift_filter = filters[:, 1], filters[:, 2]
    # A ramp, or an edge with too few known pixels, cannot tell a shift from a change of light.
    solvable = (np.linalg.matrix_rank(design) == 3) & (known.sum(axis=1) >= 5)
    weight = solvable / np.maximum((shift_filter**2).sum(axis=1), 1e-12)
    return np.column_stack([edges, weight, shift_filter, gain_filter]).astype(np.float32)

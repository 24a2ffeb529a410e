"""Motions after which a part looks nearly the same. A fit cannot cross from one to another."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.likeness import Likeness
from teachline.engines.space.rotations import turn
from teachline.engines.space.symmetry import Symmetries

MOST_LOOKALIKES = 48
_STEP_DEG = 15
_LEAST_ALIKE = 0.45


def find_lookalikes(likeness: Likeness, symmetries: Symmetries) -> NDArray[np.float64]:
    """Return transforms of the centroid frame, the most alike first, that are no symmetries."""
    found = []
    for axis in likeness.axes[:3]:
        turns = [turn(axis, angle) for angle in range(_STEP_DEG, 360, _STEP_DEG)]
        for rotation in turns + likeness.best_flips(axis):
            if symmetries.gaps_deg(np.eye(3)[None], rotation)[0] > _STEP_DEG / 2:
                motion = likeness.settle(rotation)
                found.append((likeness.share_alike(motion), motion))
    kept = np.eye(4)[None]
    for share, motion in sorted(found, key=lambda one: -one[0]):
        is_new = symmetries.gaps_deg(kept[:, :3, :3], motion[:3, :3]).min() > 0.7 * _STEP_DEG
        if share >= _LEAST_ALIKE and is_new and len(kept) <= MOST_LOOKALIKES:
            kept = np.concatenate([kept, motion[None]])
    return kept[1:]

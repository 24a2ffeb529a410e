"""Motions after which a part looks nearly the same. A fit cannot cross from one to another."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.likeness import Likeness
from teachline.engines.space.meshes import Transform
from teachline.engines.space.rotations import rigid, turn
from teachline.engines.space.symmetry import Symmetries

MOST_LOOKALIKES = 200
_LEAST_ALIKE = 0.45
_NEARLY_SAME = 0.75
# The steps of a turn. Fine ribs or slats allow a fit only the smaller.
_STEP_DEG, _FINE_STEP_DEG = 20, 4
# Shares of the diameter.
_SLIDES = (-0.2, -0.1, -0.05, 0.05, 0.1, 0.2)


def find_lookalikes(
    likeness: Likeness, symmetries: Symmetries, diameter: float
) -> NDArray[np.float64]:
    """Return transforms of the centroid frame, the most alike first, that are no symmetries."""
    found: list[Transform] = []
    for axis in likeness.axes[:3]:
        flips = [likeness.settle(flip) for flip in likeness.best_flips(axis)]
        step = _step_about(likeness, axis)
        turns = [rigid(turn(axis, angle)) for angle in range(step, 360, step)]
        if step == _FINE_STEP_DEG:
            found += turns + [flips[0] @ one for one in turns]
        else:
            found += [likeness.settle(one[:3, :3]) for one in turns]
        found += flips + [rigid(np.eye(3), axis * slide * diameter) for slide in _SLIDES]
    shares = np.array([likeness.share_alike(motion) for motion in found])
    kept = np.eye(4)[None]
    for index in np.argsort(-shares)[: np.sum(shares >= _LEAST_ALIKE)]:
        motion = found[index]
        turned = symmetries.gaps_deg(kept[:, :3, :3], motion[:3, :3]) > 0.7 * _FINE_STEP_DEG
        slid = np.linalg.norm(kept[:, :3, 3] - motion[:3, 3], axis=1) > 0.04 * diameter
        if (turned | slid).all():
            kept = np.concatenate([kept, motion[None]])
    return kept[1 : MOST_LOOKALIKES + 1]


def rough_symmetries(likeness: Likeness, symmetries: Symmetries) -> Symmetries:
    """Return those of a round part, if that is what templates would take this one for."""
    if symmetries.axis is None and not symmetries.is_ball:
        for axis in likeness.axes[:3]:
            turns = (rigid(turn(axis, angle)) for angle in (25, 50, 70, 100, 145, 180))
            if min(map(likeness.share_alike, turns)) >= _NEARLY_SAME:
                return Symmetries(np.eye(3)[None], axis)
    return symmetries


def _step_about(likeness: Likeness, axis: NDArray[np.float64]) -> int:
    """A part that is round in the large, but differs soon after a small turn, has fine detail."""
    small, *large = (likeness.share_alike(rigid(turn(axis, angle))) for angle in (8, 50, 70, 100))
    is_fine = min(large) >= _LEAST_ALIKE and small < min(0.9, 0.1 + min(large))
    return _FINE_STEP_DEG if is_fine else _STEP_DEG

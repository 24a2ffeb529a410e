"""Motions after which a part looks nearly the same. A fit cannot cross from one to another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.scene import OUTSIDE, Scene, nearest_around, pixel_of
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Floats
from teachline.engines.space.likeness import Likeness, Vectors
from teachline.engines.space.meshes import Transform
from teachline.engines.space.raster import row_of, transformed
from teachline.engines.space.rotations import across, rigid, turn
from teachline.engines.space.symmetry import Symmetries

MOST_LOOKALIKES = 240
WITNESSES = 48
# Shares of the surface: of a look-alike, of one that templates cannot tell from the part, and of
# one that only its witnesses can.
_ALIKE, _NEARLY_SAME, TWIN = 0.45, 0.75, 0.9
# The steps of a turn: in general, for a round part with a small detail, and for one with slats.
_STEP_DEG, _ROUND_STEP_DEG, _FINE_STEP_DEG = 20, 6, 4
# Shares of the diameter.
_SLIDES = (-0.2, -0.1, -0.05, 0.05, 0.1, 0.2)
_ORIGIN = np.zeros(3)


class Lookalikes(NamedTuple):
    """Transforms of the centroid frame that are no symmetries, the most alike first."""

    motions: NDArray[np.float64]
    # How much of the surface each leaves in place.
    shares: Floats
    # Motions x 2 x points x 3: where only the moved part has a surface, and only the unmoved.
    witnesses: Floats
    # The share of the surface that each of those two sets stands for.
    weights: Floats


def find_lookalikes(likeness: Likeness, symmetries: Symmetries, diameter: float) -> Lookalikes:
    """Try turns about the principal axes, flips across them, and slides along them."""
    found: list[Transform] = []
    direction, point = likeness.lathe_axis()
    roundness = _roundness(likeness, direction, point)
    if roundness < TWIN:
        # A round body with a handle may be met with the handle anywhere.
        found += _turns(direction, point, _STEP_DEG)
    else:
        flip = likeness.settle(turn(across(direction), 180))
        turns = _turns(direction, point, _ROUND_STEP_DEG)
        found += turns + [flip @ one for one in turns]
    for axis in likeness.axes[:3]:
        flips = [likeness.settle(flip) for flip in likeness.best_flips(axis)]
        if _has_slats(likeness, axis):
            turns = _turns(axis, _ORIGIN, _FINE_STEP_DEG)
            found += turns + [flips[0] @ one for one in turns]
        else:
            found += [likeness.settle(one[:3, :3]) for one in _turns(axis, _ORIGIN, _STEP_DEG)]
        found += flips + [rigid(np.eye(3), axis * slide * diameter) for slide in _SLIDES]
    shares = np.array([likeness.share_alike(motion) for motion in found], np.float32)
    kept = np.eye(4)[None]
    chosen: list[int] = []
    for index in np.argsort(-shares)[: np.sum(shares >= _ALIKE)]:
        motion = found[index]
        turned = symmetries.gaps_deg(kept[:, :3, :3], motion[:3, :3]) > 0.7 * _FINE_STEP_DEG
        slid = np.linalg.norm(kept[:, :3, 3] - motion[:3, 3], axis=1) > 0.04 * diameter
        if (turned | slid).all() and len(chosen) < MOST_LOOKALIKES:
            kept = np.concatenate([kept, motion[None]])
            chosen.append(index)
    witnesses = np.zeros((len(chosen), 2, WITNESSES, 3), np.float32)
    weights = np.zeros((len(chosen), 2), np.float32)
    for number, motion in enumerate(kept[1:]):
        strays, weights[number, 0] = likeness.strays(motion, WITNESSES)
        witnesses[number, 0] = strays @ motion[:3, :3].T + motion[:3, 3]
        witnesses[number, 1], weights[number, 1] = likeness.strays(np.linalg.inv(motion), WITNESSES)
    return Lookalikes(kept[1:], shares[chosen], witnesses, weights)


def rough_symmetries(likeness: Likeness, symmetries: Symmetries) -> Symmetries:
    """Return those of a round part, if that is what templates would take this one for."""
    if symmetries.axis is None and not symmetries.is_ball:
        for axis, point in (likeness.lathe_axis(), *((one, _ORIGIN) for one in likeness.axes[:3])):
            if _roundness(likeness, axis, point) >= _NEARLY_SAME:
                return Symmetries(np.eye(3)[None], axis)
    return symmetries


def _turns(axis: Vectors, point: Vectors, step_deg: int) -> list[Transform]:
    rotations = (turn(axis, angle) for angle in range(step_deg, 360, step_deg))
    return [rigid(rotation, point - rotation @ point) for rotation in rotations]


def _roundness(likeness: Likeness, axis: Vectors, point: Vectors) -> float:
    return min(map(likeness.share_alike, _turns(axis, point, 50)))


def _has_slats(likeness: Likeness, axis: Vectors) -> bool:
    """Such a part is round in the large, but differs at once after a small turn."""
    roundness = _roundness(likeness, axis, _ORIGIN)
    after_a_nudge = likeness.share_alike(rigid(turn(axis, 8)))
    return roundness >= _ALIKE and after_a_nudge < min(TWIN, 0.1 + roundness)


@kernel
def testimonies(pose: Transform, scene: Scene, lookalikes: Lookalikes, limit: float) -> Floats:
    """Return how much more of the scene each look-alike of a pose explains than the pose does."""
    gains = np.empty(len(lookalikes.motions), np.float32)
    for number, (weight_for, weight_against) in enumerate(lookalikes.weights):
        support = _support(pose, scene, lookalikes.witnesses[number, 0], limit)
        against = _support(pose, scene, lookalikes.witnesses[number, 1], limit)
        gains[number] = weight_for * support - weight_against * against
    return gains


@inner_kernel
def _support(pose: Transform, scene: Scene, points: Floats, limit: float) -> float:
    """A point that is seen counts for a surface, and one that is seen through against it."""
    total = 0
    for index in range(len(points)):
        point = transformed(pose, *row_of(points, index))
        pixel = pixel_of(scene, point)
        if pixel != OUTSIDE:
            total += int(abs(scene.points[pixel, 2] - point[2]) <= limit)
            total -= int(point[2] + limit < nearest_around(scene, pixel) < np.inf)
    return total / len(points)

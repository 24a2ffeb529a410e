"""The turns that leave a part as it is, and those that nearly do."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.likeness import Likeness
from teachline.engines.space.meshes import Mesh
from teachline.engines.space.rotations import across, angle_between_deg, turn

Vectors = NDArray[np.float64]
_HIGHEST_ORDER = 64
_MOST_TURNS = 2 * _HIGHEST_ORDER
# No order up to the highest has these among its turns.
_ODD_ANGLES_DEG = (2.9, 37.3, 101.9)


@dataclass(frozen=True, eq=False)
class Symmetries:
    """Rotations about a mesh's centroid."""

    # 3 x 3 each, the identity first. With an axis, only it and perhaps one flip.
    turns: NDArray[np.float64]
    # The part is round about this direction.
    axis: Vectors | None = None
    is_ball: bool = False

    def describe(self) -> str:
        """Say what they are, in a sentence."""
        if self.is_ball:
            return "It is a ball."
        if self.axis is not None:
            axis = ", ".join(f"{value:g}" for value in self.axis.round(3) + 0)
            ends = ", and its two ends are alike" if len(self.turns) > 1 else ""
            return f"It is round about the axis ({axis}){ends}."
        if len(self.turns) > 1:
            return f"It looks the same in {len(self.turns)} orientations."
        return "It has no symmetry."

    def angles_deg(self, directions: Vectors, other: Vectors) -> NDArray[np.float64]:
        """Return how far each direction lies from the nearest symmetric twin of another."""
        twins = self.turns @ other
        if self.is_ball:
            return np.zeros(len(directions))
        if self.axis is None:
            return _arccos_deg((directions @ twins.T).max(axis=1))
        latitudes = _arccos_deg(directions @ self.axis)[:, None]
        return np.asarray(np.abs(latitudes - _arccos_deg(twins @ self.axis)).min(axis=1))

    def order_about(self, direction: Vectors) -> float:
        """Return how often the part looks the same in a full turn about a direction."""
        if self.is_ball or (self.axis is not None and abs(self.axis @ direction) > 0.9999):
            return math.inf
        if self.axis is not None:
            return len(self.turns) if abs(self.axis @ direction) < 0.01 else 1
        return int((self.turns @ direction @ direction > 0.9999).sum())

    def gaps_deg(self, rotations: NDArray[np.float64], other: NDArray[np.float64]) -> Vectors:
        """Return the least turn from each of several orientations to a twin of another."""
        twins = other @ self.turns
        if self.is_ball:
            return np.zeros(len(rotations))
        if self.axis is None:
            return np.asarray(angle_between_deg(rotations[:, None], twins).min(axis=1))
        return _arccos_deg(((rotations @ self.axis) @ (twins @ self.axis).T).max(axis=1))


def find_symmetries(mesh: Mesh, likeness: Likeness | None = None) -> Symmetries:
    """Find the turns after which all of a mesh lies on itself, to 0.5 % of its diameter."""
    likeness = likeness or Likeness(mesh)
    identity = np.eye(3)[None]
    round_axes = [
        axis
        for axis in likeness.axes
        if all(likeness.is_symmetry(turn(axis, angle)) for angle in _ODD_ANGLES_DEG)
    ]
    if len(round_axes) > 1:
        return Symmetries(identity, is_ball=True)
    if round_axes:
        axis, flip = round_axes[0], turn(across(round_axes[0]), 180)
        turns = np.array([np.eye(3), flip]) if likeness.is_symmetry(flip) else identity
        return Symmetries(turns, axis * np.sign(axis[np.abs(axis).argmax()]))
    found = []
    for axis in likeness.axes:
        steps = (turn(axis, 360 / order) for order in range(_HIGHEST_ORDER, 1, -1))
        step = next(filter(likeness.is_symmetry, steps), None)
        if step is not None:
            found.append(step)
        found += filter(likeness.is_symmetry, likeness.best_flips(axis))
    return Symmetries(_products(found, likeness))


def _products(generators: list[NDArray[np.float64]], likeness: Likeness) -> NDArray[np.float64]:
    """Return every symmetry that a chain of these gives."""
    turns = [np.eye(3)]
    for known in turns:
        for product in (generator @ known for generator in generators):
            is_new = angle_between_deg(np.array(turns), product).min() > 180 / _HIGHEST_ORDER
            if is_new and len(turns) < _MOST_TURNS and likeness.is_symmetry(product):
                turns.append(product)
    return np.array(turns)


def _arccos_deg(cosines: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))

"""How far a pose lies from the truth, and which results count as correct."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from teachline.engines.space.meshes import Mesh, Transform
from teachline.engines.space.rotations import angle_between_deg

# Takes a pose and a true one, and is below 1 if the pose is correct.
Measure = Callable[[Transform, Transform], float]


class Truth(NamedTuple):
    """A part that is there."""

    pose: Transform
    visible: float


@dataclass
class Tally:
    """Of instances that are at least half visible. A pose on any other counts neither way."""

    present: int = 0
    # Correct among the best n results, where n are present.
    found: int = 0
    correct: int = 0
    false: int = 0

    def count(self, poses: Sequence[Transform], truths: Sequence[Truth], measure: Measure) -> None:
        """Add one frame's poses, best first."""
        present, rank = sum(truth.visible >= 0.5 for truth in truths), 0
        self.present += present
        left = list(truths)
        for pose in poses:
            errors = [measure(pose, truth.pose) for truth in left]
            match = left.pop(int(np.argmin(errors))) if min(errors, default=1) < 1 else None
            if match is None or match.visible >= 0.5:
                rank += 1
                self.found += match is not None and rank <= present
                self.correct += match is not None
                self.false += match is None


def surface_measure(mesh: Mesh, symmetric: bool) -> Measure:
    """Return ADD, or ADD-S if symmetric, over a tenth of the diameter."""
    tree = KDTree(mesh.vertices)
    some = mesh.vertices[:: 1 + len(mesh.vertices) // 1000]

    def measure(pose: Transform, truth: Transform) -> float:
        error = np.linalg.solve(truth, pose)
        moved = some @ error[:3, :3].T + error[:3, 3]
        if np.linalg.norm(moved.mean(axis=0) - some.mean(axis=0)) > mesh.diameter:
            return np.inf
        distances = tree.query(moved)[0] if symmetric else np.linalg.norm(moved - some, axis=1)
        return float(distances.mean()) / (0.1 * mesh.diameter)

    return measure


def center_error(mesh: Mesh, pose: Transform, truth: Transform) -> float:
    """Return how far apart two poses put the middle of a mesh, in mm."""
    return float(np.linalg.norm((pose - truth)[:3] @ [*mesh.center, 1]))


def angle_error(pose: Transform, truth: Transform) -> float:
    """Return the turn between two poses, in degrees."""
    return float(angle_between_deg(pose[:3, :3], truth[:3, :3]))

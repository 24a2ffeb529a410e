"""Finds the plane on which most points lie."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.space.camera import Floats

_TRIALS = 96
_LEVEL = np.array([0, 0, 1], np.float32)


class Plane(NamedTuple):
    """The points p with `normal @ p == offset`. The normal has no negative z."""

    normal: Floats
    offset: float

    def heights(self, points: Floats) -> Floats:
        """Return how far each point lies beyond it."""
        return np.asarray(points @ self.normal - np.float32(self.offset))


def largest_plane(points: Floats, tolerance: float | Floats) -> Plane:
    """Return the best of some planes through three of the points, fitted to those near it."""
    middle = points.mean(axis=0)
    centred = points - middle
    a, b, c = centred[np.random.default_rng(0).integers(len(points), size=(3, _TRIALS))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals = np.where(lengths > 0, normals / np.maximum(lengths, 1e-30), _LEVEL)
    near = np.abs(normals @ centred.T - (normals * a).sum(axis=1, keepdims=True)) <= tolerance
    on: NDArray[np.bool_] = near[near.sum(axis=1).argmax()]
    plane = Plane(_LEVEL, float(middle[2]))
    for _ in range(3):
        if on.sum() < 3:
            break
        center = points[on].mean(axis=0, dtype=np.float64)
        offsets = points[on] - center
        normal = np.linalg.eigh(offsets.T @ offsets)[1][:, 0]
        normal *= np.copysign(1, normal[2])
        plane = Plane(normal.astype(np.float32), float(normal @ center))
        on = np.abs(plane.heights(points)) <= tolerance
    return plane

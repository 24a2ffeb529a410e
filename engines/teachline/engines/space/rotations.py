"""Rotations, as 3 x 3 matrices, and rigid transforms."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from teachline.engines.space.meshes import Transform

X, Y, Z = np.eye(3)


def turn(axis: NDArray[np.float64], angle_deg: float) -> NDArray[np.float64]:
    """Return the right-handed rotation about an axis of unit length."""
    angle = math.radians(angle_deg)
    across = np.cross(np.eye(3), axis)
    return np.asarray(
        np.eye(3) + math.sin(angle) * across + (1 - math.cos(angle)) * across @ across
    )


def rigid(rotation: ArrayLike, shift: ArrayLike = (0, 0, 0)) -> Transform:
    """Return the transform that turns, then shifts."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation, shift
    return transform


def across(axis: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a unit vector at right angles to an axis."""
    other = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    return np.asarray(other / np.linalg.norm(other))


def angle_between_deg(
    first: NDArray[np.float64], second: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the turn that leads from one rotation to another; either may be a stack."""
    cosines = ((first * second).sum(axis=(-2, -1)) - 1) / 2
    return np.asarray(np.degrees(np.arccos(np.clip(cosines, -1, 1))))

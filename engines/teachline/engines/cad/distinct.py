"""Keeps the best of rough poses, and of those that are nearly the same only one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Floats
from teachline.engines.space.meshes import Transform
from teachline.engines.space.symmetry import Symmetries

_BUCKETS = 4096


class Sameness(NamedTuple):
    """When two poses count as one."""

    # Symmetries x 2 x 3: two directions of the part, as each symmetry turns them.
    pointers: Floats
    distance_mm: float
    angle_deg: float


def pointers_of(symmetries: Symmetries) -> Floats:
    """Return the directions that tell a part's orientations apart. A round part needs only one."""
    pair = np.eye(3)[:2] if symmetries.axis is None else np.array([symmetries.axis] * 2)
    pair = np.zeros((2, 3)) if symmetries.is_ball else pair
    return np.ascontiguousarray(pair @ symmetries.turns.transpose(0, 2, 1), np.float32)


@kernel
def best_distinct(
    poses: NDArray[np.float64], merits: Floats, count: int, crowd: int, sameness: Sameness
) -> NDArray[np.int64]:
    """Return up to `count` poses, best first, with at most `crowd` near any one place."""
    kept = np.empty(min(count, len(poses)), np.int64)
    # Kept poses are chained by the square of the floor plan that they lie in.
    heads, links = np.full(_BUCKETS, -1), np.empty(len(poses), np.int64)
    side, total = 2 * sameness.distance_mm, 0
    for index in np.argsort(-merits, kind="mergesort"):
        if total == len(kept):
            break
        x, y = poses[index, 0, 3] / side, poses[index, 1, 3] / side
        neighbours = 0
        for column in range(math.floor(x - 0.5), math.floor(x - 0.5) + 2):
            for row in range(math.floor(y - 0.5), math.floor(y - 0.5) + 2):
                other = heads[_bucket(row, column)]
                while other >= 0 and neighbours < crowd:
                    neighbours += _crowding(poses, index, other, crowd, sameness)
                    other = links[other]
        if neighbours < crowd:
            bucket = _bucket(math.floor(y), math.floor(x))
            links[index], heads[bucket] = heads[bucket], index
            kept[total] = index
            total += 1
    return kept[:total]


@inner_kernel
def _bucket(row: int, column: int) -> int:
    return (row * 67 + column) & (_BUCKETS - 1)


@inner_kernel
def _crowding(
    poses: NDArray[np.float64], index: int, other: int, crowd: int, sameness: Sameness
) -> int:
    """A pose nearby counts one, and the same pose a whole crowd."""
    square = 0.0
    for axis in range(3):
        square += (poses[index, axis, 3] - poses[other, axis, 3]) ** 2
    if square > sameness.distance_mm**2:
        return 0
    most = math.radians(sameness.angle_deg) ** 2
    for twin in range(len(sameness.pointers)):
        if _pointer_gap(poses[index], poses[other], sameness.pointers, twin) < most:
            return crowd
    return 1


@inner_kernel
def _pointer_gap(first: Transform, second: Transform, pointers: Floats, twin: int) -> float:
    """Return the larger squared distance between the tips of two poses' pointers."""
    largest = 0.0
    for pointer in range(2):
        square = 0.0
        for row in range(3):
            gap = 0.0
            for column in range(3):
                gap += first[row, column] * pointers[0, pointer, column]
                gap -= second[row, column] * pointers[twin, pointer, column]
            square += gap * gap
        largest = max(largest, square)
    return largest

"""Point pairs: a second source of hypotheses, for curved parts in noisy or crowded scenes.

Two points with normals have a distance and three angles. Each pair of the scene votes for the
pairs of the part that have the same four, and so for a point of the part and a turn about its
normal (Drost et al., CVPR 2010).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.features import DIRECTIONS, direction_of
from teachline.engines.cad.outlooks import NORMAL, POINT, Outlooks, dot, vector_of
from teachline.engines.cad.spreading import farthest_first
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Floats, Vector

MOST_ANCHORS = 512
TURNS = 32
# Pairs are at most this many steps long, a step being a share of the diameter.
STEP, STEPS = 0.05, 14
_ANGLES = 12
KEYS = STEPS * _ANGLES**3
# The bin of an angle, by its cosine from -1 to 1.
_ANGLE_BINS = np.arccos(np.linspace(-1, 1, 257)[:-1] + 1 / 256) * _ANGLES // math.pi
_ANGLE_BINS = _ANGLE_BINS.astype(np.uint8)
# Pairs that many others share, such as those on a plane, tell little and cost much.
_MOST_A_KEY = 400


class PairTable(NamedTuple):
    """The part's pairs, sorted by their keys."""

    # Rows of a point and its normal.
    anchors: Floats
    # The first pair of each key, and the end of the last.
    starts: NDArray[np.int32]
    # The first point's anchor times TURNS, plus the bearing of the second about its normal.
    entries: NDArray[np.uint16]


def choose_anchors(outlooks: Outlooks, diameter: float) -> Floats:
    """Return points that a sensor can see, spread over the surface and over its directions."""
    seen = outlooks.surfaces[:, :64].reshape(-1, 6)
    traits = seen * np.repeat([1, STEP * diameter / 2], 3).astype(np.float32)
    return seen[farthest_first(traits, MOST_ANCHORS)]


def build_table(anchors: Floats, diameter: float) -> PairTable:
    """Tabulate every pair that can be seen at once."""
    keys, entries = _all_pairs(anchors, STEP * diameter)
    shuffled = np.random.default_rng(0).permutation(len(keys))
    order = shuffled[np.argsort(keys[shuffled], kind="stable")]
    counts = np.bincount(keys, minlength=KEYS)
    ranks = np.arange(len(keys)) - np.repeat(np.cumsum(counts) - counts, counts)
    starts = np.concatenate([[0], np.cumsum(np.minimum(counts, _MOST_A_KEY))])
    return PairTable(anchors, starts.astype(np.int32), entries[order[ranks < _MOST_A_KEY]])


@kernel
def _all_pairs(anchors: Floats, step: float) -> tuple[NDArray[np.int32], NDArray[np.uint16]]:
    keys = np.empty(len(anchors) ** 2, np.int32)
    entries = np.empty(len(keys), np.uint16)
    count = 0
    for first in range(len(anchors)):
        point, normal = vector_of(anchors, first, POINT), vector_of(anchors, first, NORMAL)
        frame = frame_about(normal)
        for second in range(len(anchors)):
            key, bearing = describe_pair(point, frame, anchors, second, step)
            if key >= 0:
                keys[count], entries[count] = key, first * TURNS + bearing
                count += 1
    return keys[:count], entries[:count]


@inner_kernel
def frame_about(normal: Vector) -> tuple[Vector, Vector, Vector]:
    """Return a right-handed frame whose third axis is a normal."""
    x, y, z = normal
    sign = 1.0 if z >= 0 else -1.0
    scale = -1 / (sign + z)
    first = (1 + sign * x * x * scale, sign * x * y * scale, -sign * x)
    return first, (x * y * scale, sign + y * y * scale, -y), normal


@inner_kernel
def describe_pair(
    point: Vector, frame: tuple[Vector, Vector, Vector], others: Floats, index: int, step: float
) -> tuple[int, int]:
    """Return a pair's key and bearing. The key is -1 if it is too short, long or back to back."""
    other, other_normal = vector_of(others, index, POINT), vector_of(others, index, NORMAL)
    line = (other[0] - point[0], other[1] - point[1], other[2] - point[2])
    length, between = math.sqrt(dot(line, line)), dot(frame[2], other_normal)
    if not (step <= length < STEPS * step and between > -0.6):
        return -1, 0
    key = int(length / step)
    for cosine in (dot(frame[2], line) / length, dot(other_normal, line) / length, between):
        key = key * _ANGLES + _ANGLE_BINS[min(max(int(128 + 128 * cosine), 0), 255)]
    bearing = direction_of(dot(frame[0], line), dot(frame[1], line)) * (TURNS / DIRECTIONS)
    return key, int(bearing + 0.5) & (TURNS - 1)

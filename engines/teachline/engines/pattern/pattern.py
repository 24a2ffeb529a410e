"""What is learned of one model, and all of a classifier's as the kernels read them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.alignment import Slopes
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.geometry import Point, Window
from teachline.engines.pattern.options import PatternOptions
from teachline.engines.ranges import angle_range, even_steps, scale_steps

TOP_LEVEL = 7
MAX_VARIANTS = 50_000
# The first features of a pattern are tested at every pixel, and must all hold.
GATES = 8
# From one variant to the next, the farthest feature moves this many pixels of its level.
_VARIANT_STEP_PX = 1.0

# A feature is two rows of points, the brighter one first. Each lies about the window's middle
# and has its grey value at the scan level and at the fine level. The bright one also has, in taught
# grey levels, the least contrast that the scan is sure to see, and that which a match must show.
Points = NDArray[np.float32]
SCAN_GREY, FINE_GREY, SURE, REQUIRED = 2, 3, 4, 5
POINT_COLUMNS = 6
NOT_REQUIRED = -1000.0


@dataclass(frozen=True, kw_only=True)
class Pattern:
    """One model. The features that separate it from counter-examples come last."""

    label: str
    window: Window
    advance: Point | None
    level: int
    points: Points
    # How many of the features were chosen for holding well.
    steady_count: int
    # To lay it exactly on a frame, at the fine level.
    slopes: Slopes
    # The mean instance as a flat picture from 0 (dark) to 1, as `text.damage` takes it.
    picture: NDArray[np.float32]

    @property
    def fine_level(self) -> int:
        """The level at which matches are measured."""
        return max(0, self.level - 1)

    @property
    def radius(self) -> float:
        """The distance from the window's middle to the farthest feature."""
        return max(1.0, float(np.hypot(self.points[:, 0], self.points[:, 1]).max()))

    @property
    def contrast(self) -> float:
        """The usual contrast of its features."""
        greys = self.points[: 2 * self.steady_count, FINE_GREY]
        return float(np.median(greys[::2] - greys[1::2]))


# Columns of `Bank.spans` and of `Bank.measures`.
FIRST_POINT, END_STEADY, END_POINT, FIRST_SLOPE, END_SLOPE, FINE_LEVEL = range(6)
RADIUS, CONTRAST, LOCALITY = range(3)


class Bank(NamedTuple):
    """All patterns' rows, and the variants: each pattern at each angle and scale."""

    points: Points
    slopes: Slopes
    spans: NDArray[np.int64]
    measures: NDArray[np.float64]
    # For each variant: its pattern and its level; its angle and scale; and the contrast that each
    # gate is sure to show, as a share of the pattern's.
    variants: NDArray[np.int64]
    poses: NDArray[np.float64]
    gate_shares: NDArray[np.float64]
    # The pixel (column, row) of each steady point, from that of the window's middle.
    offsets: NDArray[np.int32]
    # For each variant, the least and the largest column and row among those.
    extents: NDArray[np.int64]


def build_bank(patterns: Sequence[Pattern], options: PatternOptions) -> Bank:
    """Lay out patterns, with the variants that cover the options' ranges."""
    spans, variants, poses, point_count, slope_count = [], [], [], 0, 0
    for index, pattern in enumerate(patterns):
        ends = (point_count + 2 * pattern.steady_count, point_count + len(pattern.points))
        slope_end = slope_count + len(pattern.slopes)
        spans.append((point_count, *ends, slope_count, slope_end, pattern.fine_level))
        point_count, slope_count = ends[1], slope_end
        for level, angle, scale in _variants(pattern, options):
            variants.append((index, level))
            poses.append((angle, scale))
        if len(variants) > MAX_VARIANTS:
            raise InvalidOptionsError(
                f"These models and ranges need more than {MAX_VARIANTS} variants. Narrow the range "
                "of angles or scales, or split the models over several classifiers."
            )
    most_points = 2 * max(pattern.steady_count for pattern in patterns)
    offsets = np.zeros((len(variants), most_points, 2), np.int32)
    (owners, levels), (angles, scales) = np.transpose(variants), np.transpose(poses)
    turns = np.exp(1j * angles) * scales / 2.0**levels
    extents = np.zeros((len(variants), 4), np.int64)
    for index, pattern in enumerate(patterns):
        rows = slice(*np.searchsorted(owners, [index, index + 1]))
        steady = pattern.points[: 2 * pattern.steady_count]
        placed = np.outer(turns[rows], steady[:, 0] + 1j * steady[:, 1])
        for axis, values in enumerate((np.rint(placed.real), np.rint(placed.imag))):
            offsets[rows, : len(steady), axis] = values
            extents[rows, axis] = values.min(axis=1, initial=0)
            extents[rows, axis + 2] = values.max(axis=1, initial=0)
    shares = np.array([_gate_shares(pattern) for pattern in patterns])
    localities = [min(pattern.window.width, pattern.window.height) / 2 for pattern in patterns]
    return Bank(
        points=np.concatenate([pattern.points for pattern in patterns]),
        slopes=np.concatenate([pattern.slopes for pattern in patterns]),
        spans=np.array(spans, np.int64),
        measures=np.column_stack([[(p.radius, p.contrast) for p in patterns], localities]),
        variants=np.array(variants, np.int64),
        poses=np.array(poses, np.float64),
        gate_shares=shares[owners],
        offsets=offsets,
        extents=extents,
    )


def _variants(pattern: Pattern, options: PatternOptions) -> list[tuple[int, float, float]]:
    step = _VARIANT_STEP_PX * 2**pattern.level / pattern.radius
    angles, _ = even_steps(*angle_range(options.min_angle_deg, options.max_angle_deg), step)
    return [
        (max(0, pattern.level + math.floor(math.log2(scale) + 0.3)), angle, scale)
        for scale in scale_steps(options.min_scale, options.max_scale, step).tolist()
        for angle in angles.tolist()
    ]


def _gate_shares(pattern: Pattern) -> NDArray[np.float64]:
    """A pattern with fewer features repeats some."""
    sure = pattern.points[: 2 * min(GATES, pattern.steady_count) : 2, SURE].astype(float)
    return np.resize(sure / pattern.contrast, GATES)

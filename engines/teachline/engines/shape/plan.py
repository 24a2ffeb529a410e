"""Lays out the first pass for a range of angles and scales, and runs it over a frame."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.edges import NORMAL_X, NORMAL_Y, X, Y
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.kernels import kernel
from teachline.engines.pyramid import Pyramid, half_level, half_level_grid
from teachline.engines.ranges import Bounds, even_steps, scale_steps, split
from teachline.engines.shape import scan
from teachline.engines.shape.scan import Views
from teachline.engines.shape.template import Sketch

SCAN_POINTS = 64
MAX_VIEWS = 100_000
# Bounds the memory of the first pass, in pixels of the shrunken frame.
MAX_SKETCH_RADIUS = 1000
# From one view to the next, the farthest point moves this many pixels of the shrunken frame.
_VIEW_STEP_PX = 1.5
# Tiles keep the maps in the processor's cache, and let a search check its deadline.
_TILE_WIDTH, _TILE_HEIGHT = 384, 96

# A candidate's first five columns are a Placement.
CANDIDATE_SCORE, CANDIDATE_TEMPLATE = 5, 6
CANDIDATE_COLUMNS = 7


class Ranges(NamedTuple):
    """The angles (in radians) and the scales to search."""

    min_angle: float
    max_angle: float
    min_scale: float
    max_scale: float


FULL_TURN = Ranges(-math.pi, math.pi, 1.0, 1.0)


@dataclass(frozen=True)
class Pass:
    """All the views that are scanned at one shrink."""

    half_steps: int
    views: Views
    # For each view: its angle, the angle to the next view, its scale and its template's index.
    poses: NDArray[np.float64]
    # The least of its sketches'.
    fading: float

    def candidates(
        self,
        pyramid: Pyramid,
        bounds: Bounds,
        min_share: float,
        min_contrast: float,
        reversal: bool,
    ) -> Iterator[NDArray[np.float64]]:
        """Yield, tile by tile, the candidates whose centres lie within the bounds."""
        image = half_level(pyramid, self.half_steps)
        shrink, origin = half_level_grid(self.half_steps)
        left, top = (math.floor(edge / shrink) - 1 for edge in bounds[:2])
        right, bottom = (math.ceil(edge / shrink) + 2 for edge in bounds[2:])
        full_contrast = max(2.0, min_contrast * self.fading)
        for y, height in split(top, bottom, _TILE_HEIGHT):
            for x, width in split(left, right, _TILE_WIDTH):
                tile = (x, y, width, height)
                peaks = scan.scan_tile(image, tile, self.views, min_share, full_contrast, reversal)
                yield _to_candidates(peaks, self.poses, shrink, origin)


def plan_passes(sketches: Sequence[Sketch], ranges: Ranges) -> list[Pass]:
    """Return the passes that cover the ranges. A larger scale is scanned at a larger shrink."""
    sweeps: dict[int, list[tuple[int, float]]] = defaultdict(list)
    view_count = 0
    for index, sketch in enumerate(sketches):
        for scale in _scales(sketch, ranges):
            half_steps = max(0, sketch.half_steps + round(2 * math.log2(scale)))
            sweeps[half_steps].append((index, scale))
            view_count += len(_angles(sketch, ranges, scale, half_steps)[0])
            if view_count > MAX_VIEWS:
                raise InvalidOptionsError(
                    f"These parts and ranges need more than {MAX_VIEWS} views. Narrow the range "
                    "of angles or scales, or split the parts over several classifiers."
                )
    return [_make_pass(sketches, ranges, steps, sweeps[steps]) for steps in sorted(sweeps)]


def _make_pass(
    sketches: Sequence[Sketch],
    ranges: Ranges,
    half_steps: int,
    sweeps: list[tuple[int, float]],
) -> Pass:
    shrink, _ = half_level_grid(half_steps)
    points, poses, continues = [], [], []
    for index, scale in sweeps:
        sketch = sketches[index]
        angles, step = _angles(sketch, ranges, scale, half_steps)
        points.append(_view_points(sketch, angles, scale / shrink))
        poses += [(angle, step, scale, index) for angle in angles]
        continues += [False] + [True] * (len(angles) - 1)
    shown = [sketches[int(pose[3])] for pose in poses]
    all_points = np.concatenate(points)
    views = Views(
        points=all_points,
        counts=np.array([len(sketch.edges) for sketch in shown]),
        continues=np.array(continues),
        qualities=np.array([sketch.quality for sketch in shown]),
        reach=int(np.abs(all_points[..., :2]).max()),
    )
    return Pass(half_steps, views, np.array(poses), min(sketch.fading for sketch in shown))


def _view_points(sketch: Sketch, angles: NDArray[np.float64], zoom: float) -> NDArray[np.int32]:
    """Return the scan points at each angle as (x, y, direction), padded to SCAN_POINTS."""
    edges = sketch.edges
    turns = np.exp(1j * angles)[:, None]
    exact = (edges[:, X] + 1j * edges[:, Y]) * zoom * turns
    normals = (edges[:, NORMAL_X] + 1j * edges[:, NORMAL_Y]) * turns
    # Of the four pixels around a point, prefer one on the edge over one that is merely near.
    corner = np.floor(exact.real) + 1j * np.floor(exact.imag)
    around = corner[..., None] + np.array([0, 1, 1j, 1 + 1j])
    error = (around - exact[..., None]) * normals.conj()[..., None]
    nearest = np.argmin(error.real**2 + 0.2 * error.imag**2, axis=-1)
    pixels = np.take_along_axis(around, nearest[..., None], axis=-1)[..., 0]
    directions = np.rint(np.angle(normals) / math.tau * scan.DIRECTIONS) % scan.DIRECTIONS
    points = np.zeros((len(angles), SCAN_POINTS, 3), np.int32)
    points[:, : len(edges)] = np.stack([pixels.real, pixels.imag, directions], axis=-1)
    return points


def _angles(
    sketch: Sketch, ranges: Ranges, scale: float, half_steps: int
) -> tuple[NDArray[np.float64], float]:
    shrink, _ = half_level_grid(half_steps)
    step = _VIEW_STEP_PX * shrink / (sketch.radius * scale)
    return even_steps(ranges.min_angle, ranges.max_angle, step)


def _scales(sketch: Sketch, ranges: Ranges) -> list[float]:
    if ranges.min_scale == ranges.max_scale:
        return [ranges.min_scale]
    shrink, _ = half_level_grid(sketch.half_steps)
    # Growth moves every point across its edge, which a turn does not: so take smaller steps.
    step = 0.8 * _VIEW_STEP_PX * shrink / sketch.radius
    return list(scale_steps(ranges.min_scale, ranges.max_scale, step).tolist())


@kernel
def _to_candidates(
    peaks: NDArray[np.float64], poses: NDArray[np.float64], shrink: float, origin: float
) -> NDArray[np.float64]:
    candidates = np.empty((len(peaks), CANDIDATE_COLUMNS))
    for index in range(len(peaks)):
        peak, candidate = peaks[index], candidates[index]
        angle, angle_step, scale, template = poses[int(peak[scan.PEAK_VIEW])]
        candidate[0] = origin + shrink * peak[scan.PEAK_X]
        candidate[1] = origin + shrink * peak[scan.PEAK_Y]
        candidate[2] = angle + angle_step * peak[scan.PEAK_VIEW_OFFSET]
        candidate[3] = scale
        candidate[4] = math.copysign(1.0, peak[scan.PEAK_SCORE])
        candidate[CANDIDATE_SCORE] = abs(peak[scan.PEAK_SCORE])
        candidate[CANDIDATE_TEMPLATE] = template
    return candidates

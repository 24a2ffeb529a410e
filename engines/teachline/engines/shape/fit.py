"""Moves a placement so that the taught edges land on the frame's: least squares along normals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.edges import CONTRAST, Edges
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.placement import Freedom, Placement, solve
from teachline.engines.samples import Image
from teachline.engines.shape.probe import locate, project, sight
from teachline.engines.shape.template import (
    GAIN_FILTER,
    PROFILE_LENGTH,
    PROFILE_REACH,
    SHIFT_FILTER,
    WEIGHT,
    Limits,
)
from teachline.engines.subpixel import grey_on, is_inside, ray_at

# Damping holds still what the edges leave open, such as the angle of a disc.
_TRACK_DAMPING, _POLISH_DAMPING = 2e-3, 2e-4
_TRACK_ROUNDS, _POLISH_ROUNDS = 5, 8
# A fit ends when the outline moves less than this many pixels of its level.
_TRACK_SETTLED, _POLISH_SETTLED = 0.15, 0.01
# Before its first move, a true pose may show only this much of the share that it must reach.
_BEFORE_FIT = 0.7


class Tracked(NamedTuple):
    """A placement, the share of points seen there, and their contrast relative to the taught."""

    at: Placement
    share: float
    gain: float


@kernel
def track(
    image: Image,
    edges: Edges,
    start: Placement,
    levels: tuple[int, int],
    radius: float,
    limits: Limits,
    needed_share: float,
) -> Tracked:
    """Fit to edges up to 1.5 pixels away, giving up when the needed share is out of reach.

    `levels` is that of the template and that of the image.
    """
    offsets, weights = np.empty(len(edges)), np.empty(len(edges))
    at, share, gain = start, 0.0, 1.0
    for round_number in range(_TRACK_ROUNDS):
        view = project(at, levels[0], levels[1])
        visible_sum, seen_contrast, taught_contrast = 0.0, 1e-9, 1e-9
        for index in range(len(edges)):
            seen = sight(image, edges, index, view, limits.min_contrast)
            offsets[index] = seen.offset * view.step
            weights[index] = seen.alignment / (1 + 0.5 * seen.offset**2)
            visible_sum += seen.visibility
            seen_contrast += seen.visibility * seen.contrast
            taught_contrast += seen.visibility * edges[index, CONTRAST]
        share, gain = visible_sum / max(1, len(edges)), seen_contrast / taught_contrast
        if share < needed_share * (_BEFORE_FIT if round_number == 0 else 1.0):
            break
        at, movement = solve(edges, offsets, weights, at, radius, _freedom(limits), _TRACK_DAMPING)
        if movement < _TRACK_SETTLED * view.step:
            break
    return Tracked(at, share, gain)


@kernel
def polish(
    image: Image,
    profiles: NDArray[np.float32],
    start: Placement,
    levels: tuple[int, int],
    radius: float,
    limits: Limits,
) -> Placement:
    """Fit to a small part of a pixel, by matching the taught grey values across each edge."""
    count = len(profiles)
    offsets, gains, weights = np.empty(count), np.empty(count), np.empty(count)
    at = start
    for _ in range(_POLISH_ROUNDS):
        view = project(at, levels[0], levels[1])
        for index in range(count):
            x, y, step_x, step_y = locate(profiles, index, view)
            shift, gain = 0.0, 0.0
            if is_inside(image, x, y, PROFILE_REACH * abs(step_x), PROFILE_REACH * abs(step_y)):
                ray = ray_at(x, y, step_x, step_y)
                for sample in range(PROFILE_LENGTH):
                    grey = grey_on(image, ray, sample - PROFILE_REACH)
                    shift += profiles[index, SHIFT_FILTER + sample] * grey
                    gain += profiles[index, GAIN_FILTER + sample] * grey
            gains[index] = gain * at.polarity
            offsets[index] = shift / gain * view.step if gains[index] > 0.02 else math.inf
        scatter = _weigh(profiles, offsets, gains, weights, view.step)
        at, movement = solve(
            profiles, offsets, weights, at, radius, _freedom(limits), _POLISH_DAMPING
        )
        # A real part that differs from the taught one has no pose finer than its scatter allows.
        if movement < max(_POLISH_SETTLED * view.step, 0.15 * scatter):
            break
    return at


@kernel
def _weigh(
    profiles: NDArray[np.float32],
    offsets: NDArray[np.float64],
    gains: NDArray[np.float64],
    weights: NDArray[np.float64],
    step: float,
) -> float:
    """Fill `weights` so that hidden, faint and displaced points have no say; return the scatter."""
    weight_sum, gain_sum = 1e-12, 0.0
    for index in range(len(offsets)):
        if abs(offsets[index]) < step:
            weight_sum += profiles[index, WEIGHT]
            gain_sum += profiles[index, WEIGHT] * gains[index]
    typical_gain = gain_sum / weight_sum + 1e-12
    for index in range(len(offsets)):
        brightness = min(1.0, gains[index] / typical_gain)
        weights[index] = profiles[index, WEIGHT] * brightness**2

    # The cut-off closes in on the points that agree, starting from all within reach.
    cutoff, scatter = 1.5 * step, 0.0
    for _ in range(3):
        weight_sum, offset_sum = 1e-12, 0.0
        for index in range(len(offsets)):
            if abs(offsets[index]) < cutoff:
                weight_sum += weights[index]
                offset_sum += weights[index] * abs(offsets[index])
        scatter = offset_sum / weight_sum
        cutoff = min(cutoff, max(0.3 * step, 6 * scatter))
    for index in range(len(offsets)):
        weights[index] *= (1 - min(1.0, abs(offsets[index]) / cutoff) ** 2) ** 2
    return scatter


@inner_kernel
def _freedom(limits: Limits) -> Freedom:
    return Freedom(limits.angle_reach > 0, limits.max_scale > limits.min_scale)

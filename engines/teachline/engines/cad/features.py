"""Oriented features of a depth picture at constant resolution: gradients and normals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Floats

DIRECTIONS = 8
# The directions of gradients, those of normals, and a normal that faces the sensor.
GRADIENTS, NORMALS, LEVEL = 0, DIRECTIONS, 2 * DIRECTIONS
CHANNELS = LEVEL + 1
# Eight responses add up within a byte.
FULL_RESPONSE = 31
# The tangent of the tilt that parts a level surface from a sloping one.
_LEVEL_SLOPE = 0.42


class Sensing(NamedTuple):
    """How features are taken."""

    resolution: float
    height_sensitivity: float
    # Half the derivative patch.
    reach_px: int
    # The side of a cell of the response maps.
    cell_px: int


class Feature(NamedTuple):
    """What a pixel shows. Directions run from 0 to DIRECTIONS, and point downhill."""

    # From 0 to 1. It is 0 where the change of height is below the sensitivity.
    gradient_strength: float
    gradient_direction: float
    # Negative where too few neighbours lie on the same surface.
    slope: float
    slope_direction: float


@inner_kernel
def feature_at(depth: Floats, row: int, column: int, sensing: Sensing) -> Feature:
    """Compare a pixel with eight around it. It must have a depth, and lie within the margin."""
    reach, here = sensing.reach_px, depth[row, column]
    sensitivity = max(sensing.height_sensitivity, 1e-6) * reach
    cliff = max(3 * reach / sensing.resolution, sensitivity)
    drop_x = drop_y = rise_x = rise_y = xx = xy = yy = 0.0
    for y in range(-1, 2):
        for x in range(-1, 2):
            step = depth[row + y * reach, column + x * reach] - here
            # Only drops count, so that an outline belongs to the nearer thing.
            drop = min(max(step, 0.0), 2 * sensitivity)
            drop_x, drop_y = drop_x + x * drop, drop_y + y * drop
            if abs(step) < cliff:
                rise_x, rise_y = rise_x + x * step, rise_y + y * step
                xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    strength = math.sqrt(drop_x * drop_x + drop_y * drop_y) / (3 * sensitivity)
    strength = min(strength / 2, 1.0) if strength >= 1 else 0.0
    determinant = xx * yy - xy * xy
    if determinant < 3:
        return Feature(strength, direction_of(drop_x, drop_y), -1.0, 0.0)
    slope_x, slope_y = yy * rise_x - xy * rise_y, xx * rise_y - xy * rise_x
    slope = math.sqrt(slope_x**2 + slope_y**2) * sensing.resolution / (determinant * reach)
    return Feature(strength, direction_of(drop_x, drop_y), slope, direction_of(slope_x, slope_y))


@inner_kernel
def gradient_channel(feature: Feature) -> int:
    """Return the channel that answers most to a pixel's gradient."""
    return GRADIENTS + int(feature.gradient_direction + 0.5) % DIRECTIONS


@inner_kernel
def normal_channel(feature: Feature) -> int:
    """Return the channel that answers most to a pixel's normal."""
    if feature.slope < _LEVEL_SLOPE:
        return LEVEL
    return NORMALS + int(feature.slope_direction + 0.5) % DIRECTIONS


@inner_kernel
def direction_of(x: float, y: float) -> float:
    """Return a vector's angle in eighths of a turn, to about 0.3 degrees."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-30)
    octant = ratio * (1 + 0.348 * (1 - ratio))
    angle = octant if abs(x) > abs(y) else 2 - octant
    angle = angle if x >= 0 else 4 - angle
    return angle if y >= 0 else DIRECTIONS - angle


@kernel
def response_maps(depth: Floats, sensing: Sensing) -> NDArray[np.uint8]:
    """Return rows x columns x channels: how well the features near each cell suit a channel.

    Cell (0, 0) is centred on pixel (0, 0).
    """
    cell, reach = sensing.cell_px, sensing.reach_px
    rows, columns = depth.shape
    responses = np.zeros((rows // cell + 2, columns // cell + 2, CHANNELS), np.uint8)
    for row in range(reach, rows - reach):
        for column in range(reach, columns - reach):
            if depth[row, column] == np.inf:
                continue
            feature = feature_at(depth, row, column, sensing)
            y, x = row / cell, column / cell
            if feature.gradient_strength > 0:
                _spread_direction(responses, y, x, GRADIENTS, feature.gradient_direction, 1.0)
            if feature.slope >= 0:
                tilt = feature.slope / _LEVEL_SLOPE
                if tilt < 1.6:
                    _spread(responses, y, x, LEVEL, min(1.0, (1.6 - tilt) / 0.6))
                if tilt > 0.4:
                    weight = min(1.0, (tilt - 0.4) / 0.6)
                    _spread_direction(responses, y, x, NORMALS, feature.slope_direction, weight)
    return responses


@inner_kernel
def _spread_direction(
    responses: NDArray[np.uint8], y: float, x: float, first: int, direction: float, weight: float
) -> None:
    below = int(direction)
    _spread(responses, y, x, first + below % DIRECTIONS, weight * _fade(direction - below))
    _spread(
        responses, y, x, first + (below + 1) % DIRECTIONS, weight * _fade(below + 1 - direction)
    )


@inner_kernel
def _spread(responses: NDArray[np.uint8], y: float, x: float, channel: int, weight: float) -> None:
    top, left = int(y), int(x)
    for row in range(top, top + 2):
        for column in range(left, left + 2):
            response = int(FULL_RESPONSE * weight * _fade(abs(y - row)) * _fade(abs(x - column)))
            responses[row, column, channel] = max(responses[row, column, channel], response)


@inner_kernel
def _fade(distance: float) -> float:
    """Full up to half a step, which rounding alone explains, and 0.4 at a whole one."""
    return min(1.0, 1.6 - 1.2 * distance)

"""Kernels for values and peaks between pixels."""

from typing import NamedTuple

import numpy as np

from teachline.engines.kernels import inner_kernel
from teachline.engines.samples import Image

# Positions are whole multiples of 2**-16 pixels: integers interpolate twice as fast as floats.
_BITS = 16
_ONE = 1 << _BITS


class Ray(NamedTuple):
    """A point and a step from it, in fixed point."""

    x: int
    y: int
    step_x: int
    step_y: int


@inner_kernel
def ray_at(x: float, y: float, step_x: float, step_y: float) -> Ray:
    """Return the ray for a point and a step in pixels."""
    return Ray(int(x * _ONE), int(y * _ONE), int(step_x * _ONE), int(step_y * _ONE))


@inner_kernel
def grey_on(image: Image, ray: Ray, steps: int) -> float:
    """Return the bilinear grey value some steps along a ray; past the border, the border's.

    The image must be at least 2x2 pixels, as it is once any point `is_inside`.
    """
    height, width = image.shape
    last_x, last_y = (width - 1) * _ONE - 1, (height - 1) * _ONE - 1
    x, y = ray.x + steps * ray.step_x, ray.y + steps * ray.step_y
    if np.uint64(x) > np.uint64(last_x) or np.uint64(y) > np.uint64(last_y):
        x, y = min(max(x, 0), last_x), min(max(y, 0), last_y)
    # Unsigned indices spare numba's check for negative ones.
    column, next_column = np.uint64(x >> _BITS), np.uint64((x >> _BITS) + 1)
    row, next_row = np.uint64(y >> _BITS), np.uint64((y >> _BITS) + 1)
    right_share, lower_share = x & (_ONE - 1), y & (_ONE - 1)
    upper_left, upper_right = np.int64(image[row, column]), np.int64(image[row, next_column])
    lower_left = np.int64(image[next_row, column])
    lower_right = np.int64(image[next_row, next_column])
    upper = upper_left * _ONE + right_share * (upper_right - upper_left)
    lower = lower_left * _ONE + right_share * (lower_right - lower_left)
    return float(upper * _ONE + lower_share * (lower - upper)) * (1 / _ONE**2)


@inner_kernel
def is_inside(image: Image, x: float, y: float, margin_x: float, margin_y: float) -> bool:
    """Tell whether a point lies inside an image by the margins. False for NaN."""
    height, width = image.shape
    return bool(margin_x <= x < width - 1 - margin_x and margin_y <= y < height - 1 - margin_y)


@inner_kernel
def peak_offset(before: float, peak: float, after: float) -> float:
    """Return where the parabola through three values peaks, relative to the middle one."""
    curvature = before - 2 * peak + after
    if curvature >= 0:
        return float(0.5 * np.sign(after - before))
    return min(0.5, max(-0.5, 0.5 * (before - after) / curvature))

"""Maps a parallelogram of a picture onto a retina: a small grid of fixed size."""

import math

import numpy as np
from numpy.typing import NDArray

from teachline.engines.geometry import Pose, Region, Window
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.samples import Image

# Three rows of x and y in a picture: a parallelogram's middle, its top side and its left side.
Frame = NDArray[np.float64]
# Rows x columns x planes.
Planes = NDArray[np.float32]
# A view is a frame within a frame, whose middle is (0, 0) and whose sides are 1 long.
WHOLE: Frame = np.array([(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)])

# A retina's pixel is the mean of at most this many points each way.
_MOST_TAPS = 8


def frame_of_window(window: Window, pose: Pose) -> Frame:
    """Return the frame of a window whose reference point lies at a pose."""
    middle = pose.apply(window.centre.x - window.reference.x, window.centre.y - window.reference.y)
    return _frame(*middle, window.width * pose.scale, window.height * pose.scale, pose.angle_deg)


def frame_of_region(region: Region) -> Frame:
    """Return the frame of a region."""
    return _frame(*region.center, region.width, region.height, region.angle_deg)


def _frame(x: float, y: float, width: float, height: float, angle_deg: float) -> Frame:
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    return np.array([(x, y), (cos * width, sin * width), (-sin * height, cos * height)], np.float64)


def as_planes(image: Image) -> Image:
    """Return a picture as the kernel takes it: rows x columns x planes, contiguous, read-only."""
    planes = np.ascontiguousarray(image).reshape(*image.shape[:2], -1)
    planes.flags.writeable = False
    return planes


@kernel
def project(picture: Image, frame: Frame, view: Frame, bilinear: bool, retina: Planes) -> None:
    """Fill a retina of one plane or three with a view of a frame: grey or RGB, from 0 to 1.

    Bilinear sampling also averages where it shrinks. What lies outside the frame or the picture is
    taken from their borders, so any frame and view are safe.
    """
    rows, columns, planes = retina.shape
    width, height = math.hypot(frame[1, 0], frame[1, 1]), math.hypot(frame[2, 0], frame[2, 1])
    taps_x = _taps(width / columns) if bilinear else 1
    taps_y = _taps(height / rows) if bilinear else 1
    step_x, step_y = 1 / (columns * taps_x), 1 / (rows * taps_y)
    # To the middles of the frame's outermost pixels.
    reach_u, reach_v = 0.5 - 0.5 / max(width, 1.0), 0.5 - 0.5 / max(height, 1.0)
    gain = np.float32(1 / (255 * taps_x * taps_y))
    for row in range(rows):
        for column in range(columns):
            red = green = blue = np.float32(0)
            for tap_y in range(row * taps_y, (row + 1) * taps_y):
                for tap_x in range(column * taps_x, (column + 1) * taps_x):
                    u, v = _within(view, (tap_x + 0.5) * step_x - 0.5, (tap_y + 0.5) * step_y - 0.5)
                    u, v = min(max(u, -reach_u), reach_u), min(max(v, -reach_v), reach_v)
                    x, y = _within(frame, u, v)
                    if not bilinear:
                        x, y = np.floor(x + 0.5), np.floor(y + 0.5)
                    red += _between(picture, x, y, 0)
                    if picture.shape[2] == 3:
                        green += _between(picture, x, y, 1)
                        blue += _between(picture, x, y, 2)
            if picture.shape[2] != 3:
                green = blue = red
            if planes == 3:
                retina[row, column, 0] = gain * red
                retina[row, column, 1] = gain * green
                retina[row, column, 2] = gain * blue
            else:
                retina[row, column, 0] = gain * grey_of(red, green, blue)


@inner_kernel
def grey_of(red: np.float32, green: np.float32, blue: np.float32) -> np.float32:
    """Return the brightness of a colour."""
    return green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green)


@inner_kernel
def _taps(pixels_per_cell: float) -> int:
    taps = 1
    while taps < _MOST_TAPS and pixels_per_cell > 1.6 * taps:
        taps += 1
    return taps


@inner_kernel
def _within(frame: Frame, u: float, v: float) -> tuple[float, float]:
    return (
        frame[0, 0] + u * frame[1, 0] + v * frame[2, 0],
        frame[0, 1] + u * frame[1, 1] + v * frame[2, 1],
    )


@inner_kernel
def _between(picture: Image, x: float, y: float, plane: int) -> np.float32:
    last_row, last_column = picture.shape[0] - 1, picture.shape[1] - 1
    # Written so that NaN becomes 0.
    x = min(x, last_column) if x > 0 else 0.0
    y = min(y, last_row) if y > 0 else 0.0
    left, top = int(x), int(y)
    right, bottom = min(left + 1, last_column), min(top + 1, last_row)
    to_right, to_bottom = np.float32(x - left), np.float32(y - top)
    upper = np.float32(picture[top, left, plane])
    upper += to_right * (np.float32(picture[top, right, plane]) - upper)
    lower = np.float32(picture[bottom, left, plane])
    lower += to_right * (np.float32(picture[bottom, right, plane]) - lower)
    return np.float32(upper + to_bottom * (lower - upper))

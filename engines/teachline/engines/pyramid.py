"""Grey images at falling resolutions."""

import math
from typing import Literal, cast

import cv2
import numpy as np

from teachline.engines.samples import Image

Channel = Literal["grey", "red", "green", "blue"]
# Level n is 2**n times smaller, and its pixel (x, y) lies at (x, y) * 2**n in level 0.
Pyramid = tuple[Image, ...]

MAX_LEVELS = 12
_CHANNEL_INDEX = {"red": 0, "green": 1, "blue": 2}


def single_channel(image: Image, channel: Channel = "grey") -> Image:
    """Return one channel of a colour image, or a grey image as it is."""
    if image.ndim == 2:
        return image
    if channel == "grey":
        return cast(Image, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    return cast(Image, cv2.extractChannel(image, _CHANNEL_INDEX[channel]))


def build_pyramid(grey: Image, top_level: int) -> Pyramid:
    """Halve an image `top_level` times.

    The top level is repeated up to MAX_LEVELS, and every level is contiguous and read-only,
    because numba compiles once for each length of tuple and each kind of array.
    """
    levels = [_frozen(grey)]
    for _ in range(top_level):
        levels.append(_frozen(cast(Image, cv2.pyrDown(levels[-1]))))
    return (*levels, *[levels[-1]] * (MAX_LEVELS - len(levels)))


def half_level(pyramid: Pyramid, half_steps: int) -> Image:
    """Return the image shrunk by sqrt(2) ** half_steps."""
    level = pyramid[half_steps // 2]
    if half_steps % 2 == 0:
        return level
    factor = math.sqrt(0.5)
    return _frozen(cast(Image, cv2.resize(level, None, fx=factor, fy=factor)))


def half_level_grid(half_steps: int) -> tuple[float, float]:
    """Return (shrink, origin): pixel x of `half_level` lies at origin + shrink * x in level 0."""
    shrink = 2 ** (half_steps / 2)
    return shrink, (shrink - 2 ** (half_steps // 2)) / 2


def _frozen(image: Image) -> Image:
    view = np.ascontiguousarray(image).view()
    view.flags.writeable = False
    return view

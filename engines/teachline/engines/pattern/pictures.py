"""A pattern and its place in a frame as the small pictures that `text.damage` compares."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.alignment import greys_at
from teachline.engines.cutouts import Cutout
from teachline.engines.geometry import Window
from teachline.engines.placement import Placement
from teachline.engines.pyramid import Pyramid, build_pyramid
from teachline.engines.text.damage import PICTURE_COLUMNS, PICTURE_ROWS

Picture = NDArray[np.float32]
# Marks the pixels of a picture that lie outside the window or under its mask.
UNKNOWN = -1.0
_BORDER = 3
_ROWS, _COLUMNS = np.indices((PICTURE_ROWS, PICTURE_COLUMNS)).reshape(2, -1)
_GRID = np.column_stack([_COLUMNS - _COLUMNS.mean(), _ROWS - _ROWS.mean()]).astype(np.float32)


def picture_step(window: Window) -> float:
    """Return the window's pixels per pixel of its picture."""
    inner_rows, inner_columns = PICTURE_ROWS - 2 * _BORDER, PICTURE_COLUMNS - 2 * _BORDER
    return max(1.0, window.height / inner_rows, window.width / inner_columns)


def taught_picture(cutout: Cutout) -> Picture:
    """Return a window's grey values, stretched to run from 0 to 1."""
    window = Window.centered(*cutout.grey.shape[::-1])
    step = picture_step(window)
    margin = 4 * 2 ** _level(step)
    pyramid = build_pyramid(cutout.filled(margin), _level(step))
    at = Placement(window.centre.x + margin, window.centre.y + margin, 0.0, 1.0, 1.0)
    greys = seen_greys(pyramid, _level(step), window, at)
    known = cutout.knows(*(_GRID * step + window.centre).T)
    if not known.any():
        return np.full(len(greys), UNKNOWN, np.float32)
    stretched = cv2.normalize(greys[known], greys[known], 0, 1, cv2.NORM_MINMAX)
    picture = np.full(len(greys), UNKNOWN, np.float32)
    picture[known] = np.clip(stretched.ravel(), 0, 1)
    return picture


def seen_greys(pyramid: Pyramid, top_level: int, window: Window, at: Placement) -> Picture:
    """Return a frame's grey values under the pixels of a window's picture."""
    step = picture_step(window)
    level = min(top_level, _level(step * at.scale))
    return greys_at(pyramid[level], 0.5**level, _GRID, at._replace(scale=at.scale * step))


def _level(step: float) -> int:
    return min(7, max(0, math.floor(math.log2(step))))

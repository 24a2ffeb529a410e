"""The multi-resolution filter: a code of steps, each of which halves a retina's resolution.

`p` smooths. `a` gives four planes for each one: the smoothed plane, and the strength of its slope
in three directions, 60 degrees apart. `s` is a faster `a`, which looks at each block of 2 x 2
pixels alone. `+` adds the planes as they are at that point to the features.
"""

import math

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.retina import Planes

LETTERS = "psa+"
DIRECTIONS = 8
_P, _S, _A, _PLUS = range(4)
_HALF, _QUARTER = np.float32(0.5), np.float32(0.25)
_SIN_60, _ROOT_2 = np.float32(math.sqrt(0.75)), np.float32(math.sqrt(2))


def check_code(code: str) -> None:
    """Raise ValueError, as an option's validator does, unless this is a code."""
    for letter in code:
        if letter not in LETTERS:
            raise ValueError(f'The letter "{letter}" is unknown; a code has only p, s, a and +')
    if code and not all(code.split("+")):
        raise ValueError("Each + must stand between two letters, as in aa+s")


def steps_of(code: str) -> NDArray[np.uint8]:
    """Return a code as the kernel takes it."""
    return np.array([LETTERS.index(letter) for letter in code], np.uint8)


def reduction(code: str) -> int:
    """Return by how much a code shrinks each side. A retina's sides are multiples of it."""
    return 1 << len(code.replace("+", ""))


def parts(code: str, rows: int, columns: int, planes: int) -> list[tuple[int, int, int]]:
    """Return the shapes of the results that make up a retina's features, in their order."""
    shapes = []
    for letter in code + "+":
        if letter == "+":
            shapes.append((rows, columns, planes))
        else:
            rows, columns, planes = rows // 2, columns // 2, planes * (1 if letter == "p" else 4)
    return shapes


def feature_count(code: str, rows: int, columns: int, planes: int) -> int:
    """Return how many features a code makes of a retina."""
    return sum(map(math.prod, parts(code, rows, columns, planes)))


@kernel
def run_filter(planes: Planes, steps: NDArray[np.uint8], features: NDArray[np.float32]) -> None:
    """Write the `feature_count` features of a retina. None is negative if no input is."""
    filled = 0
    for step in steps:
        if step == _PLUS:
            filled = _append(planes, features, filled)
        elif step == _P:
            planes = _smooth(planes)
        elif step == _S:
            planes = _split_blocks(planes)
        else:
            planes = _split(planes)
    _append(planes, features, filled)


@kernel
def edge_planes(retina: Planes, signed: bool) -> Planes:
    """Return the first plane's slope, shared between the nearest two of DIRECTIONS planes.

    Unsigned, the directions span half a turn, so dark on light is the same as light on dark.
    """
    rows, columns, _ = retina.shape
    planes = np.zeros((rows, columns, DIRECTIONS), np.float32)
    for y in range(rows):
        up, down = max(y - 1, 0), min(y + 1, rows - 1)
        for x in range(columns):
            left, right = max(x - 1, 0), min(x + 1, columns - 1)
            falling = retina[down, right, 0] - retina[up, left, 0]
            rising = retina[up, right, 0] - retina[down, left, 0]
            dx = _HALF * (retina[y, right, 0] - retina[y, left, 0]) + _QUARTER * (falling + rising)
            dy = _HALF * (retina[down, x, 0] - retina[up, x, 0]) + _QUARTER * (falling - rising)
            if not signed:
                # Doubling the angle makes opposite directions one.
                length = np.sqrt(dx * dx + dy * dy) + np.float32(1e-12)
                dx, dy = (dx * dx - dy * dy) / length, (dx + dx) * dy / length
            axis = (0 if dx > 0 else 4) if abs(dx) > abs(dy) else (2 if dy > 0 else 6)
            diagonal = (1 if dx > 0 else 3) if dy > 0 else (7 if dx > 0 else 5)
            planes[y, x, axis] = abs(abs(dx) - abs(dy))
            planes[y, x, diagonal] = _ROOT_2 * min(abs(dx), abs(dy))
    return planes


@kernel
def _append(planes: Planes, features: NDArray[np.float32], filled: int) -> int:
    flat = planes.ravel()
    for index in range(len(flat)):
        features[filled + index] = flat[index]
    return filled + len(flat)


@kernel
def _smooth(planes: Planes) -> Planes:
    """Halve with the weights 1, 3, 3, 1 each way."""
    rows, columns, depth = planes.shape
    halved = np.empty((rows // 2, columns // 2, depth), np.float32)
    lines = planes.reshape(rows, columns * depth)
    line = np.empty(columns * depth, np.float32)
    for y in range(rows // 2):
        above, below = max(2 * y - 1, 0), min(2 * y + 2, rows - 1)
        for at in range(len(line)):
            inner = lines[2 * y, at] + lines[2 * y + 1, at]
            line[at] = lines[above, at] + np.float32(3) * inner + lines[below, at]
        pixels = line.reshape(columns, depth)
        for x in range(columns // 2):
            before, after = max(2 * x - 1, 0), min(2 * x + 2, columns - 1)
            for plane in range(depth):
                inner = pixels[2 * x, plane] + pixels[2 * x + 1, plane]
                total = pixels[before, plane] + np.float32(3) * inner + pixels[after, plane]
                halved[y, x, plane] = total * np.float32(1 / 64)
    return halved


@kernel
def _split_blocks(planes: Planes) -> Planes:
    rows, columns, depth = planes.shape
    halved = np.empty((rows // 2, columns // 2, 4, depth), np.float32)
    for y in range(rows // 2):
        for x in range(columns // 2):
            _split_block(planes, 2 * y, 2 * y + 1, 2 * x, 2 * x + 1, halved[y, x])
    return halved.reshape(rows // 2, columns // 2, 4 * depth)


@kernel
def _split(planes: Planes) -> Planes:
    """Split the block around every corner of a pixel, then halve with the weights 1, 2, 1."""
    rows, columns, depth = planes.shape
    corners = np.empty((rows + 1, columns + 1, 4, depth), np.float32)
    for y in range(rows + 1):
        top, bottom = max(y - 1, 0), min(y, rows - 1)
        for x in range(columns + 1):
            _split_block(planes, top, bottom, max(x - 1, 0), min(x, columns - 1), corners[y, x])
    halved = np.empty((rows // 2, columns // 2, 4 * depth), np.float32)
    lines = corners.reshape(rows + 1, (columns + 1) * 4 * depth)
    line = np.empty(lines.shape[1], np.float32)
    for y in range(rows // 2):
        for at in range(len(line)):
            line[at] = _HALF * (lines[2 * y, at] + lines[2 * y + 2, at]) + lines[2 * y + 1, at]
        pixels = line.reshape(columns + 1, 4 * depth)
        for x in range(columns // 2):
            for plane in range(4 * depth):
                outer = pixels[2 * x, plane] + pixels[2 * x + 2, plane]
                halved[y, x, plane] = _QUARTER * (_HALF * outer + pixels[2 * x + 1, plane])
    return halved


@inner_kernel
def _split_block(
    planes: Planes, top: int, bottom: int, left: int, right: int, parts: NDArray[np.float32]
) -> None:
    for plane in range(planes.shape[2]):
        top_left, top_right = planes[top, left, plane], planes[top, right, plane]
        bottom_left, bottom_right = planes[bottom, left, plane], planes[bottom, right, plane]
        dx = top_right + bottom_right - top_left - bottom_left
        dy = bottom_left + bottom_right - top_left - top_right
        parts[0, plane] = _QUARTER * (top_left + top_right + bottom_left + bottom_right)
        parts[1, plane] = abs(dx)
        parts[2, plane] = abs(_HALF * dx + _SIN_60 * dy)
        parts[3, plane] = abs(_HALF * dx - _SIN_60 * dy)

"""From a frame in a picture to its features: retina, edges, filter, square root."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from teachline.engines import multiresolution
from teachline.engines.geometry import Window
from teachline.engines.kernels import kernel
from teachline.engines.multiresolution import DIRECTIONS, edge_planes, run_filter
from teachline.engines.retina import WHOLE, Frame, Planes, grey_of, project
from teachline.engines.ridge.options import Edges, RidgeOptions
from teachline.engines.samples import Image

Vectors = NDArray[np.float32]

_MOST_FEATURES = 2**16
_LARGEST_RETINA = 1024
_EDGES: tuple[Edges, ...] = ("none", "signed", "unsigned")
_NONE, _SIGNED = range(2)
# With this weight a strong colour counts about as much as a window's edges.
_TINT_WEIGHT = 0.15
# An aligned view is this many standard deviations of its edges wide.
_ALIGNED_SPREADS = 4.2
# The standard deviation of the focus, as a share of the window.
_FOCUS = 0.28


@dataclass(frozen=True)
class Extractor:
    """Makes features as options say, in which all that concerns them is chosen."""

    options: RidgeOptions
    window: Window
    # The window's pixels as a picture: bright where they are ignored. Without rows if none is.
    ignored: Image

    @property
    def code(self) -> str:
        """The filter's code."""
        return self.options.code or ""

    @cached_property
    def retina_shape(self) -> tuple[int, int, int]:
        """Rows, columns and planes."""
        step, planes = multiresolution.reduction(self.code), 1 + 2 * self._has_color
        if self.options.resolution:
            return step * self.options.resolution, step * self.options.resolution, planes
        return self.window.height // step * step, self.window.width // step * step, planes

    @cached_property
    def count(self) -> int:
        """How many features there are."""
        rows, columns, planes = self.retina_shape
        if self.options.edges != "none":
            planes = DIRECTIONS + 3 * self._has_color
        return multiresolution.feature_count(self.code, rows, columns, planes)

    def fault(self) -> str | None:
        """Return why these options cannot work, if they cannot."""
        step, side = multiresolution.reduction(self.code), max(self.retina_shape[:2])
        if step > min(self.window.width, self.window.height):
            longest = min(self.window.width, self.window.height).bit_length() - 1
            return (
                f'The code "{self.code}" is too long for the window of {self.window.width} x '
                f"{self.window.height} pixels: each step halves it, so at most {longest} fit."
            )
        if side > _LARGEST_RETINA or self.count > _MOST_FEATURES:
            return (
                f'The code "{self.code}" at resolution {self.options.resolution} makes '
                f"{self.count} features of a retina {side} pixels wide, and the limits are "
                f"{_MOST_FEATURES} and {_LARGEST_RETINA}. Lower the resolution."
            )
        return None

    def extract(self, picture: Image, frames: Frame, views: Frame) -> Vectors:
        """Return the features of each frame and its view. `picture` is from `as_planes`."""
        options, features = self.options, np.empty((len(frames), self.count), np.float32)
        _extract(
            picture,
            frames,
            views,
            self.ignored,
            self.retina_shape,
            options.interpolation == "bilinear",
            bool(options.align),
            _EDGES.index(options.edges or "none"),
            self._steps,
            self._weights,
            bool(options.normalize),
            features,
        )
        return features

    @property
    def _has_color(self) -> bool:
        return self.options.channel == "color"

    @cached_property
    def _steps(self) -> NDArray[np.uint8]:
        return multiresolution.steps_of(self.code)

    @cached_property
    def _weights(self) -> Vectors:
        """The weight of each feature."""
        if not self.options.focus:
            return np.ones(self.count, np.float32)
        rows, columns, _ = self.retina_shape
        planes = self.count // multiresolution.feature_count(self.code, rows, columns, 1)
        parts = [
            np.repeat(np.outer(_bell(height), _bell(width)), depth)
            for height, width, depth in multiresolution.parts(self.code, rows, columns, planes)
        ]
        return np.concatenate(parts, dtype=np.float32)


def _bell(cells: int) -> NDArray[np.float64]:
    return np.exp(-0.5 * (((np.arange(cells) + 0.5) / cells - 0.5) / _FOCUS) ** 2)


@kernel
def _extract(
    picture: Image,
    frames: Frame,
    views: Frame,
    ignored: Image,
    retina_shape: tuple[int, int, int],
    bilinear: bool,
    align: bool,
    edges: int,
    steps: NDArray[np.uint8],
    weights: Vectors,
    normalize: bool,
    features: Vectors,
) -> None:
    retina = np.empty(retina_shape, np.float32)
    grey = np.empty((retina_shape[0], retina_shape[1], 1), np.float32)
    for index in range(len(frames)):
        view = views[index]
        if align:
            _look(picture, frames[index], WHOLE.copy(), ignored, bilinear, grey)
            view = _aligned(grey, view)
        _look(picture, frames[index], view, ignored, bilinear, retina)
        planes = retina if edges == _NONE else _edges_and_tints(retina, edges == _SIGNED)
        run_filter(planes, steps, features[index])
        _compress(features[index], weights, normalize)


@kernel
def _look(
    picture: Image, frame: Frame, view: Frame, ignored: Image, bilinear: bool, retina: Planes
) -> None:
    """Fill the retina, with the mean of the rest in place of what is ignored."""
    project(picture, frame, view, bilinear, retina)
    if len(ignored) == 0:
        return
    height, width, _ = ignored.shape
    rows, columns, planes = retina.shape
    hidden = np.empty((rows, columns, 1), np.float32)
    whole = np.array([((width - 1) / 2, (height - 1) / 2), (1.0 * width, 0.0), (0.0, 1.0 * height)])
    project(ignored, whole, view, bilinear, hidden)
    for plane in range(planes):
        total, count = 0.0, 1e-9
        for y, x in np.ndindex(rows, columns):
            if hidden[y, x, 0] == 0:
                total, count = total + retina[y, x, plane], count + 1
        for y, x in np.ndindex(rows, columns):
            if hidden[y, x, 0] > 0:
                retina[y, x, plane] = total / count


@kernel
def _aligned(grey: Planes, view: Frame) -> Frame:
    """Return a view relative to the upright box that the edges' moments describe."""
    rows, columns, _ = grey.shape
    total, u, v, uu, vv, uv = 1e-12, 0.0, 0.0, 0.0, 0.0, 0.0
    for y in range(rows):
        for x in range(columns):
            dx = grey[y, min(x + 1, columns - 1), 0] - grey[y, max(x - 1, 0), 0]
            dy = grey[min(y + 1, rows - 1), x, 0] - grey[max(y - 1, 0), x, 0]
            energy = dx * dx + dy * dy
            across, down = (x + 0.5) / columns - 0.5, (y + 0.5) / rows - 0.5
            total, u, v = total + energy, u + energy * across, v + energy * down
            uu, vv = uu + energy * across * across, vv + energy * down * down
            uv += energy * across * down
    u, v = u / total, v / total
    # The small constant keeps the box of a single line, or of nothing, from collapsing.
    uu, vv, uv = uu / total - u * u + 1e-4, vv / total - v * v + 1e-4, uv / total - u * v
    slant, height = uv / vv, _ALIGNED_SPREADS * math.sqrt(vv)
    # A narrow sample is widened only part of the way, so that it stays narrow.
    width = (_ALIGNED_SPREADS * math.sqrt(uu - slant * uv)) ** 0.6 * height**0.4
    aligned = np.empty((3, 2))
    for row in range(3):
        aligned[row, 0] = view[row, 0] * width + view[row, 1] * height * slant
        aligned[row, 1] = view[row, 1] * height
    aligned[0, 0] += u
    aligned[0, 1] += v
    return aligned


@kernel
def _edges_and_tints(retina: Planes, signed: bool) -> Planes:
    """Return the edges, and of a colour retina also how far red, green and blue exceed grey."""
    rows, columns, depth = retina.shape
    if depth == 1:
        return edge_planes(retina, signed)
    grey = np.empty((rows, columns, 1), np.float32)
    for y, x in np.ndindex(rows, columns):
        grey[y, x, 0] = grey_of(retina[y, x, 0], retina[y, x, 1], retina[y, x, 2])
    edges = edge_planes(grey, signed)
    planes = np.empty((rows, columns, DIRECTIONS + 3), np.float32)
    for y, x in np.ndindex(rows, columns):
        for direction in range(DIRECTIONS):
            planes[y, x, direction] = edges[y, x, direction]
        for color in range(3):
            excess = max(retina[y, x, color] - grey[y, x, 0], 0)
            planes[y, x, DIRECTIONS + color] = _TINT_WEIGHT * excess
    return planes


@kernel
def _compress(features: Vectors, weights: Vectors, normalize: bool) -> None:
    # Rounding leaves a flat picture faint edges, which must not be scaled up to real ones.
    energy = np.float32(1e-6 * len(features))
    for index in range(len(features)):
        features[index] = weights[index] * np.sqrt(abs(features[index]))
        energy += features[index] * features[index]
    if normalize:
        gain = np.float32(1) / np.sqrt(energy)
        for index in range(len(features)):
            features[index] *= gain

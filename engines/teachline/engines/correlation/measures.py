"""The five ways to compare a template g with the frame f under it, and their scores."""

import math
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from teachline.engines.correlation.options import MeasureName
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.samples import Image

MEASURES = get_args(MeasureName)
CORRELATION, CROSS_CORRELATION, SQUARED, ABSOLUTE, MAXIMUM = range(len(MEASURES))
# Sums of 32 bits hold this many squares of a grey value.
_LONGEST_RUN = 32_000


class Taught(NamedTuple):
    """The sums of g that the measures need."""

    size: float
    total: float
    squares: float
    # How far g is from the flat picture that is most like it: by squares, in sum and at most.
    from_flat: tuple[float, float, float]


class Seen(NamedTuple):
    """The sums of f, f * f and f * g, and the sum and the largest of |f - g|."""

    total: float
    squares: float
    products: float
    differences: float
    largest: float


def taught_sums(greys: NDArray[np.generic]) -> Taught:
    """Return the sums of a template's values."""
    values = np.asarray(greys, np.float64)
    from_flat = (
        np.sum((values - values.mean()) ** 2),
        np.abs(values - np.median(values)).sum(),
        np.ptp(values) / 2,
    )
    squared, absolute, maximum = (max(1e-6, float(distance)) for distance in from_flat)
    total, squares = float(values.sum()), float(values @ values)
    return Taught(float(len(values)), total, squares, (squared, absolute, maximum))


@inner_kernel
def value_of(measure: int, seen: Seen, taught: Taught) -> float:
    """Return a measure as it is defined. Where it is undefined, on a flat frame, it is 0."""
    if measure == CORRELATION:
        variance = seen.squares - seen.total**2 / taught.size
        covariance = seen.products - seen.total * taught.total / taught.size
        spreads = math.sqrt(max(variance, 1e-9) * taught.from_flat[0])
        return covariance / spreads if variance > 1e-3 * taught.size else 0.0
    if measure == CROSS_CORRELATION:
        return seen.products / math.sqrt(max(seen.squares, 1e-9))
    if measure == SQUARED:
        return max(0.0, seen.squares - 2 * seen.products + taught.squares)
    return seen.differences if measure == ABSOLUTE else seen.largest


@inner_kernel
def score_of(measure: int, value: float, taught: Taught) -> float:
    """Return 1 for a perfect match. A difference as large as a flat frame's gives 0."""
    if measure == CORRELATION:
        return value
    if measure == CROSS_CORRELATION:
        return value / math.sqrt(max(taught.squares, 1e-9))
    if measure == SQUARED:
        return 1 - math.sqrt(value / taught.from_flat[0])
    return 1 - value / (taught.from_flat[1] if measure == ABSOLUTE else taught.from_flat[2])


def flat_score(measure: int, taught: Taught) -> float:
    """Return the most that a flat frame scores."""
    if measure == CROSS_CORRELATION:
        return taught.total / math.sqrt(max(taught.size * taught.squares, 1e-9))
    return 0.0


@kernel
def sums_of_points(seen: NDArray[np.float32], points: NDArray[np.float32]) -> Seen:
    """Return the sums of grey values against those of points (x, y, grey)."""
    total, squares, products, differences, largest = 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(len(seen)):
        value, own = np.float64(seen[index]), np.float64(points[index, 2])
        total, squares, products = total + value, squares + value * value, products + value * own
        differences, largest = differences + abs(value - own), max(largest, abs(value - own))
    return Seen(total, squares, products, differences, largest)


@kernel
def sums_of_pixels(seen: Image, own: Image, known: Image, measure: int) -> Seen:
    """Return the sums over flat runs of pixels, as long as the template's `own`.

    `known` is 255 where the template counts; elsewhere both it and the template are 0.
    """
    total, squares, products, differences, largest = 0, 0, 0, 0, 0
    for start in range(0, len(own), _LONGEST_RUN):
        run = own[start : start + _LONGEST_RUN]
        if measure < ABSOLUTE:
            one, two, three = _moments(seen[start:], run, known[start:])
            total, squares, products = total + one, squares + two, products + three
        else:
            one, two = _differences(seen[start:], run, known[start:])
            differences, largest = differences + one, max(largest, two)
    return Seen(float(total), float(squares), float(products), float(differences), float(largest))


@inner_kernel
def _moments(seen: Image, own: Image, counts: Image) -> tuple[int, int, int]:
    total, squares, products = np.int32(0), np.int32(0), np.int32(0)
    for at in range(len(own)):
        value = np.int32(seen[at] & counts[at])
        total, squares = np.int32(total + value), np.int32(squares + value * value)
        products = np.int32(products + value * np.int32(own[at]))
    return int(total), int(squares), int(products)


@inner_kernel
def _differences(seen: Image, own: Image, counts: Image) -> tuple[int, int]:
    total, largest = np.int32(0), np.int32(0)
    for at in range(len(own)):
        difference = np.int32(abs(np.int32(seen[at] & counts[at]) - np.int32(own[at])))
        total, largest = np.int32(total + difference), max(largest, difference)
    return int(total), int(largest)

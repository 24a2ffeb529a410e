"""Quantiles for kernels. NumPy's own take numba seconds to compile, and are slow on few values."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import kernel
from teachline.engines.samples import Image


@kernel
def quantile(values: NDArray[np.float64], share: float) -> float:
    """Return the value below which a share of one or more values lie, interpolated."""
    ordered = values.copy()
    gap = len(ordered) // 2
    while gap > 0:  # Shell sort
        for index in range(gap, len(ordered)):
            value, place = ordered[index], index
            while place >= gap and ordered[place - gap] > value:
                ordered[place] = ordered[place - gap]
                place -= gap
            ordered[place] = value
        gap = gap * 5 // 11 if gap != 2 else 1
    rank = share * (len(ordered) - 1)
    below = int(rank)
    above = min(below + 1, len(ordered) - 1)
    return float(ordered[below] + (rank - below) * (ordered[above] - ordered[below]))


@kernel
def byte_quantile(image: Image, share: float, stride: int) -> float:
    """Return a quantile of every `stride`-th pixel of every `stride`-th row."""
    counts, total = np.zeros(256, np.int64), 0
    for row in range(0, image.shape[0], stride):
        for column in range(0, image.shape[1], stride):
            counts[image[row, column]] += 1
            total += 1
    value, below = 0, counts[0]
    while below < share * total:
        value += 1
        below += counts[value]
    return float(value)

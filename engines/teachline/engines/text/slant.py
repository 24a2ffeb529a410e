"""Measures how print leans, and sets it upright."""

import math

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.subpixel import peak_offset
from teachline.engines.text.bands import Table
from teachline.engines.text.rows import HEIGHT, MARGIN, MIDDLE, ROWS, Ink

_SLANT_STEP, _SLANT_STEPS = 0.07, 6


@kernel
def slant_sharpness(ink: Ink) -> Table:
    """Return for each tried slant how sharply the ink then stands in columns."""
    reach = math.ceil(_SLANT_STEP * _SLANT_STEPS * ROWS / 2) + 1
    columns = ink.shape[1]
    sharpness = np.empty(2 * _SLANT_STEPS + 1)
    for index in range(len(sharpness)):
        slant = (index - _SLANT_STEPS) * _SLANT_STEP
        sums = np.zeros(columns + 2 * reach, np.float32)
        for row in range(MARGIN, MARGIN + HEIGHT):
            _add_shifted(ink[row], reach + slant * (row - MIDDLE), sums)
        sharpness[index] = np.sum(sums * sums)
    return sharpness


@kernel
def best_slant(sharpness: Table) -> float:
    """Return the slant at which the sharpness peaks."""
    best = int(np.argmax(sharpness[1:-1])) + 1
    if sharpness[best] == 0:
        return 0.0
    offset = peak_offset(sharpness[best - 1], sharpness[best], sharpness[best + 1])
    return (best + offset - _SLANT_STEPS) * _SLANT_STEP


@kernel
def upright(ink: Ink, slant: float) -> Ink:
    """Shear print that leans right by `slant` about the middle row."""
    reach = math.ceil(abs(slant) * ROWS / 2) + 1
    sheared = np.zeros((ROWS, ink.shape[1] + 2 * reach), np.float32)
    for row in range(ROWS):
        _add_shifted(ink[row], reach + slant * (row - MIDDLE), sheared[row])
    return sheared[:, reach:-reach].copy()


@inner_kernel
def _add_shifted(values: NDArray[np.float32], shift: float, sums: NDArray[np.float32]) -> None:
    whole = int(shift)
    right_share = np.float32(shift - whole)
    for offset, share in ((whole, np.float32(1) - right_share), (whole + 1, right_share)):
        target = sums[offset : offset + len(values)]
        for index in range(len(values)):
            target[index] += share * values[index]

"""Compares characters' ink with the taught ink, to find strokes that are missing or extra.

Blur and the weight of strokes are fitted to the line as a whole, so one character cannot pass its
own damage off as either. Alone, each may only shift, stretch and fade a little.
"""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.ranks import quantile
from teachline.engines.text.glyphs import Patch, smooth

PICTURE_ROWS, PICTURE_COLUMNS = 36, 56
PICTURE_SIZE = PICTURE_ROWS * PICTURE_COLUMNS
# Rounds of smoothing from a taught picture to its soft copy.
SOFTENING = 2
_OWN_GAIN, _OWN_SHIFT_PX, _OWN_STRETCH = 0.15, 1.2, 0.05
# Differences that the whole line shows are its print's own, up to this share of a stroke's ink.
_MOST_USUAL = 0.22
# How far each pixel of a flat picture lies to the right of its middle.
_ACROSS = np.tile(np.arange(PICTURE_COLUMNS) - (PICTURE_COLUMNS - 1) / 2, PICTURE_ROWS).astype("f4")


@kernel
def blurred(pictures: Patch, rounds: int) -> Patch:
    """Return flat pictures, one a row, each smoothed some rounds."""
    result, spare = pictures.copy(), np.zeros(PICTURE_SIZE, np.float32)
    for index in range(len(result)):
        for _ in range(rounds):
            smooth(result[index], PICTURE_COLUMNS, spare)
    return result


@kernel
def line_blend(
    seen: Patch, pictures: Patch, soft_pictures: Patch, taught_rows: NDArray[np.int64]
) -> tuple[float, float]:
    """Return the weights of the taught pictures and their soft copies that best give those seen."""
    sharps, softs, both, by_sharp, by_soft = 1e-3, 1e-3, 0.0, 0.0, 0.0
    for index, row in enumerate(taught_rows):
        taught, soft = pictures[row], soft_pictures[row]
        sharps, softs = sharps + _dot(taught, taught), softs + _dot(soft, soft)
        both += _dot(taught, soft)
        by_sharp, by_soft = by_sharp + _dot(taught, seen[index]), by_soft + _dot(soft, seen[index])
    determinant = sharps * softs - both * both + 1e-9
    return (
        (by_sharp * softs - by_soft * both) / determinant,
        (by_soft * sharps - by_sharp * both) / determinant,
    )


@kernel
def worst_difference(seen: Patch, taught: Patch, soft: Patch, blend: tuple[float, float]) -> float:
    """Return the largest local difference of two flat pictures, as a share of a stroke's ink."""
    model, rest = np.empty(PICTURE_SIZE, np.float32), np.empty(PICTURE_SIZE, np.float32)
    slope = np.zeros(PICTURE_SIZE, np.float32)
    sharp_weight, soft_weight = np.float32(blend[0]), np.float32(blend[1])
    for at in range(PICTURE_SIZE):
        model[at] = max(np.float32(0), sharp_weight * taught[at] + soft_weight * soft[at])
        rest[at] = seen[at] - model[at]
    _take_out(rest, model, _OWN_GAIN)
    _write_slope(model, PICTURE_COLUMNS, slope)
    _take_out(rest, slope, _OWN_SHIFT_PX)
    _write_slope(model, 1, slope)
    _take_out(rest, slope, _OWN_SHIFT_PX)
    for at in range(PICTURE_SIZE):
        slope[at] *= _ACROSS[at]
    _take_out(rest, slope, _OWN_STRETCH)
    smooth(rest, PICTURE_COLUMNS, slope)
    # Floats that are not negative order as their bits do, and a maximum of integers vectorises.
    bits, worst = rest.view(np.int32), np.int32(0)
    for at in range(PICTURE_SIZE):
        worst = max(worst, np.int32(bits[at] & 0x7FFFFFFF))
    return float(np.int32(worst).view(np.float32))


@kernel
def line_damages(seen: Patch, taught: Patch) -> NDArray[np.float64]:
    """Return the damage of each of a line's pictures against its own taught one. Both are sharp."""
    seen, taught = blurred(seen, 1), blurred(taught, 1)
    soft = blurred(taught, SOFTENING)
    blend = line_blend(seen, taught, soft, np.arange(len(seen)))
    differences = np.empty(len(seen))
    for index in range(len(seen)):
        differences[index] = worst_difference(seen[index], taught[index], soft[index], blend)
    usual = usual_difference(differences)
    for index in range(len(seen)):
        differences[index] = damage_from(differences[index], usual)
    return differences


@kernel
def usual_difference(differences: NDArray[np.float64]) -> float:
    """Return what the better half of a line's characters differ by."""
    return min(_MOST_USUAL, quantile(differences, 0.5 if len(differences) > 2 else 0.0))


@inner_kernel
def damage_from(difference: float, usual: float) -> float:
    """Return 0 for a character as good as its line, and 1 where half a stroke's ink is wrong."""
    return min(1.0, max(0.0, 2 * (difference - usual)))


@inner_kernel
def _take_out(rest: Patch, change: Patch, most: float) -> None:
    amount = np.float32(min(most, max(-most, _dot(rest, change) / (_dot(change, change) + 1e-6))))
    for at in range(len(rest)):
        rest[at] -= amount * change[at]


@inner_kernel
def _write_slope(values: Patch, apart: int, slope: Patch) -> None:
    before, after, inner = values[: -2 * apart], values[2 * apart :], slope[apart:-apart]
    for at in range(len(inner)):
        inner[at] = np.float32(0.5) * (after[at] - before[at])


@inner_kernel
def _dot(first: Patch, second: Patch) -> float:
    total = np.float32(0)
    for at in range(len(first)):
        total += first[at] * second[at]
    return float(total)

"""The first pass: each variant's gates at every pixel, many pixels at a time."""

import numpy as np
from numpy.typing import NDArray

from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.pattern.pattern import (
    END_STEADY,
    FIRST_POINT,
    GATES,
    SCAN_GREY,
    Bank,
)
from teachline.engines.samples import Image

# A candidate is a variant, the pixel of its level, its polarity and its score there.
VARIANT, COLUMN, ROW, POLARITY, ROUGH_SCORE = range(5)
CANDIDATE_COLUMNS = 5
Table = NDArray[np.float64]
Candidate = tuple[float, float, float, float, float]


@kernel
def scan(
    image: Image,
    bank: Bank,
    variants: NDArray[np.int64],
    area: tuple[int, int, int, int],
    polarity: float,
    contrasts: Table,
    density: float,
    least: float,
) -> Table:
    """Return the candidates of some variants of this image's level, with middles in an area.

    The area is left, top, right and bottom, the last two exclusive. `contrasts` has the least
    contrast of each pattern.
    """
    height, width = image.shape
    pixels, found = image.ravel(), [(0.0, 0.0, 0.0, 0.0, 0.0)][:0]
    offsets = np.empty(bank.offsets.shape[1], np.int64)
    gates, needs = np.empty((GATES, 2), np.int64), np.empty(GATES, np.uint8)
    words = np.empty(max(0, area[3] - area[1]) * width // 8 + 1, np.uint64)
    passing = words.view(np.uint8)
    for variant in variants:
        pattern, extent = bank.variants[variant, 0], bank.extents[variant]
        left, right = max(area[0], -extent[0]), min(area[2], width - extent[2])
        top, bottom = max(area[1], -extent[1]), min(area[3], height - extent[3])
        if left >= right or top >= bottom:
            continue
        greys = bank.points[bank.spans[pattern, FIRST_POINT] : bank.spans[pattern, END_STEADY]]
        for point in range(len(greys)):
            offsets[point] = (
                bank.offsets[variant, point, 1] * width + bank.offsets[variant, point, 0]
            )
        for gate in range(GATES):
            bright = 2 * (gate % (len(greys) // 2))
            swap = int(polarity < 0)
            gates[gate, 0], gates[gate, 1] = offsets[bright + swap], offsets[bright + 1 - swap]
            needs[gate] = min(255.0, max(1.0, bank.gate_shares[variant, gate] * contrasts[pattern]))
        # Where the area is most of a row, its rows are one run.
        is_one_run = density == 1 and 2 * (right - left) > width
        for row in range(top, top + 1 if is_one_run else bottom):
            if not _on_grid(row, density):
                continue
            first = row * width + left
            count = (bottom - top - 1) * width * is_one_run + right - left
            _test_gates(pixels, first, count, gates, needs, passing)
            at = _next_passing(passing, words, 0, count)
            while at < count:
                y, x = divmod(first + at, width)
                if left <= x < right and _on_grid(x, density):
                    score = polarity * _correlation(pixels, first + at, offsets, greys)
                    if score >= least:
                        _add(found, (float(variant), float(x), float(y), polarity, score))
                at = _next_passing(passing, words, at + 1, count)
    candidates = np.empty((len(found), CANDIDATE_COLUMNS))
    for index, candidate in enumerate(found):
        for column, value in enumerate(candidate):
            candidates[index, column] = value
    return candidates


@kernel
def _add(found: list[Candidate], candidate: Candidate) -> None:
    """Of two candidates of one variant side by side, keep the better."""
    last = found[-1] if found else candidate
    same_row = last[VARIANT] == candidate[VARIANT] and last[ROW] == candidate[ROW]
    if not (same_row and last[COLUMN] + 1 == candidate[COLUMN]):
        found.append(candidate)
    elif candidate[ROUGH_SCORE] > last[ROUGH_SCORE]:
        found[-1] = candidate


@inner_kernel
def _on_grid(index: int, density: float) -> bool:
    return int(index * density + 1) != int((index - 1) * density + 1)


@inner_kernel
def _test_gates(
    pixels: Image, first: int, count: int, gates: NDArray[np.int64], needs: Image, passing: Image
) -> None:
    """Set `passing` to 1 where every gate's bright pixel outshines its dark one by enough."""
    for gate in range(0, GATES, 4):
        is_first = np.uint8(gate == 0)
        # Four gates in one loop, written out so that it vectorises.
        a, b, c, d = gates[gate], gates[gate + 1], gates[gate + 2], gates[gate + 3]
        bright_a, dark_a, need_a = pixels[first + a[0] :], pixels[first + a[1] :], needs[gate]
        bright_b, dark_b, need_b = pixels[first + b[0] :], pixels[first + b[1] :], needs[gate + 1]
        bright_c, dark_c, need_c = pixels[first + c[0] :], pixels[first + c[1] :], needs[gate + 2]
        bright_d, dark_d, need_d = pixels[first + d[0] :], pixels[first + d[1] :], needs[gate + 3]
        for at in range(count):
            passing[at] = (passing[at] | is_first) & (
                _holds(bright_a[at], dark_a[at], need_a)
                & _holds(bright_b[at], dark_b[at], need_b)
                & _holds(bright_c[at], dark_c[at], need_c)
                & _holds(bright_d[at], dark_d[at], need_d)
            )


@inner_kernel
def _holds(bright: np.uint8, dark: np.uint8, need: np.uint8) -> np.bool_:
    return np.uint8(max(bright, dark) - dark) >= need


@inner_kernel
def _next_passing(passing: Image, words: NDArray[np.uint64], start: int, count: int) -> int:
    """Few pixels pass, so they are looked for many at a time. `words` is a view of `passing`."""
    at, four = start, np.uint64(4)
    while at < count and not passing[np.uint64(at)]:
        at += 1
        if at & 7 == 0:
            word, last_word = np.uint64(at >> 3), np.uint64(count >> 3)
            while word + four <= last_word and _are_blank(words, word):
                word += four
            while word < last_word and words[word] == 0:
                word += np.uint64(1)
            at = int(np.int64(word)) << 3
    return at


@inner_kernel
def _are_blank(words: NDArray[np.uint64], first: np.uint64) -> bool:
    union = np.uint64(0)
    for offset in range(4):
        union |= words[first + np.uint64(offset)]
    return bool(union == 0)


@inner_kernel
def _correlation(
    pixels: Image, middle: int, offsets: NDArray[np.int64], points: NDArray[np.float32]
) -> float:
    count = np.float32(len(points))
    seen_sum = seen_squares = products = taught_sum = taught_squares = np.float32(0)
    for point in range(len(points)):
        seen, taught = (
            np.float32(pixels[np.uint64(middle + offsets[point])]),
            points[point, SCAN_GREY],
        )
        seen_sum, seen_squares = seen_sum + seen, seen_squares + seen * seen
        taught_sum, taught_squares = taught_sum + taught, taught_squares + taught * taught
        products += seen * taught
    spreads = (seen_squares - seen_sum**2 / count) * (taught_squares - taught_sum**2 / count)
    return np.float64(
        (products - seen_sum * taught_sum / count) / np.sqrt(max(float(spreads), 1.0))
    )

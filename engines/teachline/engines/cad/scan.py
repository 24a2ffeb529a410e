"""Slides every template over a relief, and turns the best places into rough poses."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from teachline.engines.cad.features import CHANNELS, FULL_RESPONSE, Sensing, response_maps
from teachline.engines.cad.relief import Relief
from teachline.engines.cad.templates import BATCH, PROBES, Templates
from teachline.engines.kernels import inner_kernel, kernel
from teachline.engines.space.camera import Camera, Floats, unproject

Bytes = NDArray[np.uint8]
# Places are tried in tiles of cells that stay in the processor's nearest cache.
_TILE_ROWS, _TILE_COLUMNS = 8, 64
# Each group of views proposes its best place in each block of cells.
_BLOCK = 4
# A share of the diameter: what half a step between views does to a depth.
_DEPTH_SLACK = 0.06


class Hypotheses(NamedTuple):
    """Rough poses of a part's centroid frame."""

    poses: NDArray[np.float64]
    # How well the features agree, from 0 to 1.
    scores: Floats
    # How well the depths do.
    depth_scores: Floats


def scan(
    relief: Relief, templates: Templates, sensing: Sensing, diameter: float, threshold: float
) -> Hypotheses:
    """Return the places at which a template scores at least the threshold."""
    responses = response_maps(relief.depth, sensing)
    reach = int(np.abs(templates.features[..., :2].astype(int)).max())
    peaks = _peaks(responses, templates, reach, threshold)
    # A thin part must not slip between the probes of a template that lies a little off.
    nearest = cv2.erode(relief.depth, np.ones((sensing.cell_px | 1,) * 2, np.uint8))
    return _place(
        peaks,
        templates,
        np.asarray(nearest, np.float32),
        relief.camera,
        sensing,
        _DEPTH_SLACK * diameter,
    )


@kernel
def _peaks(responses: Bytes, templates: Templates, reach: int, threshold: float) -> Floats:
    """Return rows of view, row, column and score."""
    rows, columns, _ = responses.shape
    width, height = _TILE_COLUMNS + 2 * reach, _TILE_ROWS + 2 * reach
    tile = np.zeros(CHANNELS * height * width + 256, np.uint8)
    features = templates.features.astype(np.int32)
    offsets = (features[..., 2] * height + features[..., 0] + reach) * width
    offsets += features[..., 1] + reach
    sums = np.empty(_TILE_ROWS * width + 128, np.uint16)
    best = np.empty(len(sums), np.uint32)
    full = FULL_RESPONSE * offsets.shape[1]
    peaks = []
    for top in range(0, rows, _TILE_ROWS):
        for left in range(0, columns, _TILE_COLUMNS):
            first, end = _busy_rows(responses, top, left, reach // 2)
            if first >= end:
                continue
            _copy_tile(responses, first - reach, left - reach, height, width, tile)
            # Whole vectors spare the loops their slow tails.
            length = -(-(end - first) * width // 128) * 128
            for group in range(len(templates.groups) - 1):
                best[:length] = 0
                for view in range(templates.groups[group], templates.groups[group + 1]):
                    _add_up(tile, offsets[view], sums[:length])
                    _keep_best(sums[:length], view, best)
                for block_top in range(0, end - first, _BLOCK):
                    for block_left in range(0, _TILE_COLUMNS, _BLOCK):
                        block_end = min(block_top + _BLOCK, end - first)
                        place = _best_of_block(best, width, block_top, block_end, block_left)
                        score, view = (best[place] >> 16) / full, best[place] & 0xFFFF
                        if score >= max(threshold, 0.1):
                            row, column = first + place // width, left + place % width
                            peaks.append((float(view), float(row), float(column), score))
    table = np.empty((len(peaks), 4), np.float32)
    for index, peak in enumerate(peaks):
        table[index, 0], table[index, 1], table[index, 2], table[index, 3] = peak
    return table


@inner_kernel
def _busy_rows(responses: Bytes, top: int, left: int, reach: int) -> tuple[int, int]:
    """Return the rows of a tile in which a centroid would have features near it."""
    rows, columns, _ = responses.shape
    first, last = rows + reach, -reach - 1
    for row in range(max(top - reach, 0), min(top + _TILE_ROWS + reach, rows)):
        strongest = 0
        for column in range(max(left - reach, 0), min(left + _TILE_COLUMNS + reach, columns)):
            for channel in range(CHANNELS):
                strongest |= responses[row, column, channel]
        if strongest:
            first, last = min(first, row), row
    return max(first - reach, top), min(last + reach + 1, top + _TILE_ROWS, rows)


@inner_kernel
def _copy_tile(responses: Bytes, top: int, left: int, height: int, width: int, tile: Bytes) -> None:
    """Lay a window out channel by channel, so that a feature's responses form one run."""
    rows, columns, _ = responses.shape
    for index in range(len(tile)):
        tile[index] = 0
    for row in range(max(top, 0), min(top + height, rows)):
        for column in range(max(left, 0), min(left + width, columns)):
            place = (row - top) * width + column - left
            for channel in range(CHANNELS):
                tile[channel * height * width + place] = responses[row, column, channel]


@inner_kernel
def _add_up(tile: Bytes, offsets: NDArray[np.int64], sums: NDArray[np.uint16]) -> None:
    for place in range(len(sums)):
        sums[place] = 0
    for first in range(0, len(offsets), BATCH):
        a, b = tile[offsets[first] :], tile[offsets[first + 1] :]
        c, d = tile[offsets[first + 2] :], tile[offsets[first + 3] :]
        e, f = tile[offsets[first + 4] :], tile[offsets[first + 5] :]
        g, h = tile[offsets[first + 6] :], tile[offsets[first + 7] :]
        for at in range(len(sums)):
            sums[at] += np.uint8(a[at] + b[at] + c[at] + d[at] + e[at] + f[at] + g[at] + h[at])


@inner_kernel
def _keep_best(sums: NDArray[np.uint16], view: int, best: NDArray[np.uint32]) -> None:
    """The view rides in the low bits."""
    for place in range(len(sums)):
        best[place] = max(best[place], np.uint32(np.uint32(sums[place]) << 16 | np.uint32(view)))


@inner_kernel
def _best_of_block(best: NDArray[np.uint32], width: int, top: int, end: int, left: int) -> int:
    place, highest = top * width + left, np.uint32(0)
    for row in range(top, end):
        for index in range(row * width + left, row * width + left + _BLOCK):
            if best[index] > highest:
                place, highest = index, best[index]
    return place


@kernel
def _place(
    peaks: Floats,
    templates: Templates,
    depth: Floats,
    camera: Camera,
    sensing: Sensing,
    slack_mm: float,
) -> Hypotheses:
    """Give each peak the distance on which most of its probes agree."""
    poses = np.zeros((len(peaks), 4, 4))
    depth_scores = np.zeros(len(peaks), np.float32)
    distances = np.empty(PROBES, np.float32)
    for index in range(len(peaks)):
        view = int(peaks[index, 0])
        row, column = peaks[index, 1] * sensing.cell_px, peaks[index, 2] * sensing.cell_px
        for probe in range(PROBES):
            x = column + templates.probes[view, probe, 0] * sensing.resolution + 0.5
            y = row + templates.probes[view, probe, 1] * sensing.resolution + 0.5
            inside = 0 <= x < depth.shape[1] and 0 <= y < depth.shape[0]
            seen = depth[int(y), int(x)] if inside else np.inf
            distances[probe] = seen - templates.probes[view, probe, 2]
        distance, agreeing = _commonest(distances, np.float32(slack_mm))
        depth_scores[index] = agreeing / PROBES
        for axis in range(3):
            for other in range(3):
                poses[index, axis, other] = templates.rotations[view, axis, other]
        poses[index, 0, 3], poses[index, 1, 3], poses[index, 2, 3] = unproject(
            camera, column, row, distance
        )
        poses[index, 3, 3] = 1
    return Hypotheses(poses, peaks[:, 3].copy(), depth_scores)


@inner_kernel
def _commonest(values: Floats, slack: np.float32) -> tuple[float, int]:
    """Return the mean of the most values that lie near one of them, and their number."""
    mode, most = np.float32(0), 0
    for index in range(0, PROBES, 2):
        count = 0
        for other in range(PROBES):
            count += abs(values[other] - values[index]) < slack
        if count > most:
            mode, most = values[index], count
    total = 0.0
    for other in range(PROBES):
        total += values[other] if abs(values[other] - mode) < slack else 0.0
    return total / max(most, 1), most

"""How exact a scan is, judged from the scan itself."""

from typing import NamedTuple

import numpy as np

from teachline.engines.space.camera import Camera, Floats

_LINES = 60
_LAG_PX = 3
_EDGE_REACH_PX = 8
# A cliff whose pixels have no readings is unsure by about this much.
_LOST_EDGE_PX = 2.0
_MOST_BLUR_PX = 4.0


class Quality(NamedTuple):
    """Lengths are in the size of a pixel at the same depth, as a sensor's errors grow with it."""

    # The standard deviation of depths.
    noise_px: float
    # The width of a cliff: 1 if it is sharp.
    blur_px: float
    # From 1 for a flawless scan down to 0.
    cleanness: float


def judge(points: Floats, camera: Camera) -> Quality:
    """Measure some rows and columns of a range image."""
    depth = points[..., 2]
    rows = depth[:: 1 + len(depth) // _LINES]
    columns = depth.T[:: 1 + depth.shape[1] // _LINES]
    gap = np.full(2 * _EDGE_REACH_PX + 1, np.nan, np.float32)
    line = np.concatenate([part for one in (*rows, *columns) for part in (one, gap)])
    per_mm = np.float32(min(camera.fx, camera.fy))
    with np.errstate(invalid="ignore"):
        heights = per_mm * (np.log(line.astype(np.float64)) if camera.pinhole else line)
    noise = _noise(heights)
    blur = _blur(heights, noise)
    return Quality(noise, blur, 1 / (1 + (noise / 0.35) ** 2 + (3 * max(blur - 1.2, 0)) ** 2))


def _noise(heights: Floats) -> float:
    """Sensors smooth their noise, so it is taken between pixels some way apart."""
    bends = np.abs(heights[: -2 * _LAG_PX] - 2 * heights[_LAG_PX:-_LAG_PX] + heights[2 * _LAG_PX :])
    bends = bends[np.isfinite(bends)]
    if not len(bends):
        return 0.0
    # Where noise is below the step of the readings, a level floor hides both.
    levels = np.unique(heights[np.isfinite(heights)])
    rounding = np.percentile(np.diff(levels), 20) / np.sqrt(12) if len(levels) > 12 else 0.0
    return float(max(np.median(bends) / (0.6745 * np.sqrt(6)), min(rounding, 0.5)))


def _blur(heights: Floats, noise: float) -> float:
    """Compare the height of each cliff with its steepest step, apart from the slope around it."""
    width, least_rise = 2 * _EDGE_REACH_PX + 1, max(8, 12 * noise)
    rises = heights[width:] - heights[:-width]
    large = np.abs(rises) > least_rise
    steps = np.lib.stride_tricks.sliding_window_view(np.diff(heights), width)[large]
    slopes = (steps[:, :2].sum(axis=1) + steps[:, -2:].sum(axis=1)) / 4
    cliffs = np.abs(rises[large] - width * slopes)
    steps = np.abs(steps - slopes[:, None])
    middle, is_high = steps[:, _EDGE_REACH_PX], cliffs > least_rise
    is_centred = is_high & (middle == steps.max(axis=1, initial=0))
    lost = np.sum(is_high & np.isnan(middle) & np.isfinite(steps[:, _EDGE_REACH_PX - 1]))
    widths = np.append(cliffs[is_centred] / middle[is_centred], np.full(lost, _LOST_EDGE_PX))
    return float(np.clip(np.percentile(widths, 45), 1, _MOST_BLUR_PX)) if len(widths) >= 8 else 1.0

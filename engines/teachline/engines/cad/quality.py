"""How exact a scan is, judged from the scan itself."""

from typing import NamedTuple

import numpy as np

from teachline.engines.space.camera import Camera, Floats

_LINES = 60
_LAG_PX = 3
_EDGE_REACH_PX = 8


class Quality(NamedTuple):
    """All in the size of a pixel at the same depth, as a sensor's errors grow with it."""

    # The standard deviation of depths.
    noise_px: float
    # The width of a cliff: 1 if it is sharp.
    blur_px: float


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
    return Quality(noise, _blur(heights, noise))


def _noise(heights: Floats) -> float:
    """Sensors smooth their noise, so it is taken between pixels some way apart."""
    bends = np.abs(heights[: -2 * _LAG_PX] - 2 * heights[_LAG_PX:-_LAG_PX] + heights[2 * _LAG_PX :])
    bends = bends[np.isfinite(bends)]
    steps = np.abs(np.diff(heights))
    steps = steps[steps > 1e-4]
    if not len(bends) or not len(steps):
        return 0.0
    # Where noise is below the step of the readings, a level floor hides both.
    rounding = np.percentile(steps, 10) / np.sqrt(12)
    return float(max(np.median(bends) / (0.6745 * np.sqrt(6)), min(rounding, 0.5)))


def _blur(heights: Floats, noise: float) -> float:
    """Compare the height of each large rise with its steepest step."""
    steps = np.abs(np.diff(heights))
    windows = np.lib.stride_tricks.sliding_window_view(steps, 2 * _EDGE_REACH_PX + 1)
    rises = np.abs(heights[2 * _EDGE_REACH_PX + 1 :] - heights[: len(windows)])
    large = np.flatnonzero(rises > max(8, 12 * noise))
    steepest = large[windows[large].argmax(axis=1) == _EDGE_REACH_PX]
    if len(steepest) < 8:
        return 1.0
    return float(max(1, np.percentile(rises[steepest] / steps[steepest + _EDGE_REACH_PX], 35)))

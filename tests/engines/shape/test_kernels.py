"""Kernels against plain NumPy and OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.engines.edges import gradients
from teachline.engines.pyramid import build_pyramid, half_level, half_level_grid
from teachline.engines.shape import scan
from teachline.engines.subpixel import grey_on, is_inside, peak_offset, ray_at

IMAGE = build_pyramid(np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8), 0)[0]


@given(st.floats(3, 45), st.floats(3, 35), st.integers(-3, 3))
def test_grey_on_a_ray_is_bilinear(x, y, steps):
    at = (x + 0.6 * steps, y - 0.8 * steps)
    expected = cv2.getRectSubPix(IMAGE.astype(np.float32), (1, 1), at)[0, 0]
    assert grey_on(IMAGE, ray_at(x, y, 0.6, -0.8), steps) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("x", [-0.1, 1.9, 47.0, 1e30, float("nan"), float("inf")])
def test_points_near_or_past_the_border_are_not_inside(x):
    assert not is_inside(IMAGE, x, 20.0, 2.0, 2.0)


@given(st.floats(-0.5, 0.5))
def test_peak_offset_finds_a_parabolas_top(top):
    assert peak_offset(*(-((x - top) ** 2) for x in (-1, 0, 1))) == pytest.approx(top, abs=1e-9)


@pytest.mark.parametrize("half_steps", range(6))
def test_half_levels_lie_on_their_stated_grid(half_steps):
    ramp = np.tile(np.arange(250, dtype=np.uint8), (64, 1))
    shrunk = half_level(build_pyramid(ramp, 3), half_steps)[4, 4:-4]
    shrink, origin = half_level_grid(half_steps)
    assert np.mean(shrunk - (origin + shrink * (4 + np.arange(len(shrunk))))) == pytest.approx(
        0, abs=0.15
    )


def test_scan_finds_the_peak_of_the_plain_sum():
    random = np.random.default_rng(1)
    offsets = random.integers(-6, 7, (16, 2))
    along_x, along_y = gradients(IMAGE)
    direction = np.arctan2(along_y, along_x)
    bins = np.rint(direction[20 + offsets[:, 1], 27 + offsets[:, 0]] * 8 / np.pi) % 16
    points = np.column_stack([offsets, bins]).astype(np.int32)
    cosines = np.cos(direction[20 + offsets[:, 1], 27 + offsets[:, 0]] - bins * np.pi / 8)
    views = scan.Views(points[None], np.array([16]), np.array([False]), np.array([1.0]), 6)
    (peak,) = scan.scan_tile(IMAGE, (-5, -5, 60, 50), views, 0.8, 1.0, False)
    assert peak[[scan.PEAK_X, scan.PEAK_Y]] == pytest.approx((27, 20), abs=0.5)
    assert peak[scan.PEAK_SCORE] == pytest.approx(np.mean(cosines**3), abs=0.05)

"""The retina and the filter, against OpenCV and plain NumPy."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.engines import multiresolution as mrf
from teachline.engines.geometry import Point, Region
from teachline.engines.retina import WHOLE, as_planes, frame_of_region, project
from tests.label_sets import noise

CODES = st.lists(st.text("psa", min_size=1, max_size=2), min_size=1, max_size=2).map("+".join)


def retina_of(picture, shape, region=None, bilinear=True):
    height, width = picture.shape[:2]
    region = region or Region(Point((width - 1) / 2, (height - 1) / 2), width, height)
    retina = np.empty(shape, np.float32)
    project(as_planes(picture), frame_of_region(region), WHOLE, bilinear, retina)
    return 255 * retina.squeeze()


def plain_step(planes, letter):
    padded = np.pad(planes, ((1, 1), (1, 1), (0, 0)), mode="edge")
    a, b, c, d = padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
    parts = [(a + b + c + d) / 4]
    if letter != "p":
        dx, dy = b + d - a - c, c + d - a - b
        parts += [abs(np.cos(turn) * dx + np.sin(turn) * dy) for turn in np.radians([0, 60, -60])]
    corners = np.concatenate(parts, axis=2)
    if letter == "s":
        return corners[1::2, 1::2]
    rows = (corners[:-2:2] + 2 * corners[1::2] + corners[2::2]) / 4
    return (rows[:, :-2:2] + 2 * rows[:, 1::2] + rows[:, 2::2]) / 4


def plain_filter(planes, code):
    if "+" in code:
        first = code.rpartition("+")[0]
        return np.append(plain_filter(planes, first), plain_filter(planes, code.replace("+", "")))
    for letter in code:
        planes = plain_step(planes, letter)
    return planes.ravel()


@given(CODES, st.integers(1, 3), st.integers(1, 2), st.sampled_from([1, 3]))
def test_filter_equals_its_definition(code, rows, columns, depth):
    shape = rows * mrf.reduction(code), columns * mrf.reduction(code), depth
    planes = np.random.default_rng(0).random(shape, np.float32)
    features = np.full(mrf.feature_count(code, *shape), np.nan, np.float32)
    mrf.check_code(code)
    mrf.run_filter(planes, mrf.steps_of(code), features)
    assert features == pytest.approx(plain_filter(planes, code), abs=1e-4)


@pytest.mark.parametrize("code", ["x", "AA", "a a", "+a", "a+", "a++s", "+"])
def test_bad_codes_are_refused(code):
    with pytest.raises(ValueError, match="letter"):
        mrf.check_code(code)


@pytest.mark.parametrize("angle_deg", range(0, 360, 25))
def test_edge_planes_add_up_to_the_slope(angle_deg):
    direction = np.exp(1j * np.radians(angle_deg))
    y, x = np.indices((5, 5, 1), np.float32)[:2]
    ramp = (x * direction.real + y * direction.imag).astype(np.float32)
    units = np.exp(2j * np.pi * np.arange(mrf.DIRECTIONS) / mrf.DIRECTIONS)
    assert mrf.edge_planes(ramp, True)[2, 2] @ units == pytest.approx(2 * direction, abs=1e-4)
    assert mrf.edge_planes(ramp, False)[2, 2] @ units == pytest.approx(2 * direction**2, abs=1e-4)


def test_retina_interpolates_averages_and_turns():
    picture = noise(width=24, height=16)
    grown = cv2.resize(picture.astype(np.float32), (48, 40))
    assert retina_of(picture, (40, 48, 1)) == pytest.approx(grown, abs=0.01)
    blocks = picture.reshape(4, 4, 12, 2).mean(axis=(1, 3))
    assert retina_of(picture, (4, 12, 1)) == pytest.approx(blocks, abs=30)
    nearest = retina_of(picture, (48, 72, 1), bilinear=False)
    assert nearest == pytest.approx(picture.repeat(3, 0).repeat(3, 1), abs=0.01)
    turned = retina_of(picture, (24, 16, 1), Region(Point(11.5, 7.5), 16, 24, 90))
    assert turned == pytest.approx(np.rot90(picture), abs=0.01)
    color = np.dstack([noise(seed, 24, 16) for seed in range(3)])
    assert retina_of(color, (16, 24, 3)) == pytest.approx(color, abs=0.01)
    grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
    assert retina_of(color, (16, 24, 1)) == pytest.approx(grey, abs=0.6)


def test_retina_reads_nothing_beside_its_frame():
    picture = np.pad(np.full((6, 8), 90, np.uint8), 5)
    assert retina_of(picture, (32, 32, 1), Region(Point(8.5, 7.5), 8, 6)) == pytest.approx(90)

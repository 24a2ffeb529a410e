"""Whatever a frame holds, results are finite. CI runs this with bounds checks in the kernels."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.models import learn
from teachline.engines.contract import FindQuery, ReadQuery
from teachline.engines.geometry import Point, Pose, Region
from teachline.engines.samples import Samples
from tests.scenes import crops, line

PRINT = line("8812 4707")
NUMBERS = st.floats(-50, 300)
REGIONS = st.none() | st.builds(
    lambda x, y, size, angle, scale: Region(Point(x, y), size, size).following(
        Pose(0, 0, angle, scale)
    ),
    NUMBERS,
    NUMBERS,
    st.floats(0.01, 500),
    st.floats(-180, 180),
    st.floats(0.5, 3),
)


@st.composite
def frames(draw):
    """A scrap of print, of any size, under texture and bars."""
    random = np.random.default_rng(draw(st.integers(0, 9999)))
    top, left = draw(st.integers(60, 110)), draw(st.integers(0, 200))
    scrap = PRINT[top : top + draw(st.integers(1, 90)), left : left + draw(st.integers(1, 300))]
    texture = cv2.GaussianBlur(random.standard_normal(scrap.shape), (0, 0), random.uniform(0.3, 3))
    frame = np.clip(scrap + draw(st.sampled_from([0, 30, 900])) * texture, 0, 255).astype(np.uint8)
    for _ in range(draw(st.integers(0, 6))):
        cv2.line(frame, *random.integers(-20, 200, (2, 2)).tolist(), 0, int(random.integers(1, 9)))
    return frame


@pytest.fixture(scope="module")
def models():
    samples = Samples.of_templates(crops("0178"))
    ranges = {"min_angle_deg": -20, "max_angle_deg": 20}
    return [
        learn("pattern", samples, font="seven_segment", min_scale=0.5, max_scale=2, **ranges),
        learn("correlation", samples),
        learn("correlation", samples, measure="maximum_difference", **ranges),
    ]


@given(frames(), REGIONS, st.sampled_from([0.0, 0.7]))
def test_matches_are_finite(models, frame, region, min_score):
    for model in models:
        found = model.find(frame, FindQuery(region=region, overrides={"min_score": min_score}))
        for match in found.matches:
            assert min_score <= match.score <= 1
            assert np.isfinite([*match.pose, *np.ravel(match.corners)]).all()


@given(frames(), REGIONS, st.sampled_from([0.0, 0.7]), st.sampled_from(["lines", "advance"]))
def test_characters_are_finite(models, frame, region, min_score, reading):
    overrides = {"min_score": min_score, "reading": reading, "min_height_px": 7}
    for token in models[0].read(frame, ReadQuery(region=region, overrides=overrides)).tokens:
        for one in token.characters:
            assert all(0 <= share <= 1 for share in (one.score, one.runner_up_score, one.damage))
            assert np.isfinite([one.position, *one.corners]).all()

import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.models import learn
from teachline.engines.contract import FindQuery
from teachline.engines.correlation import measures
from teachline.engines.errors import UnusableSamplesError
from teachline.engines.geometry import Pose, Window
from teachline.engines.samples import SampleImage, SampleInstance, SampleModel, Samples
from tests.scenes import TEMPLATE, is_near, scene

# A textbook exercise: a T, a T of twice the brightness, and one that stands on its head.
F = np.array(
    [
        [0, 0, 0, 0, 0, 0, 0, 0],
        [0, 2, 4, 2, 0, 0, 0, 0],
        [0, 0, 2, 0, 0, 0, 0, 0],
        [0, 0, 2, 0, 0, 0, 2, 0],
        [0, 0, 0, 0, 0, 0, 2, 0],
        [1, 2, 1, 0, 0, 2, 4, 2],
        [0, 1, 0, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0, 0, 0],
    ],
    np.uint8,
)
G = np.array([[1, 2, 1], [0, 1, 0], [0, 1, 0]], np.uint8)
DEFINITIONS = {
    "correlation": lambda f, g: np.corrcoef(f, g)[0, 1] if f.std() else 0,
    "cross_correlation": lambda f, g: f @ g / math.sqrt(f @ f) if f.any() else 0,
    "squared_difference": lambda f, g: np.sum((f - g) ** 2),
    "absolute_difference": lambda f, g: np.abs(f - g).sum(),
    "maximum_difference": lambda f, g: np.abs(f - g).max(),
}


def texture(shape, seed=0, grain=3.0):
    noise = np.random.default_rng(seed).standard_normal(shape)
    smooth = cv2.GaussianBlur(noise, (0, 0), grain)
    return np.clip(128 + 40 * smooth / smooth.std(), 0, 255).astype(np.uint8)


def masked(template, mask):
    window = Window.centered(*template.shape[::-1])
    model = SampleModel("part", window, [SampleInstance(0, Pose(*window.reference))], mask)
    return Samples([SampleImage(template)], [model])


def test_exercise_has_its_two_peaks_at_the_root_of_eight():
    found = learn("correlation", G, measure="cross_correlation").find(F, FindQuery()).matches
    assert sorted(match.pose[:2] for match in found) == [(1, 6), (2, 2)]
    assert [match.measure for match in found] == pytest.approx([math.sqrt(8)] * 2)
    assert [match.score for match in found] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("x", "y", "products", "squares"), [(2, 2, 16, 32), (1, 6, 8, 8), (6, 4, 10, 32), (2, 3, 6, 8)]
)
def test_exercise_sums(x, y, products, squares):
    under = np.ascontiguousarray(F[y - 1 : y + 2, x - 1 : x + 2]).ravel()
    known = np.full(9, 255, np.uint8)
    seen = measures.sums_of_pixels(under, G.ravel(), known, measures.CROSS_CORRELATION)
    assert (seen.products, seen.squares) == (products, squares)
    value = measures.value_of(measures.CROSS_CORRELATION, seen, measures.taught_sums(G.ravel()))
    assert value == pytest.approx(products / math.sqrt(squares))


@pytest.mark.parametrize("measure", ["squared_difference", "absolute_difference"])
def test_exercise_differences_find_only_the_equally_bright_copy(measure):
    (match,) = learn("correlation", G, measure=measure).find(F, FindQuery()).matches
    assert (match.pose[:2], match.measure) == ((1, 6), 0)


@pytest.mark.parametrize("measure", DEFINITIONS)
@given(seed=st.integers(0, 999), width=st.integers(12, 90), height=st.integers(12, 90))
def test_each_measure_finds_its_peak_and_reports_it_as_defined(measure, seed, width, height):
    random, clean = np.random.default_rng(seed), texture((150, 170), seed)
    left, top = random.integers(0, (171 - width, 151 - height))
    template = clean[top : top + height, left : left + width]
    mask = random.random(template.shape) < 0.05 * (seed % 2)
    frame = np.clip(clean + random.integers(-2, 3, clean.shape), 0, 255).astype(np.uint8)
    model = learn("correlation", masked(template, mask), measure=measure, subpixel=False)
    (match,) = model.find(frame, FindQuery(mode="best")).matches
    assert match.corners[0] == (left - 0.5, top - 0.5)
    under = frame[top : top + height, left : left + width]
    values = under[~mask].astype(float), template[~mask].astype(float)
    assert match.measure == pytest.approx(DEFINITIONS[measure](*values))


def test_peaks_are_those_of_an_exhaustive_search():
    frame, template = texture((600, 700), 1), texture((60, 80), 2)
    for number, (x, y) in enumerate([(0, 0), (301, 77), (620, 540), (123, 402)]):
        blend = 0.1 * number
        area = frame[y : y + 60, x : x + 80]
        area[:] = (1 - blend) * template + blend * area
    exhaustive = cv2.matchTemplate(frame, template, cv2.TM_CCOEFF_NORMED)
    found = learn("correlation", template, subpixel=False).find(frame, FindQuery()).matches
    assert len(found) == 4
    for match in found:
        x, y = (round(value + 0.5) for value in match.corners[0])
        assert exhaustive[y, x] == exhaustive[max(0, y - 9) : y + 9, max(0, x - 9) : x + 9].max()
        assert match.score == pytest.approx(exhaustive[y, x], abs=1e-4)


@pytest.mark.parametrize("pose", [Pose(300.25, 211.5), Pose(120.6, 333.1), Pose(500.45, 100.9)])
def test_position_is_measured_between_pixels(pose):
    (match,) = learn("correlation", TEMPLATE).find(scene(pose), FindQuery()).matches
    assert is_near(match.pose, pose)


@pytest.mark.parametrize("angle", [-179.5, -88, 0.3, 37, 180])
def test_rotation_is_optional(angle):
    pose, model = Pose(300.3, 250.7, angle), learn("correlation", TEMPLATE)
    assert bool(model.find(scene(pose), FindQuery()).matches) == (abs(angle) < 1)
    circle = FindQuery(overrides={"min_angle_deg": -180, "max_angle_deg": 180})
    (match,) = model.find(scene(pose), circle).matches
    assert is_near(match.pose, pose, px=0.05, deg=0.05)


def test_mask_hides_what_changes():
    template, frame = texture((80, 80), 3), texture((300, 300), 4)
    frame[100:180, 50:130] = template
    frame[100:180, 90:130] = 255
    mask = np.zeros((80, 80), bool)
    mask[:, 40:] = True
    assert not learn("correlation", template).find(frame, FindQuery()).matches
    (match,) = learn("correlation", masked(template, mask)).find(frame, FindQuery()).matches
    assert (match.pose[:2], match.score) == (
        pytest.approx((89.5, 139.5), abs=0.2),
        pytest.approx(1),
    )


@pytest.mark.parametrize("measure", DEFINITIONS)
@pytest.mark.parametrize("max_angle_deg", [0, 360])
def test_masked_scores_are_finite_on_flat_frames(measure, max_angle_deg):
    mask = np.tri(40, dtype=bool)
    taught = masked(texture((40, 40)), mask)
    model = learn("correlation", taught, measure=measure, max_angle_deg=max_angle_deg)
    black, half = np.zeros((120, 160), np.uint8), np.zeros((120, 160), np.uint8)
    half[:, 80:] = 255
    for frame in (black, black + 255, half):
        anything = model.find(frame, FindQuery(overrides={"min_score": 0})).matches
        assert all(
            0 <= one.score <= 1 and np.isfinite([one.measure, *one.pose]).all() for one in anything
        )
        assert not model.find(frame, FindQuery()).matches


@pytest.mark.parametrize("engine", ["correlation", "pattern"])
def test_flat_and_noisy_and_wholly_masked_templates_are_refused(engine):
    noise = np.random.default_rng(0).integers(126, 131, (50, 50), np.uint8)
    for taught in (np.full((50, 50), 7, np.uint8), noise, masked(TEMPLATE, TEMPLATE >= 0)):
        with pytest.raises(UnusableSamplesError, match="flat"):
            learn(engine, taught)


@pytest.mark.parametrize("engine", ["correlation", "pattern", "shape"])
def test_contradictory_samples_are_refused(engine):
    with pytest.raises(UnusableSamplesError, match='taught as "a" and as "b"'):
        learn(engine, Samples.of_templates([("a", TEMPLATE), ("b", TEMPLATE.copy())]))
    outside = SampleModel("a", Window.centered(50, 50), [SampleInstance(0, Pose(10, 60))])
    with pytest.raises(UnusableSamplesError, match="outside its picture"):
        learn(engine, Samples([SampleImage(TEMPLATE)], [outside]))

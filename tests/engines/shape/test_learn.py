import contextlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.models import learn_shape
from teachline.engines import drawing
from teachline.engines.contract import FindQuery, LearnContext
from teachline.engines.errors import EngineError, InvalidStateError, UnusableSamplesError
from teachline.engines.geometry import Point, Pose, Window
from teachline.engines.samples import SampleImage, SampleInstance, SampleModel, Samples
from teachline.engines.shape.engine import ShapeEngine
from teachline.engines.shape.options import ShapeOptions
from tests.scenes import FRAME, POSE, TEMPLATE, canvas, errors, is_near, scene, template_of

WINDOW = Window.centered(221, 181)
UPRIGHT = Pose(320, 240)
CLAMP = [drawing.polygon((10, 20), (100, 20), (100, 80), (60, 40), (10, 80))]


def one_model(images, poses, window=WINDOW, mask=None):
    instances = [SampleInstance(index, pose) for index, pose in enumerate(poses)]
    return Samples(images, [SampleModel("bracket", window, instances, mask)])


def best(samples, frame=FRAME):
    (match,) = learn_shape(samples).find(frame, FindQuery()).matches
    return match


def with_clamp(pose, clamp_pose):
    pixels = canvas(pose)
    drawing.draw(pixels, CLAMP, clamp_pose, 255)
    return drawing.photograph(pixels, noise=1)


@pytest.fixture(scope="module")
def state():
    samples = Samples.of_templates([("bracket", TEMPLATE)])
    return ShapeEngine().learn(samples, ShapeOptions(max_overlap=0.3), LearnContext())


def test_reference_point_may_lie_far_outside_the_window():
    window = Window(221, 181, Point(110 + 200, 90 - 150))
    match = best(one_model([SampleImage(scene(UPRIGHT))], [Pose(520, 90)], window))
    assert match.pose[:2] == pytest.approx(POSE.apply(200, -150), abs=0.1)
    assert match.corners[0] == pytest.approx(POSE.apply(-110.5, -90.5), abs=0.1)


def test_turned_and_scaled_instance_defines_the_upright_part():
    taught = Pose(310.5, 250.25, -115, 1.25)
    distance, turn = errors(best(one_model([SampleImage(scene(taught))], [taught])).pose, POSE)
    assert distance < 0.05
    assert turn < 0.03


def test_masks_on_models_and_on_images_leave_edges_out():
    picture = with_clamp(UPRIGHT, UPRIGHT)
    image_mask = np.zeros(picture.shape, bool)
    image_mask[253:328, 324:428] = True
    model_mask = image_mask[150:331, 210:431]
    assert best(one_model([SampleImage(picture)], [UPRIGHT])).score < 0.8
    assert best(one_model([SampleImage(picture, image_mask)], [UPRIGHT])).score > 0.97
    assert best(one_model([SampleImage(picture)], [UPRIGHT], mask=model_mask)).score > 0.97


def test_more_instances_drop_the_edges_that_are_not_the_parts():
    poses = [UPRIGHT, Pose(300, 250, 70), Pose(340, 230, -150)]
    images = [
        SampleImage(with_clamp(UPRIGHT, UPRIGHT)),
        *(SampleImage(scene(p)) for p in poses[1:]),
    ]
    roughly = [UPRIGHT, Pose(303, 248, 73), Pose(338, 234, -154)]
    match = best(one_model(images, roughly))
    assert match.score > 0.97
    assert is_near(match.pose, POSE, 0.05, 0.03)


def test_unlike_instances_of_a_model_are_each_found():
    washer = [drawing.circle(0, 0, 60), drawing.circle(20, 0, 15)]
    images = [SampleImage(scene(UPRIGHT)), SampleImage(scene(UPRIGHT, outline=washer))]
    model = learn_shape(one_model(images, [UPRIGHT, UPRIGHT]))
    for frame in (FRAME, scene(POSE, outline=washer)):
        (match,) = model.find(frame, FindQuery()).matches
        assert is_near(match.pose, POSE, 0.1, 0.2)


def test_choices_are_recorded_and_can_be_overridden(state):
    chosen = {"min_score", "min_contrast", "edge_tolerance_px", "scan_shrink"}
    assert chosen <= state.options.keys()
    assert state.options["max_overlap"] == 0.3
    slightly_larger = scene(POSE._replace(scale=1.035))
    strict, lenient = (learn_shape(TEMPLATE, edge_tolerance_px=px, scan_shrink=4) for px in (1, 4))
    query = FindQuery(overrides={"min_score": 0.9})
    assert not strict.find(slightly_larger, query).matches
    assert lenient.find(slightly_larger, query).matches


def test_short_outlines_get_a_stricter_default_score(state):
    small = template_of([contour * 0.12 for contour in drawing.BRACKET])
    samples = Samples.of_templates([("small", small)])
    assert ShapeEngine().learn(samples, ShapeOptions(), LearnContext()).options["min_score"] > 0.6
    assert state.options["min_score"] == 0.5


def noise(level):
    return drawing.photograph(np.full((120, 160), 128, np.float32), noise=level)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (noise(0), "featureless"),
        (noise(2), "featureless"),
        (noise(8), "featureless"),
        (np.tile(np.arange(160, dtype=np.uint8), (120, 1)), "all run one way"),
        (TEMPLATE[:1, :1], "featureless"),
        (TEMPLATE[:3], "featureless"),
        (TEMPLATE[50:85, :18], "all run one way"),
    ],
)
def test_unusable_picture_is_refused_with_the_reason(picture, cause):
    with pytest.raises(UnusableSamplesError, match=f'Cannot learn "part".*{cause}'):
        learn_shape(picture)


def test_wholly_masked_window_is_refused():
    mask = np.ones((WINDOW.height, WINDOW.width), bool)
    with pytest.raises(UnusableSamplesError, match="unmasked"):
        learn_shape(one_model([SampleImage(scene(UPRIGHT))], [UPRIGHT], mask=mask))


@given(st.integers(1, 90), st.integers(1, 90), st.floats(0.3, 4), st.integers(0, 999))
def test_any_picture_is_refused_or_found_in_itself(width, height, blur, seed):
    spots = np.random.default_rng(seed).random((130, 130)) < 0.5
    frame = drawing.photograph(np.float32(128 + (spots - 0.5) * 500 * blur), blur_px=blur)
    try:
        model = learn_shape(frame[20 : 20 + height, 20 : 20 + width])
    except UnusableSamplesError:
        assert min(width, height) < 40
        return
    true = Pose(20 + (width - 1) / 2, 20 + (height - 1) / 2)
    matches = model.find(frame, FindQuery(overrides={"max_overlap": 1})).matches
    if min(width, height) >= 24:
        assert is_near(matches[0].pose, true, 0.1, 0.3)


@given(st.data())
def test_damaged_numbers_are_refused_or_harmless(state, data):
    name = data.draw(st.sampled_from([n for n in sorted(state.arrays) if state.arrays[n].size]))
    array = state.arrays[name].copy()
    place = data.draw(st.integers(0, array.size - 1))
    array.flat[place] = data.draw(st.sampled_from([0, -1, 7, 10**6, -(10**15)]))
    with contextlib.suppress(EngineError):
        model = ShapeEngine().load(replace(state, arrays={**state.arrays, name: array}))
        assert all(0 <= match.score <= 1 for match in model.find(FRAME, FindQuery()).matches)


def test_spans_that_point_outside_are_refused(state):
    arrays = {**state.arrays, "0.spans": state.arrays["0.spans"] + 10**6}
    with pytest.raises(InvalidStateError, match="spans"):
        ShapeEngine().load(replace(state, arrays=arrays))


def test_glint_does_not_displace_a_dim_outline():
    dim = 30 + (canvas(Pose(110, 90), size=(221, 181)) - 50) / 5
    drawing.draw(dim, [drawing.circle(-50, 0, 8)], Pose(110, 90), 255)
    frame = drawing.photograph(30 + (canvas(POSE) - 50) / 5, noise=1)
    (match,) = learn_shape(drawing.photograph(dim, noise=1)).find(frame, FindQuery()).matches
    assert is_near(match.pose, POSE, px=0.2, deg=0.2)


def test_noise_in_the_taught_picture_is_not_learned_as_edges():
    def faint(pose, size, seed):
        return drawing.photograph(50 + (canvas(pose, size=size) - 50) / 4, noise=12, seed=seed)

    model = learn_shape(faint(Pose(110, 90), (221, 181), 99))
    for seed in range(10):
        (match,) = model.find(faint(POSE, (640, 480), seed), FindQuery()).matches
        assert is_near(match.pose, POSE, px=0.5, deg=0.5)


@pytest.mark.parametrize("radius", [106, 108, 110])
def test_sizes_within_the_edge_tolerance_get_their_own_labels(radius):
    def washer(outer):
        return [drawing.circle(0, 0, outer), drawing.circle(0, 0, 45)]

    samples = Samples.of_templates([(str(r), template_of(washer(r))) for r in (106, 108, 110)])
    assert best(samples, scene(POSE, outline=washer(radius))).label == str(radius)


def test_part_too_long_for_the_forced_shrink_is_refused_when_learning():
    bar = [drawing.polygon((-1200, -10), (1200, -10), (1200, 10), (-1200, 10))]
    with pytest.raises(UnusableSamplesError, match="too long"):
        learn_shape(template_of(bar), scan_shrink=1)

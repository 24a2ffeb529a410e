import contextlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.models import learn
from teachline.engines.contract import FindQuery, LearnContext, ReadQuery
from teachline.engines.errors import EngineError, InvalidOptionsError, UnusableSamplesError
from teachline.engines.geometry import Point, Pose, Region, Window
from teachline.engines.kernels import on_compile
from teachline.engines.pattern.engine import PatternEngine
from teachline.engines.pattern.options import PatternOptions
from teachline.engines.samples import SampleImage, SampleInstance, SampleModel, Samples
from teachline.engines.text.fonts import Style
from tests.scenes import TEMPLATE, crops, is_near, line, printed, scene

WINDOW = Window.centered(31, 45)
PITCH = 31.5


@pytest.fixture(scope="module")
def digits():
    return learn("pattern", Samples.of_templates(crops()))


@pytest.fixture(scope="module")
def state():
    return PatternEngine().learn(
        Samples.of_templates(crops("12")), PatternOptions(), LearnContext()
    )


def labels(model, frame, **query):
    found = model.find(frame, FindQuery(**query)).matches
    return "".join(match.label for match in sorted(found, key=lambda match: match.pose.x))


def with_pictures(samples, *images):
    return Samples([*samples.images, *images], samples.models)


def test_one_classifier_finds_many_classes_between_pixels(digits):
    found = digits.find(printed(("9081726354", Pose(60.3, 99.6))), FindQuery()).matches
    ordered = sorted(found, key=lambda match: match.pose.x)
    assert "".join(match.label for match in ordered) == "9081726354"
    for index, match in enumerate(ordered):
        assert is_near(match.pose, Pose(60.3 + index * PITCH, 99.6), px=0.35)
        assert match.score > 0.95


def test_picture_with_a_false_hit_removes_that_hit():
    taught, frame = Samples.of_templates(crops("F")), line("FEPF", seed=1)
    assert labels(learn("pattern", taught), frame) == "FFFF"
    assert labels(learn("pattern", with_pictures(taught, SampleImage(line("PE")))), frame) == "FF"


def test_masked_part_of_a_picture_is_no_counter_example():
    mask = np.zeros((200, 520), bool)
    mask[70:130, 76:110] = True
    taught = with_pictures(Samples.of_templates(crops("F")), SampleImage(line("PE"), mask))
    assert labels(learn("pattern", taught), line("EP", seed=1)) == "F"


def test_instance_that_was_overlooked_does_no_harm():
    taught = with_pictures(Samples.of_templates(crops("5")), SampleImage(line("555")))
    assert labels(learn("pattern", taught), line("5555", seed=1)) == "5555"


def test_other_classes_are_counter_examples():
    model = learn("pattern", Samples.of_templates(crops("FE")))
    # Without locality, nothing but its own features keeps F off an E.
    for text in "EF":
        assert set(labels(model, line(f"{text} {text} {text}"), overrides={"locality": 0})) == {
            text
        }


@pytest.mark.parametrize(("radius", "found"), [(6, ""), (40, "F")])
def test_indifference_radius_is_a_square_without_counter_examples(radius, found):
    # The E is 49 pixels from the instance, but within a square of radius 40.
    picture = printed(("F", Pose(100, 70)), ("E", Pose(133, 106)))
    model = SampleModel("F", WINDOW, [SampleInstance(0, Pose(100, 70))])
    learned = learn("pattern", Samples([SampleImage(picture)], [model]), indifference_radius=radius)
    assert labels(learned, line("E")) == found


def test_features_hold_over_all_instances():
    model = SampleModel("x", WINDOW, [SampleInstance(0, Pose(60 + n * PITCH, 100)) for n in (0, 1)])
    learned = learn("pattern", Samples([SampleImage(line("83"))], [model]))
    assert labels(learned, line("3187", seed=1)) == "xx"


def test_features_that_cannot_be_had_are_refused():
    with pytest.raises(UnusableSamplesError, match="min_feature_contrast"):
        learn("pattern", Samples.of_templates(crops("4")), min_feature_contrast=200)


def test_minimum_feature_count_is_met(state):
    options = PatternOptions(min_features=60)
    more = PatternEngine().learn(Samples.of_templates(crops("12")), options, LearnContext())
    assert [one["steady_count"] for one in more.details["patterns"]] == [60, 60]
    assert state.options["min_features"] == 24


@pytest.mark.parametrize("pose", [Pose(300, 240, 28, 1.2), Pose(310.5, 230, -30, 0.8)])
def test_invariants_cover_their_ranges(pose):
    ranges = {"min_angle_deg": -30, "max_angle_deg": 30, "min_scale": 0.8, "max_scale": 1.25}
    assert not learn("pattern", TEMPLATE).find(scene(pose), FindQuery()).matches
    model = learn("pattern", TEMPLATE, **ranges)
    (match,) = model.find(scene(pose), FindQuery()).matches
    assert is_near(match.pose, pose, px=0.5, deg=0.5)
    assert match.pose.scale == pytest.approx(pose.scale, abs=0.01)
    assert not model.find(scene(pose._replace(angle_deg=70)), FindQuery()).matches


def test_coordinate_system_turns_and_scales_the_patterns(digits):
    at = Pose(200, 60, 65, 1.5)
    frame = printed(("472", at), size=(420, 260))
    around = Region(Point(PITCH, 0), 100, 10).following(at)
    for query in (
        FindQuery(region=around),
        FindQuery(overrides={"axes_angle_deg": 65, "axes_scale": 1.5}),
    ):
        found = {match.label: match.pose for match in digits.find(frame, query).matches}
        assert found.keys() == set("472")
        assert is_near(found["7"], at.carrying(Pose(PITCH, 0)), px=0.5)
        assert found["7"].scale == 1.5


def test_locality_is_a_square(digits):
    frame = printed(("4", Pose(100, 50)), ("7", Pose(150, 100)))
    assert len(labels(digits, frame, overrides={"locality": 48})) == 2
    assert len(labels(digits, frame, overrides={"locality": 52})) == 1


def test_low_density_tries_fewer_places(digits):
    frame = line("0123456789")
    assert len(labels(digits, frame, overrides={"density": 0.1})) < 5
    assert labels(digits, frame, overrides={"density": 1}) == "0123456789"


def test_polarity_and_faint_contrast(digits):
    assert labels(digits, 255 - line("24")) == ""
    assert labels(digits, 255 - line("24"), overrides={"polarity": "both"}) == "24"
    assert labels(digits, line("24") // 3) == "24"
    assert labels(digits, line("24") // 3, overrides={"min_contrast": 60}) == ""


def test_built_in_font_alone_has_nothing_to_find():
    with pytest.raises(InvalidOptionsError, match="built-in font"):
        learn("pattern", Samples([], []), font="seven_segment").find(line("1"), FindQuery())


def test_loaded_model_compiles_nothing_more(digits):
    """A compilation would stall every other station of the server."""
    correlation, compiled = learn("correlation", TEMPLATE), []
    frames = [
        line("12 3"),
        255 - line("45", style=Style(height=40)),
        np.dstack([scene(Pose(200, 200))] * 3),
    ]
    region = Region(Point(100, 100), 200, 90, 3).following(Pose(1, 1, 2, 1.1))
    with on_compile(lambda: compiled.append(True)):
        for frame in frames:
            for where in (None, region):
                digits.find(frame, FindQuery(region=where, overrides={"density": 1, "locality": 3}))
                correlation.find(frame, FindQuery(region=where, overrides={"max_angle_deg": 9}))
                for reading in ("lines", "advance"):
                    overrides = {"reading": reading, "min_height_px": 9, "min_contrast": 9}
                    digits.read(
                        frame, ReadQuery(region=where, overrides=overrides, format="[0-9 ]+")
                    )
    assert not compiled


@given(st.data())
def test_spoiled_state_is_refused_or_harmless(state, data):
    name = data.draw(st.sampled_from(sorted(state.arrays)))
    array = state.arrays[name].copy()
    if data.draw(st.booleans()):
        array = array[: data.draw(st.integers(0, len(array) - 1))]
    else:
        value = data.draw(st.sampled_from([-6e4, -3, 0, 1, 500, 6e4]))
        array.flat[data.draw(st.integers(0, array.size - 1))] = value
    with contextlib.suppress(EngineError):
        model = PatternEngine().load(replace(state, arrays={**state.arrays, name: array}))
        assert all(0 <= one.score <= 1 for one in model.find(line("12"), FindQuery()).matches)
        for reading in ("lines", "advance"):
            tokens = model.read(line("12"), ReadQuery(overrides={"reading": reading})).tokens
            assert all(0 <= one.score <= 1 for token in tokens for one in token.characters)

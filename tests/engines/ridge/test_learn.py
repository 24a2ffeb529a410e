from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.models import learn
from teachline.engines.contract import LearnContext, PlacesQuery
from teachline.engines.errors import InvalidOptionsError, InvalidStateError, UnusableSamplesError
from teachline.engines.geometry import Point, Pose, Region, Window
from teachline.engines.ridge import fitting, pairs
from teachline.engines.ridge.basis import Basis
from teachline.engines.ridge.engine import RidgeEngine
from teachline.engines.ridge.examples import Examples
from teachline.engines.ridge.fitting import Problem, Selection
from teachline.engines.ridge.options import RidgeOptions
from teachline.engines.samples import SampleImage, SampleInstance, SampleModel, Samples
from tests.gauges import character, characters, gauge, gauges
from tests.label_sets import noise

ENGINE = RidgeEngine()
TAUGHT, FRESH = characters("0138", 8), characters("0138", 5, first_seed=100)
PLAIN = {"kernel": "linear", "edges": "none", "augmentation": "none"}
SCHEMES = ["joint", "one_versus_one", "one_versus_all"]


def learned(labelled, **options):
    return learn("ridge", Samples.of_templates(labelled), **options)


def verdicts(model, pictures):
    results = [model.classify(picture, PlacesQuery()).results[0] for picture in pictures]
    return [None if one.rejected else one.label for one in results]


def assert_knows(model, labelled):
    labels, pictures = zip(*labelled, strict=True)
    assert verdicts(model, pictures) == list(labels)


def left_out(samples, bags=None, **options):
    return ENGINE.leave_out(samples, RidgeOptions.parse(options), LearnContext(), bags)


@pytest.fixture(scope="module")
def state():
    return ENGINE.learn(Samples.of_templates(TAUGHT), RidgeOptions(), LearnContext())


def test_defaults_know_fresh_samples_in_other_light_and_reject_untaught_ones(state):
    model = ENGINE.load(state)
    assert_knows(model, FRESH)
    assert_knows(model, [(label, picture // 2 + 20) for label, picture in FRESH])
    assert verdicts(model, [character(text) for text in "247AHKX"]) == [None] * 7
    assert set(state.options) == {spec.name for spec in RidgeOptions.describe()}


@pytest.mark.parametrize(
    "options",
    [
        *({**PLAIN, "code": "aa", "scheme": scheme} for scheme in SCHEMES),
        *({"scheme": scheme, "max_centers": 60} for scheme in SCHEMES),
        {**PLAIN, "code": "pss", "resolution": 4, "interpolation": "nearest", "lambda": 0.05},
        {**PLAIN, "code": "pa+s", "resolution": 0, "focus": True},
        {"code": "", "resolution": 12, "align": True, "augmentation": "warps"},
    ],
    ids=str,
)
def test_each_method_works_alone_and_is_recorded(options):
    model = learned(TAUGHT, **options)
    assert options.items() <= model.extractor.options.values().items()
    results = [model.classify(picture, PlacesQuery()).results[0] for _, picture in FRESH]
    assert [one.label for one in results] == [label for label, _ in FRESH]
    assert sum(one.rejected for one in results) <= 3
    assert verdicts(model, [noise(), np.zeros((45, 31), np.uint8)]) == [None, None]


def test_one_sample_a_class_is_enough():
    assert_knows(
        learned(characters("0147", 1)), characters("0147", 2, first_seed=5, sloppiness=0.4)
    )


def test_samples_may_differ_in_size_and_kind():
    sizes = [(21, 30), (31, 45), (62, 90), (400, 580)]
    mixed = [one for n, size in enumerate(sizes) for one in characters("017", 2, 2 * n, size=size)]
    mixed[0] = mixed[0][0], np.dstack([mixed[0][1]] * 3)
    assert_knows(learned(mixed), characters("017", 2, 50, size=(45, 65)))


def test_classes_that_differ_only_in_colour_or_brightness():
    def tinted(tint, seed):
        return (character("8", seed)[..., np.newaxis] * np.array(tint)).astype(np.uint8)

    # Red and green are equally bright here.
    for tints in ({"red": (1, 0.5, 0.5), "green": (0.5, 0.755, 0.5)}, {"dim": [0.6], "lit": [1]}):
        labelled = [(name, tinted(tints[name], n).squeeze()) for n in range(14) for name in tints]
        model = learned(labelled[:20])
        assert_knows(model, labelled[20:])
        if "red" in tints:
            assert verdicts(model, [tinted((0.55, 0.6, 1), 0)]) == [None]


def test_plain_patches_of_different_brightness():
    def patch(grey, seed):
        return str(grey), grey + noise(seed, 30, 30) // 24

    model = learned([patch(grey, seed) for grey in (80, 110, 140) for seed in range(6)])
    assert_knows(model, [patch(grey, 9) for grey in (80, 110, 140)])
    assert verdicts(model, [patch(grey, 9)[1] for grey in (10, 220)]) == [None, None]


def test_textures():
    def texture(sigmas, seed):
        grain = np.random.default_rng(seed).standard_normal((64, 64))
        grain = cv2.GaussianBlur(grain, (0, 0), sigmaX=sigmas[0], sigmaY=sigmas[1])
        return np.clip(128 + 30 * grain / grain.std(), 0, 255).astype(np.uint8)

    kinds = [(1, 1), (1.6, 1.6), (1, 2.5), (2.5, 1)]
    labelled = [(str(kinds[n % 4]), texture(kinds[n % 4], n)) for n in range(80)]
    model = learned(labelled[:60])
    results = [model.classify(one, PlacesQuery()).results[0].label for _, one in labelled[60:]]
    assert results == [label for label, _ in labelled[60:]]


def test_a_hundred_classes():
    def mark(number, seed):
        cells = np.random.default_rng(number).integers(0, 2, (5, 5)).repeat(4, 0).repeat(4, 1)
        return (40 + 150 * cells + noise([number, seed], 20, 20) // 8).astype(np.uint8)

    taught = [(str(number), mark(number, seed)) for number in range(100) for seed in range(3)]
    model = learned(taught, augmentation="none", code="pp")
    results = [model.classify(mark(n, 9), PlacesQuery()).results[0].label for n in range(100)]
    assert results == [str(number) for number in range(100)]


def test_model_does_not_grow_with_the_samples():
    sizes = {
        learned(
            characters("01", n), max_centers=40, code="pp", resolution=5, edges="signed"
        ).memory_bytes
        for n in (5, 30)
    }
    assert len(sizes) == 1


@pytest.mark.parametrize("scheme", SCHEMES)
def test_with_time_for_few_copies_each_sample_is_still_fitted_and_left_out(monkeypatch, scheme):
    monkeypatch.setattr(fitting, "_MOST_ROWS", 100)
    samples = Samples.of_templates(TAUGHT)
    results = left_out(samples, max_centers=40, scheme=scheme).outcome.results
    assert [one.label for one in results] == [label for label, _ in TAUGHT]


def test_counter_examples_teach_the_reject_class():
    plain = Samples.of_templates(characters("03", 8))
    eights = [SampleImage(picture) for _, picture in characters("8", 8)]
    model = learn("ridge", replace(plain, images=[*plain.images, *eights]))
    classified = model.classify(character("8", 50), PlacesQuery())
    assert classified.labels == ["0", "3"]
    assert sum(classified.results[0].confidences) < 0.1
    assert_knows(model, characters("03", 3, 50))


def test_masked_pixels_do_not_count():
    mask = np.zeros((45, 31), np.bool_)
    mask[:12] = True
    plain = Samples.of_templates(TAUGHT)
    model = learn("ridge", replace(plain, models=[replace(m, mask=mask) for m in plain.models]))
    picture = character("3", 70)
    clean, soiled = (
        model.classify(one, PlacesQuery()) for one in (picture, np.where(mask, 0, picture))
    )
    assert clean == soiled
    assert clean.results[0].label == "3"


def sheets(rows):
    """Return samples with a picture for each row of (label, picture)."""
    images = [SampleImage(np.hstack([picture for _, picture in row])) for row in rows]
    models = [
        SampleModel(label, Window.centered(31, 45), [SampleInstance(y, Pose(15 + 31 * x, 22))])
        for y, row in enumerate(rows)
        for x, (label, _) in enumerate(row)
    ]
    return Samples(images, models)


def test_classes_that_lie_far_apart_do_not_excuse_a_broken_part():
    random = np.random.default_rng(0)

    def cap(color, bite=0):
        picture, (x, y) = np.full((80, 80, 3), 60, np.uint8), random.integers(38, 43, 2).tolist()
        cv2.circle(picture, (x, y), 24, color, -1, cv2.LINE_AA)
        cv2.circle(picture, (x + 24, y), bite, (60, 60, 60), -1)
        lit = picture * random.uniform(0.9, 1.1) + random.normal(0, 3, picture.shape)
        return lit.clip(0, 255).astype(np.uint8)

    colors = {"red": (200, 30, 30), "blue": (30, 30, 200)}
    caps = [(label, cap(color)) for _ in range(40) for label, color in colors.items()]
    model = learn("ridge", Samples.of_templates(caps[:40]))
    assert_knows(model, caps[40:])
    assert verdicts(model, [cap(color, bite=12) for color in colors.values()]) == [None, None]


def test_all_samples_may_lie_in_one_picture():
    assert_knows(learn("ridge", sheets([TAUGHT])), FRESH)
    assert all(one.rejected for one in left_out(sheets([TAUGHT])).outcome.results)


@pytest.mark.parametrize("twins", ["in one picture", "in identical pictures"])
def test_leave_out_is_not_fooled_by_twins_or_copies(twins):
    # The labels are arbitrary, so only a leak can do better than chance.
    junk = [(str(seed % 2), cv2.blur(noise(seed, 31, 45), (5, 5))) for seed in range(40)]
    samples = Samples.of_templates(junk + junk)
    if twins == "in one picture":
        samples = sheets([[(label, picture), (label, picture + 1)] for label, picture in junk])
    results = left_out(samples, augmentation="slight", code="pp", edges="signed").outcome.results
    true = [model.label for model in samples.models]
    assert np.mean([one.label == label for one, label in zip(results, true, strict=True)]) < 0.75


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_left_out_values_are_those_of_learning_again(kernel):
    taught, bags = gauges(), [number // 2 for number in range(31)]
    result = left_out(Samples.of_values(taught), bags, kernel=kernel, augmentation="none")
    model = learn("ridge", Samples.of_values(taught[2:]), **result.options)
    for index in (0, 1):
        (again,) = model.regress(taught[index][1], PlacesQuery()).results
        assert result.outcome.results[index].values == pytest.approx(again.values, abs=0.01)


@pytest.mark.parametrize("width", [None, 3.0])
def test_left_out_pairs_are_those_of_fitting_again(width):
    vectors = np.random.default_rng(0).normal(size=(36, 5)).astype(np.float32)
    classes, groups, everything = np.arange(36) % 4, np.arange(36) // 3, np.arange(36)
    examples = Examples([None] * 36, np.eye(4)[classes], classes, groups, False)
    fit = Problem(examples, vectors, width, 0.1).fit(
        Selection(everything, everything), everything, "one_versus_one"
    )
    rest = Problem(examples.some(everything[3:]), vectors[3:], width, 0.1)
    weights = rest.fit(
        Selection(everything[:33], everything[:33]), everything[:0], "one_versus_one"
    ).weights
    margins = Basis(vectors[3:], width).expand(vectors[:3]) @ weights.T
    assert fit.left_out[:3] == pytest.approx(pairs.vote(margins, 4), abs=1e-4)


def test_vote_and_knockout_differ_where_classes_beat_each_other_in_a_circle():
    # 0 beats 1 and 2, but loses to 3, which loses to both of those. 1 beats 2 by less.
    margins = np.array([[0.9, 0.9, 0.1, -0.2, 0.5, 0.5]])
    assert pairs.vote(margins, 4).argmax() == 0
    assert pairs.knockout(lambda pair: margins[0, pair], 1, 4).argmax() == 3


def test_confidence_is_the_chance_of_being_right():
    def faint(seed):
        level = np.random.default_rng(seed).normal(seed % 2, 0.6)
        return str(seed % 2), np.clip(np.eye(8) * 30 * level + 100 + noise(seed, 8, 8) / 16, 0, 255)

    labelled = [(label, one.astype(np.uint8)) for label, one in map(faint, range(1600))]
    model = learned(labelled[:600], code="p", resolution=4, edges="none", augmentation="none")
    results = [model.classify(one, PlacesQuery()).results[0] for _, one in labelled[600:]]
    right = np.array([one.label for one in results]) == [label for label, _ in labelled[600:]]
    confidences = np.array([one.confidence for one in results])
    for own in (confidences < np.median(confidences), confidences >= np.median(confidences)):
        assert confidences[own].mean() == pytest.approx(right[own].mean(), abs=0.07)


def test_regression_of_64_values_of_any_magnitude():
    gains = np.logspace(-6, 6, 64)
    model = learn("ridge", Samples.of_values([(gains * (a + 1000), one) for (a,), one in gauges()]))
    for angle in (-51.3, 2, 33.3):
        (result,) = model.regress(gauge(angle, 99), PlacesQuery()).results
        assert result.values / gains == pytest.approx(1000 + angle, abs=1)
        assert not result.rejected
    assert all(
        model.regress(one, PlacesQuery()).results[0].rejected for one in (gauge(180), noise())
    )


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (Samples.of_templates(TAUGHT[:8]), 'only one class, "0"'),
        (replace(Samples.of_templates(TAUGHT), empty_classes=["B"]), 'Class "B" has no sample'),
        (Samples.of_values([*gauges(3), ((), gauge(5))]), 'picture "4" has only a text label'),
        (Samples.of_values([*gauges(3), ((1, 2), gauge(5))]), "has 2 values, and the first"),
        (Samples.of_values([*gauges(3), ((np.inf,), gauge(5))]), "not a finite number"),
        (Samples.of_values([(range(n, n + 65), gauge(n)) for n in (1, 2)]), "from 1 to 64"),
        (Samples.of_values([((1,), gauge(n)) for n in (1, 2)]), "the same values"),
    ],
)
def test_unusable_labels_are_refused_ahead(samples, cause):
    with pytest.raises(UnusableSamplesError, match=cause):
        ENGINE.check(samples, RidgeOptions())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"code": "aqa"}, 'letter "q" is unknown'),
        ({"code": "aap+pp"}, "too long for the window of 31 x 45 pixels.* at most 4"),
        ({"code": "aaaa", "resolution": 200}, "Lower the resolution"),
        ({"lambda": 0}, '"lambda" cannot be 0'),
        ({"lambda_": 1}, "there are: .* lambda,"),
    ],
)
def test_unusable_options_are_refused_ahead(options, cause):
    with pytest.raises(InvalidOptionsError, match=cause):
        ENGINE.check(Samples.of_templates(TAUGHT), RidgeOptions.parse(options))


def test_states_that_do_not_fit_together_are_refused(state):
    for change in ({"code": "paaa"}, {"resolution": 3}, {"scheme": "one_versus_one"}):
        with pytest.raises(InvalidStateError):
            ENGINE.load(replace(state, options={**state.options, **change}))
    for name, array in state.arrays.items():
        if len(array):
            with pytest.raises(InvalidStateError):
                ENGINE.load(replace(state, arrays={**state.arrays, name: array[1:]}))
    with pytest.raises(InvalidStateError):
        ENGINE.load(replace(state, labels=["0", "1"]))


@pytest.fixture(scope="module")
def aligning():
    return learned(TAUGHT, align=True, channel="color", augmentation="none")


NUMBERS, SIDES = st.floats(-1e7, 1e7) | st.floats(-5, 60), st.floats(1e-3, 1e7) | st.floats(1, 60)
POSES = st.builds(Pose, NUMBERS, NUMBERS, NUMBERS, st.floats(1e-3, 1e3))
REGIONS = st.builds(Region, st.builds(Point, NUMBERS, NUMBERS), SIDES, SIDES, NUMBERS)


@given(st.integers(1, 60), st.integers(1, 60), st.lists(POSES | REGIONS, max_size=3))
def test_confidences_are_finite_at_any_place(aligning, width, height, places):
    classified = aligning.classify(noise(0, width, height), PlacesQuery(places=places))
    assert len(classified.results) == len(places)
    assert all(0 <= chance <= 1 for one in classified.results for chance in one.confidences)

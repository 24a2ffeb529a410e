"""Leave-out tests and comparisons."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teachline.client import Reason, Sample, Step
from teachline.engines.samples import Samples
from teachline.server.evaluation.splits import assign_folds, numbered
from tests.evaluating import QUICK, fill, named
from tests.failures import refused
from tests.gauges import character, characters, gauge, gauges
from tests.scenes import TEMPLATE, encoded


def folds_of(client, evaluation):
    return {one.image_name: one.fold for one in client.list_evaluated_samples(evaluation.id)}


def test_a_fold_gets_what_a_classifier_of_the_other_folds_says(client, name):
    samples = named([*characters("068", 4, sloppiness=3), ("", gauge(0)), ("", gauge(50))])
    client.create_pipeline(name, [Step("invert"), Step("pyramid_up")])
    how = {"parameters": QUICK, "pipeline": name}
    fill(client, name, samples)
    evaluation = client.evaluate(name, engine="ridge", folds=2, refit=True, **how)
    assert (evaluation.method, evaluation.folds) == ("folds", 2)
    tested = {one.image_name: one for one in client.list_evaluated_samples(evaluation.id)}
    assert len(tested) == evaluation.figures.sample_count == 14

    others = fill(client, f"{name}-rest", [one for one in samples if tested[one.name].fold == 2])
    client.learn(others, "ridge", **how)
    left_out = [one for one in samples if tested[one.name].fold == 1]
    assert Counter(one.label for one in left_out) == {"0": 2, "6": 2, "8": 2, "": 1}
    for one in left_out:
        result, own = client.classify(others, one.image), tested[one.name]
        assert (own.label, own.accepted) == (result.label, not result.rejected)
        assert own.confidence == pytest.approx(result.confidence, abs=1e-4)


@pytest.mark.parametrize("refit", [False, True])
def test_copies_cannot_vouch_for_each_other(client, name, refit):
    """The labels of noise cannot be learned, so all that is right beyond chance has leaked."""
    random, samples = np.random.default_rng(1), []
    for number in range(24):
        picture, label = random.integers(0, 256, (20, 20), np.uint8), "abc"[number % 3]
        copies = [picture, picture.copy(), encoded(picture, ".bmp"), np.rot90(picture).copy()]
        samples += [Sample(one, label, name=f"{number}-{n}") for n, one in enumerate(copies)]
    evaluation = client.evaluate(
        fill(client, name, samples), engine="ridge", parameters=QUICK, refit=refit, folds=2 * refit
    )
    assert (evaluation.method, evaluation.folds) == (("folds", 2) if refit else ("closed_form", 24))
    folds = folds_of(client, evaluation)
    assert all(fold == folds[key.split("-")[0] + "-0"] for key, fold in folds.items())
    assert any("copies of another: 72" in note for note in evaluation.notes)
    assert client.get_evaluation_report(evaluation.id, threshold=0).figures.recall < 0.6


def test_closed_form_finds_a_wrong_label_and_does_not_excuse_a_lone_class(client, name):
    samples = named([*characters("068", 10), ("0", character("6", 40)), ("7", character("7"))])
    evaluation = client.evaluate(fill(client, name, samples), engine="ridge", parameters=QUICK)
    assert (evaluation.method, evaluation.compute_ms) == ("closed_form", None)
    assert evaluation.parameters["code"] == "pp"
    (suspect,) = client.list_evaluated_samples(evaluation.id, "likely_wrong_label")
    assert (suspect.image_name, suspect.truth, suspect.label) == ("30.png", "0", "6")
    (lone,) = client.list_evaluated_samples(evaluation.id, truth="7")
    assert lone.outcome in ("wrong", "rejected")
    assert 'every sample of "7"' in evaluation.notes[-1]


def test_closed_form_judges_each_counter_example_without_itself(client, name):
    # The fit alone would learn to reject the 6 among the counter-examples.
    large = np.tile(gauge(20), (3, 3))
    others = [("", large), ("", character("6", 40)), ("", gauge(0)), ("", gauge(50))]
    samples = named([*others[:2], *characters("068", 10), *others[2:]])
    evaluation = client.evaluate(fill(client, name, samples), engine="ridge", parameters=QUICK)
    assert (evaluation.method, evaluation.figures.sample_count) == ("closed_form", 34)
    tested = client.list_evaluated_samples(evaluation.id, truth="", threshold=0.5)
    passed = {one.image_name: one.outcome == "false_hit" and one.label for one in tested}
    assert passed == {"0.png": False, "1.png": "6", "32.png": False, "33.png": False}


def test_counter_examples_beside_scenes_are_tested_window_by_window(client, name):
    client.create_training_set(name)
    for label, picture in characters("06", 2):
        image = client.create_image(name, np.pad(picture, 20, mode="edge"))
        client.create_model(name, label, image.id, window=(20, 20, 31, 45))
    client.create_image(name, np.tile(gauge(0), (3, 2)))
    evaluation = client.evaluate(name, engine="ridge", folds=2, parameters=QUICK)
    assert (evaluation.method, evaluation.figures.sample_count) == ("folds", 4 + 2 * 2)
    assert "to test the counter-examples" in evaluation.notes[0]


def test_regression_in_closed_form_keeps_each_estimate_with_its_truth(client, name):
    samples = [Sample(picture, values=(angle, 7)) for (angle,), picture in gauges(25)]
    samples.insert(3, Sample(character("8")))
    evaluation = client.evaluate(fill(client, name, samples), engine="ridge", parameters=QUICK)
    angle, constant = client.get_evaluation_report(evaluation.id, threshold=0).values
    assert (evaluation.task, angle.tolerance) == ("regress", pytest.approx(12))
    assert (evaluation.method, evaluation.figures.rightly_rejected) == ("closed_form", 1)
    assert angle.error.median < 1
    assert [band.count for band in angle.bands] == [8, 8, 9]
    assert [band.median for band in constant.bands] == [pytest.approx(7, abs=1e-3)]


def test_comparison_ranks_engines_on_the_same_folds_and_outlives_a_crash(client, name):
    fill(client, name, named(characters("147", 4, sloppiness=2)))
    seen, parameters = [], {**QUICK, "crash": True}
    engines = ["stencil", "correlation", "ridge", "cad"]
    comparison = client.compare(
        name, engines, folds=2, parameters=parameters, on_progress=seen.append
    )
    first, second = comparison.ranked
    assert {first.engine: first.task, second.engine: second.task} == {
        "ridge": "classify",
        "correlation": "find",
    }
    ranks = [(one.figures.misjudged_rate, one.compute_ms) for one in comparison.ranked]
    assert ranks[0] < ranks[1]
    assert folds_of(client, first) == folds_of(client, second)
    assert first.figures.sample_count == second.figures.sample_count == 12
    assert {one.engine: one.error.reason for one in comparison.unranked} == {
        "cad": Reason.NO_TRUTH,
        "stencil": Reason.JOB_INTERRUPTED,
    }
    assert [job.progress for job in seen] == sorted(job.progress for job in seen)
    assert any(job.stage.startswith("ridge: Fold 2 of 2") for job in seen)


def test_comparison_leaves_out_the_engines_that_do_another_job(client, name):
    fill(client, name, [Sample(picture, values=values) for values, picture in gauges(8)])
    comparison = client.compare(name, folds=2, parameters=QUICK)
    assert [one.engine for one in comparison.ranked] == ["ridge"]
    causes = {one.engine: str(one.error) for one in comparison.unranked}
    assert "estimates no values" in causes["shape"]


def test_what_cannot_be_tested_is_refused_before_a_job_starts(client, teller, parts, name):
    jobs = len(client.list_jobs())
    fill(client, name, [Sample(TEMPLATE, "a"), Sample(TEMPLATE, "a")])
    for reason, cause, training_set, options in [
        (Reason.TOO_FEW_PICTURES, "two different pictures", name, {"engine": "shape"}),
        (Reason.NO_TRUTH, "no scans with known poses", parts, {"engine": "cad"}),
        (Reason.NO_TRUTH, "no scans with known poses", teller, {"classifier": parts}),
        (Reason.NO_TRUTH, "no instance", parts, {"engine": "shape"}),
        (Reason.NOT_FOUND, "no engine", teller, {"engine": "none"}),
        (Reason.INVALID_FIELD, "folds must be", teller, {"engine": "shape", "folds": 1}),
        (
            Reason.INVALID_PARAMETER,
            "code",
            teller,
            {"engine": "ridge", "parameters": {"code": "x"}},
        ),
    ]:
        with refused(reason, cause):
            client.create_evaluation_job(training_set, **options)
    with refused(Reason.INVALID_PARAMETER, 'Unknown parameter "colour"'):
        client.create_comparison_job(teller, parameters={"colour": 1})
    with refused(Reason.NO_TRUTH, "No engine could be tested"):
        client.create_comparison_job(teller, ["cad"])
    assert len(client.list_jobs()) == jobs


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 15)), min_size=1, max_size=40),
    st.integers(2, 6),
    st.integers(0, 9),
)
def test_folds_keep_bags_whole_and_spread_each_class(pictures, count, seed):
    samples = Samples.of_templates([(label, TEMPLATE) for label, _ in pictures])
    bags = numbered(pictures)
    folds = assign_folds(samples, bags, count, seed)
    assert set(folds) == set(range(min(count, len(set(bags)))))
    assert len(set(zip(bags, folds, strict=True))) == len(set(bags))
    bags_of, folds_of_class = defaultdict(set), defaultdict(set)
    for (label, _), bag, fold in zip(pictures, bags, folds, strict=True):
        bags_of[label].add(bag)
        folds_of_class[label].add(fold)
    assert all(len(folds_of_class[key]) == min(count, len(own)) for key, own in bags_of.items())

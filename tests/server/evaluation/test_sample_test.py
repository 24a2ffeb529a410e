"""The figures of a sample test are those that real searches and scikit-learn give."""

import asyncio
from collections import Counter

import cv2
import numpy as np
import pytest
from sklearn import metrics

from teachline.client import AsyncClient, Reason, Region, Sample, Step
from tests.evaluating import QUICK, fill, named
from tests.failures import refused
from tests.gauges import character, characters, gauge, gauges
from tests.scenes import encoded

# Sloppy enough for errors and rejects. The classifier never saw a 9.
LABELLED = [
    *characters("0689", 15, first_seed=50, sloppiness=2.5),
    *[("", gauge(9 * n)) for n in range(3)],
    # A counter-example that is sure to pass, and a wrong label.
    ("", character("8", 90, sloppiness=0.3)),
    ("0", character("6", 91, sloppiness=0.3)),
]
TRUTH = np.array([label for label, _ in LABELLED])
KNOWN = np.isin(TRUTH, list("068"))


@pytest.fixture(scope="module")
def tested(client, teller):
    return client.evaluate(fill(client, "sloppy", named(LABELLED)), classifier=teller)


@pytest.fixture(scope="module")
def searched(client, teller):
    results = [client.classify(teller, picture) for _, picture in LABELLED]
    return [
        np.array([getattr(one, f) for one in results]) for f in ("label", "confidence", "rejected")
    ]


@pytest.mark.parametrize("threshold", [None, 0, 0.3, 0.9])
def test_figures_at_any_threshold(client, tested, searched, threshold):
    labels, confidences, rejected = searched
    answers = np.where(rejected if threshold is None else confidences < threshold, "", labels)
    report = client.get_evaluation_report(tested.id, threshold=threshold)
    assert report.matrix == Counter(zip(TRUTH, answers, strict=True))

    figures, taught = report.figures, [one for one in report.classes if one.taught]
    assert figures.sample_count == len(TRUTH)
    assert figures.error_rate == pytest.approx(np.mean((answers != "") & (answers != TRUTH)))
    assert figures.reject_rate == pytest.approx(np.mean(answers[KNOWN] == ""))
    assert figures.false_accept_rate == pytest.approx(np.mean(answers[~KNOWN] != ""))
    wanted = np.where(KNOWN, TRUTH, "")
    assert figures.misjudged_rate == pytest.approx(metrics.zero_one_loss(wanted, answers))
    for name, score in (("precision", metrics.precision_score), ("recall", metrics.recall_score)):
        each = score(TRUTH, answers, labels=list("068"), average=None)
        assert [getattr(one, name) for one in taught] == pytest.approx(each)
        overall = score(TRUTH, answers, labels=list("068"), average="micro")
        assert getattr(figures, name) == pytest.approx(overall)
    assert (figures == tested.figures) == (threshold is None)

    misjudged = client.list_evaluated_samples(tested.id, "misjudged", threshold=threshold)
    assert {one.image_name for one in misjudged} == {
        f"{number}.png" for number in np.flatnonzero(wanted != answers)
    }
    passes = [one.outcome != "rejected" for one in misjudged]
    assert passes == sorted(passes, reverse=True)
    for (truth, answer), count in report.matrix.items():
        cell = {"threshold": threshold, "truth": truth, "answer": answer}
        assert len(client.list_evaluated_samples(tested.id, **cell)) == count


def test_roc_and_histogram(client, tested, searched):
    labels, confidences, _ = searched
    right = labels == TRUTH
    report = client.get_evaluation_report(tested.id)
    assert report.roc_area == pytest.approx(metrics.roc_auc_score(right, confidences))
    for point in report.curve:
        accepted = confidences >= point.threshold
        assert point.true_positive_rate == pytest.approx(accepted[right].mean())
        assert point.false_positive_rate == pytest.approx(accepted[~right].mean())
        assert point.error_rate == pytest.approx(np.mean(accepted & ~right))
        assert point.reject_rate == pytest.approx(1 - accepted[KNOWN].mean())
    for field, chosen in (("right", right), ("wrong", ~right)):
        bins = Counter(np.minimum(19, (20 * confidences[chosen]).astype(int)))
        assert [getattr(one, field) for one in report.histogram] == [bins[n] for n in range(20)]
    as_eight = np.where(labels == "8", confidences, -1)
    of_eight = client.get_evaluation_report(tested.id, roc_label="8")
    assert of_eight.roc_area == pytest.approx(metrics.roc_auc_score(TRUTH == "8", as_eight))


def test_wrong_labels_are_suspected_and_untaught_classes_named(client, tested):
    suspects = client.list_evaluated_samples(tested.id, "likely_wrong_label")
    by_name = {one.image_name: one for one in suspects}
    assert {"63.png", "64.png"} <= by_name.keys()
    assert "9" not in {one.truth for one in suspects}
    swapped = by_name["64.png"]
    assert (swapped.truth, swapped.label, swapped.classes[0].label) == ("0", "6", "6")
    assert client.get_instance("sloppy", swapped.instance_id).image_id == swapped.image_id
    shown = cv2.imdecode(np.frombuffer(swapped.thumbnail, np.uint8), cv2.IMREAD_UNCHANGED)
    assert np.abs(shown.astype(int) - LABELLED[64][1]).mean() < 3
    (note,) = tested.notes
    assert 'not taught "9"' in note


def test_pictures_that_were_taught_are_told_even_in_another_file_and_after_export(
    client, teller, name
):
    client.import_version(client.export_version(teller), classifier=name)
    taught = Sample(encoded(character("6", 2), ".bmp"), "6", name="old")
    fill(client, name, [taught, Sample(character("6", 70), "6", name="new")])
    evaluation = client.evaluate(name, classifier=name)
    assert evaluation.taught_picture_count == 1
    assert "taught from 1 of these 2 pictures" in evaluation.notes[0]
    assert 'no sample of "0", "8"' in evaluation.notes[1]
    samples = client.list_evaluated_samples(evaluation.id)
    assert {one.image_name: one.taught_from for one in samples} == {"old": True, "new": False}


def test_pipeline_and_marks_in_a_scene_count_as_in_a_search(client, teller, name):
    client.create_pipeline(name, [Step("invert"), Step("resize", {"percent": 200})])
    client.learn(teller, "ridge", classifier=name, parameters=QUICK, pipeline=name)
    row = np.hstack([character(text, 30, sloppiness=3) for text in "608"])
    client.create_training_set(name)
    image = client.create_image(name, row)
    for place, text in enumerate("608"):
        client.create_model(
            name, text, image.id, window=(31 * place, 0, 31, 45), reference_point=(1, 2)
        )
    client.create_image(name, np.hstack([character("8", 31), gauge(0)[:1, :31].repeat(45, 0)]))
    evaluation = client.evaluate(name, classifier=name)
    *marked, first_tile, second_tile = client.list_evaluated_samples(evaluation.id)
    places = [Region((15 + 31 * place, 22), 31, 45) for place in range(3)]
    results = client.classify(name, row, places=places).results
    assert [(one.label, one.confidence) for one in marked] == [
        (text, pytest.approx(one.confidence)) for text, one in zip("608", results, strict=True)
    ]
    assert (first_tile.outcome, second_tile.outcome) == ("false_hit", "rightly_rejected")
    assert evaluation.pipeline == name


def test_regression_has_bands_and_a_tolerance(client, teller, name):
    fill(client, name, [Sample(picture, values=values) for values, picture in gauges(13)])
    client.learn(name, "ridge", parameters=QUICK)
    angles = np.repeat([-35.0, 5, 45], 6)
    pictures = [gauge(angle + (seed % 6 - 2) / 2, 100 + seed) for seed, angle in enumerate(angles)]
    samples = [Sample(p, values=[a]) for p, a in zip(pictures, angles, strict=True)]
    other = fill(client, f"{name}-test", [*samples, Sample(character("8"))])
    evaluation = client.evaluate(other, classifier=name, parameters={"min_score": 0.01})
    estimates = np.array([client.regress(name, picture).values[0] for picture in pictures])

    report = client.get_evaluation_report(evaluation.id, tolerance=0.75)
    (values,) = report.values
    assert values.error.median == pytest.approx(metrics.median_absolute_error(angles, estimates))
    assert values.error.rms == pytest.approx(metrics.root_mean_squared_error(angles, estimates))
    assert values.error.largest == pytest.approx(metrics.max_error(angles, estimates))
    for band, own in zip(values.bands, estimates.reshape(3, 6), strict=True):
        shown = [band.p5, band.p25, band.median, band.p75, band.p95]
        assert shown == pytest.approx(np.percentile(own, [5, 25, 50, 75, 95]))
    assert 0 < report.figures.wrong == np.sum(np.abs(estimates - angles) > 0.75)
    assert (evaluation.figures.correct, evaluation.figures.rightly_rejected) == (18, 1)
    (worst,) = client.list_evaluated_samples(evaluation.id, "misjudged", tolerance=0.75, limit=1)
    assert abs(worst.values[0] - worst.true_values[0]) == pytest.approx(values.error.largest)

    with refused(Reason.NO_TRUTH, "needs a vector label"):
        client.create_evaluation_job(teller, classifier=name)
    with refused(Reason.NO_TRUTH, "tells classes apart"):
        client.create_evaluation_job(name, classifier=teller)
    with refused(Reason.NO_TRUTH, "estimates 1 values, but an instance of the set has 2"):
        client.evaluate(
            fill(client, f"{name}-2", [Sample(gauge(0), values=[1, 2])]), classifier=name
        )


def test_asyncio_client_gives_the_same(client, server, tested):
    async def fetch():
        async with AsyncClient(server.address) as other:
            again = await other.evaluate("sloppy", classifier="teller")
            return again, await other.get_evaluation_report(tested.id, threshold=0.5)

    again, report = asyncio.run(fetch())
    assert again.figures == tested.figures
    assert report == client.get_evaluation_report(tested.id, threshold=0.5)


def test_bad_requests_are_refused(client, teller, tested, name):
    client.create_training_set(name)
    for reason, cause, training_set, options in [
        (Reason.NO_TRUTH, "no picture", name, {}),
        (Reason.NOT_FOUND, "nowhere", "nowhere", {}),
        (Reason.NOT_FOUND, "no version 9", teller, {"version": 9}),
        (Reason.INVALID_PARAMETER, "fixed when learning", teller, {"parameters": {"seed": 2}}),
        (Reason.UNSUPPORTED_TASK, "cannot find", teller, {"task": "find"}),
        (Reason.INVALID_FIELD, "with a pipeline", teller, {"pictures_processed": True}),
        (Reason.INVALID_FIELD, "for a leave-out test", teller, {"folds": 3}),
    ]:
        with refused(reason, cause):
            client.create_evaluation_job(training_set, classifier=teller, **options)
    for cause, options in [
        ("threshold", {"threshold": float("nan")}),
        ("threshold", {"threshold": 1.5}),
        ("only for .* a regression", {"tolerance": 1}),
        ("no class", {"roc_label": "7"}),
    ]:
        with refused(Reason.INVALID_FIELD, cause):
            client.get_evaluation_report(tested.id, **options)

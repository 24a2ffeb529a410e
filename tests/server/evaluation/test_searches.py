"""Finders and readers, against marks with planted faults."""

import numpy as np
import pytest

from teachline.client import Pose, Reason, Step
from teachline.engines import geometry
from tests.failures import refused
from tests.scenes import DARK, TEMPLATE, line, scene


def mark(client, name, picture, *poses, mask=None):
    """Mark brackets, with the model that the set has or a new one whose own instance goes."""
    if not client.list_models(name):
        first = client.create_image(name, TEMPLATE)
        client.create_model(name, "bracket", first.id)
        client.delete_image(name, first.id)
    (model,), image = client.list_models(name), client.create_image(name, picture, mask=mask)
    for x, y, angle_deg in poses:
        client.create_instance(name, model.id, image.id, Pose((x, y), angle_deg))


def brackets(*poses, seed=0):
    return scene(*(geometry.Pose(*pose) for pose in poses), seed=seed)


def test_hits_misses_false_hits_and_pose_errors(client, bracket, name):
    client.create_training_set(name)
    left, right = (150, 200, 30), (450, 250, -100)
    mark(client, name, brackets(left, right), (153, 204, 30), (450, 250, -98))
    mark(client, name, brackets(left), right)
    mark(client, name, brackets(left, seed=1), mask=np.ones((480, 640), np.uint8))
    half_hidden = brackets((300, 200, 0))
    half_hidden[:, 300:] = DARK
    mark(client, name, half_hidden, (300, 200, 0))
    (weak,) = client.find(bracket, half_hidden, min_score=0.4).matches

    min_score = round(weak.score + 0.05, 2)
    evaluation = client.evaluate(name, classifier=bracket, parameters={"min_score": min_score})
    report = client.get_evaluation_report(evaluation.id)
    assert report.matrix == {
        ("bracket", "bracket"): 2,
        ("bracket", ""): 2,
        ("", "bracket"): 1,
        ("", ""): 1,
    }
    figures = report.figures
    assert (figures.sample_count, figures.false_hits, figures.misjudged_pictures) == (5, 1, 2)
    assert (figures.precision, figures.recall) == pytest.approx((2 / 3, 2 / 4))
    assert report.position_error_px.largest == pytest.approx(5, abs=0.1)
    assert report.angle_error_deg.largest == pytest.approx(2, abs=0.1)
    assert report.scale_error.largest < 0.01
    (unmarked,) = client.list_evaluated_samples(evaluation.id, truth="", answer="bracket")
    assert np.mean(unmarked.corners, axis=0) == pytest.approx(left[:2], abs=0.1)

    lower = client.get_evaluation_report(evaluation.id, threshold=weak.score - 0.01)
    assert (lower.figures.correct, lower.figures.rejected) == (3, 1)
    with refused(Reason.INVALID_FIELD, "evaluate again with a lower parameter min_score"):
        client.get_evaluation_report(evaluation.id, threshold=0.1)


def test_folds_behind_a_pipeline_are_judged_in_the_pixels_of_the_set(client, name):
    client.create_training_set(name)
    for seed in range(3):
        poses = (150 + 9 * seed, 200, 0), (450, 250, 40 * seed)
        mark(client, name, brackets(*poses, seed=seed), *poses)
    client.create_pipeline(name, [Step("pyramid_down")])
    evaluation = client.evaluate(name, engine="shape", pipeline=name)
    assert (evaluation.folds, evaluation.figures.correct) == (3, 6)
    assert evaluation.figures.misjudged_rate == 0
    assert client.get_evaluation_report(evaluation.id).position_error_px.largest < 0.3
    samples = client.list_evaluated_samples(evaluation.id)
    assert len({(one.image_id, one.fold) for one in samples}) == 3


def test_character_errors_of_a_reader(client, digits, name):
    client.create_training_set(name)
    marks = {}
    for seed, text in enumerate(["2031", "4567", "89X0", "1234"]):
        image = client.create_image(name, line(text, seed=seed))
        marks[text] = client.teach_line(name, image.id, text)
    # One mark says 7 where a 6 is printed, X was not taught, and one character has no mark.
    client.update_instance(name, marks["4567"][2].id, model_id=marks["4567"][3].model_id)
    client.delete_instance(name, marks["1234"][3].id)
    evaluation = client.evaluate(name, classifier=digits)
    figures = evaluation.figures
    assert (evaluation.task, figures.sample_count, figures.misjudged_pictures) == ("read", 15, 3)
    assert (figures.correct, figures.rejected) == (13, 1)
    assert figures.misjudged_rate == pytest.approx(3 / 15)
    misjudged = client.list_evaluated_samples(evaluation.id, "misjudged")
    assert {(one.truth, one.label, one.outcome) for one in misjudged} == {
        ("7", "6", "wrong"),
        ("X", "", "rejected"),
        ("", "4", "false_hit"),
    }
    # An extra character stays in its line as a "?", however high the threshold is.
    strict = client.get_evaluation_report(evaluation.id, threshold=1).figures
    assert (strict.rejected, strict.false_hits) == (15, 1)
    assert client.evaluate(name, classifier=digits, task="find").figures.wrong == 1


def test_a_built_in_font_is_tested_by_reading(client, digits, name):
    client.learn("", "pattern", classifier=name, parameters={"font": "dot_matrix"})
    evaluation = client.evaluate(digits, classifier=name)
    assert (evaluation.task, evaluation.taught_picture_count) == ("read", 0)

"""The checks of the conformance suite for engines that classify or regress."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from teachline.engines import drawing
from teachline.engines.contract import (
    Classified,
    Classifier,
    Engine,
    LearnContext,
    LeavesOut,
    PlacesQuery,
    Regressor,
    Task,
)
from teachline.engines.errors import InvalidOptionsError, UnusableSamplesError
from teachline.engines.expectations import require, require_raises
from teachline.engines.geometry import Point, Pose, Region
from teachline.engines.samples import Image, Samples

_SIZE = 48, 40
_MIDDLE = Pose(23.5, 19.5)
_PARTS: dict[str, drawing.Outline] = {
    "bracket": drawing.BRACKET,
    "disc": [drawing.circle(0, 0, 60)],
    "wedge": [drawing.polygon((-80, -50), (80, 0), (-80, 50))],
}
_PART_SCALE = 0.2
_TOLERANCE_DEG = 3.0


def checks_for(engine: Engine[Any]) -> list[Callable[[Engine[Any]], None]]:
    """Return those that apply to an engine."""
    checks: list[Callable[[Engine[Any]], None]] = []
    if "classify" in engine.tasks:
        checks += [
            classifies_each_place_in_order,
            rejects_what_it_cannot_know,
            classifies_any_image,
        ]
        if isinstance(engine, LeavesOut):
            checks.append(leaves_out_whole_bags)
    if "regress" in engine.tasks:
        checks.append(regresses_each_place_in_order)
    return checks


def samples_for(task: Task) -> Samples:
    """Return three classes, or a bracket at known turns."""
    if task == "classify":
        turns = np.linspace(-4, 4, 6).tolist()
        return Samples.of_templates([(one, _crop(one, turn)) for one in _PARTS for turn in turns])
    turns = np.linspace(-30, 30, 21).tolist()
    return Samples.of_values([((turn, 100 - turn), _crop("bracket", turn)) for turn in turns])


def classifies_each_place_in_order(engine: Engine[Any]) -> None:
    """Poses, regions and whole images of any size work, and the confidences are chances."""
    classifier = cast(Classifier, _model(engine, "classify"))
    wedge, disc, bracket = Pose(60, 50, 120, 1.5), Pose(170, 40), Pose(150, 110, -90)
    scene = _picture((240, 160), [("wedge", wedge), ("disc", disc), ("bracket", bracket)])
    places = wedge, Region(Point(170, 40), *_SIZE), Region(Point(150, 110), *_SIZE, -90)
    classified = classifier.classify(scene, PlacesQuery(places=places))
    require(_accepted(classified) == ["wedge", "disc", "bracket"], "the classes are wrong")
    for one in classified.results:
        chances = dict(zip(classified.labels, one.confidences, strict=True))
        require(chances[one.label] == one.confidence == max(chances.values()), "it is not the best")
        require(min(one.confidences) >= 0 and sum(one.confidences) <= 1 + 1e-6, "bad confidences")
    one_region = classifier.classify(scene, PlacesQuery(region=places[1]))
    require(_accepted(one_region) == ["disc"], "the region is ignored")
    require(not classifier.classify(scene, PlacesQuery(places=[])).results, "a result for no place")
    larger = _picture((96, 80), [("wedge", Pose(47.5, 39.5, 0, 2))])
    require(_accepted(classifier.classify(larger, PlacesQuery())) == ["wedge"], "size counts")
    late = classifier.classify(scene, PlacesQuery(places=places * 100, deadline=0))
    require(late.cut_short or len(late.results) == 300, "results are missing without a word")


def rejects_what_it_cannot_know(engine: Engine[Any]) -> None:
    """Blank frames, noise and places outside are rejected, by `min_score` alone."""
    classifier, disc = cast(Classifier, _model(engine, "classify")), _crop("disc", 0)
    noise = np.random.default_rng(0).integers(0, 256, (50, 70), np.uint8)
    blanks = [np.full(shape, 255, np.uint8) for shape in ((1, 1), (3, 700), (479, 641))]
    for image in (noise, *blanks):
        require(not _accepted(classifier.classify(image, PlacesQuery())), "junk is accepted")
    outside = PlacesQuery(places=[Pose(-900, 0), Pose(23.5, 1e7)])
    require(not _accepted(classifier.classify(disc, outside)), "a place outside is accepted")
    lenient, unknown = (PlacesQuery(overrides={key: 0}) for key in ("min_score", "no_such_option"))
    require(bool(_accepted(classifier.classify(noise, lenient))), "min_score is ignored")
    require_raises(InvalidOptionsError, lambda: classifier.classify(disc, unknown))


def classifies_any_image(engine: Engine[Any]) -> None:
    """Colour, padded rows and read-only memory work, also side by side."""
    classifier, wedge = cast(Classifier, _model(engine, "classify")), _crop("wedge", 1)
    padded = np.pad(wedge, ((0, 0), (0, 3)))[:, :-3]
    padded.flags.writeable = False
    images = [wedge, padded, np.dstack([wedge] * 3), _crop("disc", 1)] * 4
    alone = [classifier.classify(image, PlacesQuery()) for image in images]
    require([_accepted(one) for one in alone[:3]] == [["wedge"]] * 3, "the kind of image counts")
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda one: classifier.classify(one, PlacesQuery()), images))
    require(alone == together, "results differ between threads")


def leaves_out_whole_bags(engine: Engine[Any]) -> None:
    """A class that lies wholly in one bag cannot be known without that bag."""
    assert isinstance(engine, LeavesOut)
    samples, options = samples_for("classify"), engine.options.parse({})
    true = [model.label for model, _ in samples.instances()]
    outcome = cast(Classified, engine.leave_out(samples, options, LearnContext()).outcome)
    require([one.label for one in outcome.results] == true, "left-out classes are wrong")
    bags = [-1 if label == "disc" else index for index, label in enumerate(true)]
    outcome = cast(Classified, engine.leave_out(samples, options, LearnContext(), bags).outcome)
    require("disc" not in _accepted(outcome), "a bag is on both sides")


def regresses_each_place_in_order(engine: Engine[Any]) -> None:
    """Values between the taught ones are estimated, and unusable labels are refused."""
    regressor = cast(Regressor, _model(engine, "regress"))
    scene = _picture((200, 90), [("bracket", Pose(50, 40, 16.5)), ("bracket", Pose(130, 45, 80))])
    places = Pose(50, 40), Pose(130, 45, 90), Pose(-900, 0)
    *seen, outside = regressor.regress(scene, PlacesQuery(places=places)).results
    values, true = [one.values for one in seen], [(16.5, 83.5), (-10, 110)]
    require(np.allclose(values, true, rtol=0, atol=_TOLERANCE_DEG), "the values are wrong")
    require(outside.rejected and not any(one.rejected for one in seen), "the rejects are wrong")
    samples, options = samples_for("regress"), engine.options.parse({})
    first, *others = samples.models
    for bad in ((), (1.0,), (1.0, np.nan)):
        spoiled = replace(first, instances=[replace(first.instances[0], values=bad)])
        learn = partial(engine.learn, replace(samples, models=[spoiled, *others]), options)
        require_raises(UnusableSamplesError, partial(learn, LearnContext()))


def _model(engine: Engine[Any], task: Task) -> object:
    return engine.load(engine.learn(samples_for(task), engine.options.parse({}), LearnContext()))


def _accepted(classified: Classified) -> list[str]:
    return [one.label for one in classified.results if not one.rejected]


def _crop(label: str, angle_deg: float) -> Image:
    return _picture(_SIZE, [(label, _MIDDLE._replace(angle_deg=angle_deg))])


def _picture(size: tuple[int, int], parts: Sequence[tuple[str, Pose]]) -> Image:
    canvas = np.full(size[::-1], 50, np.float32)
    for label, pose in parts:
        drawing.draw(canvas, _PARTS[label], pose._replace(scale=pose.scale * _PART_SCALE), 200)
    return drawing.photograph(canvas, noise=1, seed=round(abs(1000 + 10 * parts[0][1].angle_deg)))

"""The checks that every engine must pass. Run each of `checks_for(engine)` in your own tests."""

import json
import math
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, cast

import numpy as np

from teachline.engines import conformance_clouds, conformance_places, drawing
from teachline.engines.contract import (
    Engine,
    Finder,
    FindQuery,
    LearnContext,
    Reader,
    ReadQuery,
    State,
)
from teachline.engines.errors import InvalidOptionsError, InvalidStateError, UnusableSamplesError
from teachline.engines.expectations import ConformanceError as ConformanceError
from teachline.engines.expectations import require as _require
from teachline.engines.expectations import require_raises as _require_raises
from teachline.engines.geometry import Point, Pose, Region, Window
from teachline.engines.samples import Image, SampleImage, SampleInstance, SampleModel, Samples
from teachline.engines.text import fonts

Check = Callable[[Engine[Any]], None]

_LABEL = "bracket"
# The reference point is off centre, and x and y differ, so that mix-ups show.
_WINDOW = Window(180, 140, Point(90 - 30, 70 + 10))
_PARTS = (Point(400, 110), Point(130, 290))
_TOLERANCE_PX = 1.5


def checks_for(engine: Engine[Any]) -> list[Check]:
    """Return the checks that apply to an engine's tasks."""
    checks: list[Check] = [
        declares_its_options,
        learns_the_same_plain_state_twice,
        refuses_unusable_samples,
        refuses_a_damaged_state,
        frees_its_memory_at_once,
    ]
    if "find" in engine.tasks:
        checks += [
            reports_reference_points_and_corners,
            obeys_the_query,
            takes_any_image,
            says_when_it_was_cut_short,
            is_thread_safe,
        ]
    if "read" in engine.tasks:
        checks += [reads_lines_and_hides_no_mark, reads_any_image]
    return checks + conformance_places.checks_for(engine) + conformance_clouds.checks_for(engine)


def declares_its_options(engine: Engine[Any]) -> None:
    """Each option has a default and a sentence, and unknown ones are refused."""
    _require(bool(engine.summary and engine.tasks), "it has no summary or no tasks")
    for spec in engine.options.describe():
        _require(spec.description.endswith("."), f"option {spec.name} has no sentence")
    engine.options.parse({})
    _require_raises(InvalidOptionsError, lambda: engine.options.parse({"no_such_option": 1}))


def learns_the_same_plain_state_twice(engine: Engine[Any]) -> None:
    """Learning is repeatable, reports its progress, and yields only data that can be stored."""
    progress: list[float] = []
    context = LearnContext(lambda share_done, stage: progress.append(share_done))
    first, second = _learn(engine, context), _learn(engine)
    _require(bool(progress) and all(0 <= share <= 1 for share in progress), "bad progress")
    samples = _samples(engine)
    taught = {model.label for model in samples.models} | {mesh.label for mesh in samples.meshes}
    labels = [] if samples.has_values else sorted(taught)
    _require(list(first.labels) == labels, "the labels are wrong")
    _require(json.loads(json.dumps(first.details)) == second.details, "the details vary")
    _require(engine.options.parse(first.options).values() == second.options, "the options vary")
    for name, array in first.arrays.items():
        _require(array.dtype.kind in "biuf", f"array {name} is not of numbers")
        _require(np.array_equal(array, second.arrays[name]), f"array {name} varies")
    _require(engine.load(first).memory_bytes > 0, "the model reports no memory")


def refuses_unusable_samples(engine: Engine[Any]) -> None:
    """A flat picture teaches nothing."""
    flat = Samples.of_templates([(_LABEL, np.full((60, 80), 128, np.uint8))])
    options = engine.options.parse({})
    _require_raises(UnusableSamplesError, lambda: engine.learn(flat, options, LearnContext()))


def refuses_a_damaged_state(engine: Engine[Any]) -> None:
    """A state may come from anyone's file."""
    state = _learn(engine)
    emptied = {name: array.ravel()[:0] for name, array in state.arrays.items()}
    _require_raises(InvalidStateError, lambda: engine.load(replace(state, arrays={})))
    _require_raises(InvalidStateError, lambda: engine.load(replace(state, arrays=emptied)))


def frees_its_memory_at_once(engine: Engine[Any]) -> None:
    """A model in a reference cycle would outstay the server's memory budget."""
    unloaded = weakref.ref(engine.load(_learn(engine)))
    _require(unloaded() is None, "an unused model is not freed")


def reports_reference_points_and_corners(engine: Engine[Any]) -> None:
    """Results follow the conventions."""
    found = _finder(engine).find(_scene(_PARTS), FindQuery())
    _require(not found.cut_short, "a plain search was cut short")
    scores = [match.score for match in found.matches]
    _require(scores == sorted(scores, reverse=True), "matches are not best first")
    _require(_same_places([m.pose[:2] for m in found.matches], _PARTS), "the positions are wrong")
    for match in found.matches:
        _require(match.label == _LABEL and 0 <= match.score <= 1, "bad label or score")
        _require(abs(match.pose.angle_deg) < 2, "the angle is wrong")
        expected = _WINDOW.corners(match.pose)
        _require(np.allclose(match.corners, expected, atol=_TOLERANCE_PX), "the corners are wrong")


def obeys_the_query(engine: Engine[Any]) -> None:
    """Modes, limits, regions and overrides work."""
    finder, scene = _finder(engine), _scene(_PARTS)

    def places(**query: Any) -> list[tuple[float, ...]]:
        return [match.pose[:2] for match in finder.find(scene, FindQuery(**query)).matches]

    upper, lower = _PARTS
    upwards = Region(Point(280, 200), 560, 400, scan_direction="up")
    _require(len(places(mode="best")) == len(places(max_results=1)) == 1, "too many matches")
    _require(_same_places(places(mode="first"), [upper]), "first is not the topmost")
    _require(_same_places(places(mode="first", region=upwards), [lower]), "the scan is ignored")
    _require(_same_places(places(region=Region(lower, 9, 9, 30)), [lower]), "the region is wrong")
    _require(places(region=Region(Point(-900, 0), 9, 9)) == [], "a region outside has matches")
    _require(len(places(overrides={"min_score": 0.6})) == 2, "min_score cannot be overridden")
    _require_raises(InvalidOptionsError, lambda: places(overrides={"no_such_option": 1}))


def takes_any_image(engine: Engine[Any]) -> None:
    """Colour, padded rows and read-only memory work, and empty frames have no matches."""
    finder, scene = _finder(engine), _scene(_PARTS)
    padded = np.pad(scene, ((0, 0), (0, 3)))[:, :-3]
    padded.flags.writeable = False
    for image in (padded, np.dstack([scene] * 3), scene[:399, :557]):
        _require(len(finder.find(image, FindQuery()).matches) == 2, f"misses in {image.shape}")
    for shape in ((1, 1), (3, 700), (700, 9), (479, 641)):
        for grey in (0, 255):
            blank = np.full(shape, grey, np.uint8)
            _require(not finder.find(blank, FindQuery()).matches, f"a match in a blank {shape}")


def says_when_it_was_cut_short(engine: Engine[Any]) -> None:
    """Past its deadline a search may stop, but must then say so."""
    found = _finder(engine).find(_scene(_PARTS), FindQuery(deadline=0))
    _require(found.cut_short or len(found.matches) == 2, "matches are missing without a word")


def is_thread_safe(engine: Engine[Any]) -> None:
    """Searches that run side by side give what they give alone."""
    finder = _finder(engine)
    scenes = [_scene(_PARTS[: number % 3]) for number in range(12)]
    alone = [finder.find(scene, FindQuery()) for scene in scenes]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda scene: finder.find(scene, FindQuery()), scenes))
    _require(alone == together, "results differ between threads")


def reads_lines_and_hides_no_mark(engine: Engine[Any]) -> None:
    """Lines come top first, an untaught character reads as ?, and a region starts a line."""
    reader, page = _reader(engine), _page()
    upper, lower = reader.read(page, ReadQuery()).tokens
    _require((upper.text, lower.text) == ("2073", "3?20"), "the lines are wrong")
    _require(lower.characters[1].flaw is not None, "an untaught character has no flaw")
    _require(math.dist(upper.characters[0].position, (60, 40)) < _TOLERANCE_PX, "bad position")
    second = Region(upper.characters[1].position, 9, 9)
    (rest,) = reader.read(page, ReadQuery(region=second)).tokens
    _require(rest.text == "073", "the region is wrong")
    late = reader.read(page, ReadQuery(deadline=0))
    _require(late.cut_short or len(late.tokens) == 2, "lines are missing without a word")


def reads_any_image(engine: Engine[Any]) -> None:
    """Colour works, blank frames have no text, and readings side by side do not differ."""
    reader, page = _reader(engine), _page()
    blanks = [np.full(shape, 255, np.uint8) for shape in ((1, 1), (3, 700), (700, 9), (479, 641))]
    with ThreadPoolExecutor(4) as threads:
        images = [page, np.dstack([page] * 3)] * 4 + blanks
        readings = list(threads.map(lambda image: reader.read(image, ReadQuery()), images))
    _require(all(one == readings[0] for one in readings[:8]), "results differ")
    _require(not any(one.tokens for one in readings[8:]), "text in a blank frame")


def _printed(size: tuple[int, int], *lines: tuple[str, Pose]) -> Image:
    inked = sum(fonts.print_text(size, text, at, fonts.Style()) for text, at in lines)
    return drawing.photograph(np.asarray(210 - 160 * inked, np.float32), noise=1)


def _page() -> Image:
    return _printed((260, 150), ("2073", Pose(60, 40)), ("3K20", Pose(60, 100)))


def _reader(engine: Engine[Any]) -> Reader:
    crops = [(one, _printed((31, 45), (one, Pose(15, 22)))) for one in "0237"]
    state = engine.learn(Samples.of_templates(crops), engine.options.parse({}), LearnContext())
    return cast(Reader, engine.load(state))


def _scene(reference_points: Sequence[Point]) -> Image:
    canvas = np.full((400, 560), 50, np.float32)
    for x, y in reference_points:
        drawing.draw(canvas, drawing.BRACKET, Pose(x + 30, y - 10), 200)
    return drawing.photograph(canvas, noise=1)


def _samples(engine: Engine[Any]) -> Samples:
    if "find3d" in engine.tasks:
        return conformance_clouds.samples(_LABEL)
    if set(engine.tasks) <= {"classify", "regress"}:
        return conformance_places.samples_for(engine.tasks[0])
    taught_at = Point(250, 200)
    model = SampleModel(_LABEL, _WINDOW, [SampleInstance(0, Pose(*taught_at))])
    return Samples([SampleImage(_scene([taught_at]))], [model])


def _learn(engine: Engine[Any], context: LearnContext | None = None) -> State:
    return engine.learn(_samples(engine), engine.options.parse({}), context or LearnContext())


def _finder(engine: Engine[Any]) -> Finder:
    return cast(Finder, engine.load(_learn(engine)))


def _same_places(found: Sequence[Sequence[float]], true: Sequence[Point]) -> bool:
    near = [any(math.dist(place, point) < _TOLERANCE_PX for place in found) for point in true]
    return len(found) == len(true) and all(near)

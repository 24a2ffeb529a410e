"""Asks a model about one picture, as a search would, and notes each answer beside the truth."""

import heapq
import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from teachline.engines.contract import (
    Character,
    Classified,
    FindQuery,
    Match,
    PlacesQuery,
    ReadQuery,
    Regressed,
    Task,
)
from teachline.engines.geometry import Point, Pose, Region, Window
from teachline.engines.options import Values
from teachline.engines.samples import UNNAMED_CLASS, SampleImage
from teachline.server.evaluation import pairing
from teachline.server.evaluation.marks import Mark, Truth, no_truth
from teachline.v1.evaluation_pb2 import EvaluatedSample

Answer = TypeVar("Answer")
# How far a match may lie from its mark, as a share of the mark's size. Characters are narrow.
_FIND_REACH, _READ_REACH = 0.25, 0.5
# A second search goes down to this share of the threshold, so that lower ones can be judged.
_WEAK_SHARE = 0.8
_MOST_TILES, _LISTED_CLASSES = 4, 5


class Examiner:
    """Collects the samples of a test, and what else it learns on the way."""

    def __init__(self, truth: Truth, task: Task) -> None:
        self.truth, self.task = truth, task
        self.samples: list[list[EvaluatedSample]] = [[] for _ in truth.marks]
        self.seconds: list[float] = []
        self.lowest_threshold = 0.0
        self.cut_short_count = 0
        self._tile = None if truth.is_cropped else _typical_size(truth.all_marks)

    def examine(
        self, model: Any, min_score: float, overrides: Values, picture: int, image: SampleImage
    ) -> None:
        """Test one picture. `min_score` is the model's own threshold, or 0 if it names none."""
        if self.task == "find":
            samples = self._find(model, min_score, overrides, picture, image)
        elif self.task == "read":
            samples = self._read(model, min_score, overrides, picture, image)
        else:
            samples = self._judge(model, overrides, picture, image)
        self.samples[picture] = samples

    def take(self, outcome: Classified | Regressed) -> None:
        """Note the results for the whole set, in the order of `LeftOut`."""
        unmarked = itertools.count(len(self.truth.all_marks))
        for picture, marks in enumerate(self.truth.marks):
            self.samples[picture] = [
                _judged(_of_mark(one), outcome, one.index_in_set) for one in marks
            ] or [_judged(_of_region(self.truth.whole(picture)), outcome, next(unmarked))]

    def _timed(self, ask: Callable[..., Answer], *arguments: object) -> Answer:
        started = time.process_time()
        answer = ask(*arguments)
        self.seconds.append(time.process_time() - started)
        return answer

    def _judge(
        self, model: Any, overrides: Values, picture: int, image: SampleImage
    ) -> list[EvaluatedSample]:
        marks = self.truth.marks[picture]
        regions = [mark.region for mark in marks] or self._counter_examples(picture, image)
        if not regions:
            return []
        # Behind a pipeline, only the whole picture stands for the whole output.
        is_whole = regions == [self.truth.whole(picture)]
        query = PlacesQuery(places=None if is_whole else regions, overrides=overrides)
        outcome = self._timed(getattr(model, self.task), image.pixels, query)
        samples = list(map(_of_mark, marks) if marks else map(_of_region, regions))
        return [_judged(sample, outcome, index) for index, sample in enumerate(samples)]

    def _counter_examples(self, picture: int, image: SampleImage) -> list[Region]:
        """A whole scene would be too easy to reject, so it is cut to the size of the samples."""
        whole = self.truth.whole(picture)
        if self._tile is None:
            return [whole]
        width, height = min(self._tile[0], whole.width), min(self._tile[1], whole.height)

        def spread(length: float, size: float) -> list[float]:
            count = min(_MOST_TILES, int(length // size))
            return [(step + 0.5) * length / count - 0.5 for step in range(count)]

        centers = itertools.product(spread(whole.width, width), spread(whole.height, height))
        unmasked = (Point(*one) for one in centers if not _is_masked(image, Point(*one)))
        return [Region(center, width, height) for center in unmasked]

    def _find(
        self, model: Any, min_score: float, overrides: Values, picture: int, image: SampleImage
    ) -> list[EvaluatedSample]:
        found = self._timed(model.find, image.pixels, FindQuery(overrides=overrides))
        self.cut_short_count += found.cut_short
        matches = list(found.matches)
        if min_score:
            lowest = round(_WEAK_SHARE * min_score, 2)
            self.lowest_threshold = max(self.lowest_threshold, lowest)
            lenient = FindQuery(overrides={**overrides, "min_score": lowest})
            weak = model.find(image.pixels, lenient).matches
            matches += [match for match in weak if match.score < min_score]
        samples = []
        for sample, mark, index in self._paired(picture, image, matches, _FIND_REACH):
            if index is not None:
                match = matches[index]
                sample.label, sample.confidence = match.label, match.score
                sample.accepted = index < len(found.matches)
                if mark:
                    sample.angle_error_deg = pairing.angle_error(mark, match)
                    sample.scale_error = pairing.scale_error(mark, match)
            samples.append(sample)
        return samples

    def _read(
        self, model: Any, min_score: float, overrides: Values, picture: int, image: SampleImage
    ) -> list[EvaluatedSample]:
        query = ReadQuery(overrides=overrides, wants_single=self.truth.is_cropped)
        reading = self._timed(model.read, image.pixels, query)
        self.cut_short_count += reading.cut_short
        self.lowest_threshold = max(self.lowest_threshold, min_score)
        characters: list[Character] = [one for line in reading.tokens for one in line.characters]
        characters.sort(key=lambda one: -one.score)
        matches = [Match(c.label, Pose(*c.position), c.score, c.corners) for c in characters]
        samples = []
        for sample, mark, index in self._paired(picture, image, matches, _READ_REACH):
            if index is not None:
                one = characters[index]
                _list(sample, [(one.label, one.score), (one.runner_up, one.runner_up_score)])
                # Where nothing is marked, even an unreadable character spoils its line.
                if not mark or (one.text == one.label and one.score >= min_score):
                    sample.label, sample.confidence, sample.accepted = one.text, one.score, True
            samples.append(sample)
        return samples

    def _paired(
        self, picture: int, image: SampleImage, matches: Sequence[Match], reach: float
    ) -> list[tuple[EvaluatedSample, Mark | None, int | None]]:
        """Return a sample for each mark and each other match, with the index of its match."""
        marks = self.truth.marks[picture]
        # A crop does not say where in it the part lies.
        pairs = pairing.pair(marks, matches, 1.0 if self.truth.is_cropped else reach)
        match_of = {mark: index for index, mark in enumerate(pairs)}
        paired: list[tuple[EvaluatedSample, Mark | None, int | None]] = []
        for number, mark in enumerate(marks):
            sample, index = _of_mark(mark), match_of.get(number)
            if index is not None:
                sample.position_error_px = pairing.position_error(mark, matches[index])
            paired.append((sample, mark, index))
        for index, match in enumerate(matches):
            if pairs[index] is None and not _is_masked(image, pairing.middle_of(match)):
                # A picture without marks is one sample, which its best match stands for.
                paired.append((_at(match.corners, extra=bool(paired)), None, index))
        return paired or [(_of_region(self.truth.whole(picture)), None, None)]


def _judged(
    sample: EvaluatedSample, outcome: Classified | Regressed, index: int
) -> EvaluatedSample:
    if isinstance(outcome, Classified):
        sample.label, sample.confidence, rejected, confidences = outcome.results[index]
        ranked = zip(outcome.labels, confidences, strict=True)
        _list(sample, heapq.nlargest(_LISTED_CLASSES, ranked, key=lambda entry: entry[1]))
    else:
        values, sample.confidence, rejected = outcome.results[index]
        if sample.truth and len(values) != len(sample.true_values):
            raise no_truth(
                f"The classifier estimates {len(values)} values, but an instance of the set has "
                f"{len(sample.true_values)}. Test it on labels of the kind that it was taught."
            )
        sample.label = sample.truth or UNNAMED_CLASS
        sample.values.extend(values)
    sample.accepted = not rejected
    return sample


def _list(sample: EvaluatedSample, classes: Iterable[tuple[str, float]]) -> None:
    for label, confidence in classes:
        if label:
            sample.classes.add(label=label, confidence=confidence)


def _of_mark(mark: Mark) -> EvaluatedSample:
    corners = mark.window.corners(mark.pose)
    return _at(corners, instance_id=mark.id, truth=mark.label, true_values=mark.values)


def _of_region(region: Region) -> EvaluatedSample:
    window = Window.centered(round(region.width), round(region.height))
    return _at(window.corners(Pose(*region.center)))


def _at(corners: Iterable[Point], **known: Any) -> EvaluatedSample:
    sample = EvaluatedSample(**known)
    for x, y in corners:
        sample.corners.add(x=x, y=y)
    return sample


def _typical_size(marks: Sequence[Mark]) -> tuple[int, int]:
    width = statistics.median_low(mark.window.width for mark in marks)
    return width, statistics.median_low(mark.window.height for mark in marks)


def _is_masked(image: SampleImage, point: Point) -> bool:
    if image.mask is None:
        return False
    height, width = image.mask.shape
    row, column = min(max(round(point.y), 0), height - 1), min(max(round(point.x), 0), width - 1)
    return bool(image.mask[row, column])

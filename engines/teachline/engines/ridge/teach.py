"""Learns a predictor, and tests it on examples that it leaves out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from teachline.engines.augmentation import random_views
from teachline.engines.contract import Classified, LearnContext, LeftOut, PlacesQuery, Regressed
from teachline.engines.ridge import choosing
from teachline.engines.ridge.basis import Basis, Projected, Projection
from teachline.engines.ridge.confidence import LEAST_MIN_SCORE, Calibration, radii_of
from teachline.engines.ridge.examples import Examples, alone, gather, shrunk
from teachline.engines.ridge.features import Extractor, Vectors
from teachline.engines.ridge.fitting import Problem
from teachline.engines.ridge.labels import class_labels, common_mask, typical_window
from teachline.engines.ridge.model import RidgeClassifier, RidgeRegressor
from teachline.engines.ridge.options import RidgeOptions
from teachline.engines.samples import Samples
from teachline.engines.tikhonov import Indexes, Matrix, chunks

# Few examples get many copies, up to the first number of rows; many get a few, up to the second.
_MOST_COPIES, _FEW_COPIES = 16, 4
_ROWS_OF_FEW, _ROWS_OF_MANY = 10_000, 400_000
# The numbers in all rows of a linear fit.
_MOST_NUMBERS = 250_000_000
# Centres of more numbers in all are reduced to the axes that matter most.
_CENTER_NUMBERS, _LEAST_AXES = 512_000, 128
_ROWS_FOR_AXES = 3000
_EXAMPLES_FOR_CONFIDENCE = 4000
# A few examples hardly show how a class varies, so what lies within this share of the usual
# distance between examples is not strange. The share shrinks for a class of more examples.
_LEAST_RADIUS, _FEW_EXAMPLES = 0.25, 5


class _Tested(NamedTuple):
    """The weights, and the outputs and nearest distances of examples that were left out."""

    weights: Vectors
    outputs: Matrix
    distances: Matrix


class Lesson:
    """Checked samples, brought as far as the fit: read, filtered with chosen options, projected."""

    def __init__(
        self, samples: Samples, options: RidgeOptions, context: LearnContext, bags: Sequence[int]
    ) -> None:
        self._context, self._labels = context, class_labels(samples)
        self._instances, window = len(samples.instances()), typical_window(samples)
        given = Extractor(options, window, common_mask(samples, window))
        # A crop is shrunk to no less than half of this.
        longest = 3 * max(max(one.retina_shape) for one in choosing.starts(given, self._instances))
        shrink = partial(shrunk, longest=longest, bilinear=options.interpolation == "bilinear")
        report = self._stage("Reading pictures", 0, 0.1)
        examples, self._unmarked = gather(samples, window, shrink, bags, report)
        self._samples, self._bagged = samples, examples
        if 2 * len(examples.testable()) <= len(examples):
            # Most classes are marked in one picture each, so only instances can be left out.
            examples = alone(examples)
        chosen = choosing.choose(given, examples, self._stage("Choosing parameters", 0.1, 0.3))
        self._extractor = replace(given, options=chosen)
        random = np.random.default_rng(options.seed)
        self._projection, self._rows = self._filtered(examples, random)
        vectors = self._rows.vectors
        self._problem = Problem(examples, vectors, chosen.kernel_width, chosen.lambda_ or 1.0)
        self._selection = self._problem.select(_most_centers(self._extractor), random)
        self._basis = Basis(vectors[self._selection.centers], chosen.kernel_width)
        self._calibrating = random.permutation(examples.testable())[:_EXAMPLES_FOR_CONFIDENCE]

    def learn(self) -> RidgeClassifier | RidgeRegressor:
        """Return the model."""
        return self._model(self._test(self._problem, self._calibrating))

    def leave_out(self) -> LeftOut:
        """Return what each sample gets without its bag."""
        tested = self._test(
            replace(self._problem, examples=self._bagged), np.arange(len(self._bagged))
        )
        weights, outputs, distances = tested
        if self._problem.examples is self._bagged:
            some = self._calibrating
            model = self._model(_Tested(weights, outputs[some], distances[some]))
        else:
            model = self.learn()
        options, asked = model.extractor.options, [*range(self._instances), *self._unmarked]
        own = outputs[asked], distances[asked], options.min_score or 0.0
        if isinstance(model, RidgeClassifier):
            return LeftOut(Classified(model.labels, model.results(*own)), options.values())
        results, images = model.results(*own), self._samples.images
        # A regressor learns nothing from a picture without instances, so it is simply asked.
        marked = {instance.image for _, instance in self._samples.instances()}
        for picture in sorted(set(range(len(images))) - marked):
            results += model.regress(images[picture].pixels, PlacesQuery()).results
        return LeftOut(Regressed(results), options.values())

    def _stage(self, name: str, start: float, end: float) -> Callable[[float], None]:
        context = self._context
        return lambda share_done: context.report(start + share_done * (end - start), name)

    def _filtered(
        self, examples: Examples, random: np.random.Generator
    ) -> tuple[Projection, Projected]:
        """Return the projection, and a row for each copy of each example."""
        extractor, report = self._extractor, self._stage("Filtering", 0.3, 0.45)
        options, copies = extractor.options, _copies(extractor, len(examples))
        views = random_views(options.augmentation or "none", len(examples), copies, random)
        if options.kernel == "linear":
            nothing = np.zeros((1, extractor.count), np.float32)
            projection = Projection(nothing[0], nothing[:0])
        else:
            some = random.permutation(len(examples))[:_ROWS_FOR_AXES]
            features = examples.some(some).features(
                extractor, views[some, : _ROWS_FOR_AXES // len(some)].copy()
            )
            centers = min(options.max_centers, copies * len(examples))
            projection = Projection.of(features, max(_LEAST_AXES, _CENTER_NUMBERS // centers))
        parts = []
        for some in np.array_split(np.arange(len(examples)), math.ceil(len(examples) / 100)):
            report(some[0] / len(examples))
            parts.append(projection.apply(examples.some(some).features(extractor, views[some])))
        return projection, Projected(*map(np.concatenate, zip(*parts, strict=True)))

    def _test(self, problem: Problem, wanted: Indexes) -> _Tested:
        scheme, report = self._extractor.options.scheme, self._stage("Fitting", 0.45, 0.95)
        weights, outputs = problem.fit(self._selection, wanted, scheme, report)
        groups, nearest = problem.per_row(problem.examples.groups), [np.zeros(0)]
        for rows in chunks(wanted * problem.copies):
            squared = self._basis.squared_distances(self._rows.vectors[rows])
            squared[groups[rows, np.newaxis] == groups[self._selection.centers]] = np.inf
            nearest.append(np.sqrt(np.abs(squared.min(axis=1) + self._rows.dropped[rows])))
        return _Tested(weights.astype(np.float32, order="C"), outputs, np.concatenate(nearest))

    def _model(self, tested: _Tested) -> RidgeClassifier | RidgeRegressor:
        """Return the model, calibrated on what the calibrating examples got."""
        examples, given = self._problem.examples, self._extractor.options.min_score
        classes, count = examples.classes[self._calibrating], examples.classes.max() + 1
        radii = radii_of(tested.distances, classes, count, self._least_radii())
        common = self._extractor, self._projection, self._basis, tested.weights, radii
        if examples.is_regression:
            regressor = RidgeRegressor(*common, self._problem.offset)
            return replace(regressor, extractor=self._rejecting(given, LEAST_MIN_SCORE))
        if len(classes):
            calibration = Calibration.of(tested.outputs, classes)
        else:
            # With one example a class there is nothing to leave out, and only they are known.
            calibration = Calibration.of(examples.targets, examples.classes)
        model = RidgeClassifier(*common, self._labels, calibration)
        known = classes < len(self._labels)
        results = model.results(tested.outputs[known], tested.distances[known], 0.0)
        default = calibration.min_score(np.array([one.confidence for one in results]), count)
        return replace(model, extractor=self._rejecting(given, default))

    def _rejecting(self, min_score: float | None, default: float) -> Extractor:
        update = {"min_score": default if min_score is None else min_score}
        return replace(self._extractor, options=self._extractor.options.model_copy(update=update))

    def _least_radii(self) -> Matrix:
        """Return for each class a distance that is never strange, however alike examples are."""
        examples, random = self._problem.examples, np.random.default_rng(0)
        some = examples.some(random.permutation(len(examples))[:200])
        features = some.features(self._extractor, random_views("slight", len(some), 2, random))
        plain, moved = features[0::2], features[1::2]
        apart = math.sqrt(2 * plain.var(axis=0).sum())
        by_moving = float(np.median(np.linalg.norm(moved - plain, axis=1)))
        # A regressor must also accept what lies between its examples, however often each repeats.
        counts = np.ones(1) if examples.is_regression else np.bincount(examples.classes)
        shares = _LEAST_RADIUS * np.sqrt(_FEW_EXAMPLES / counts.clip(min=_FEW_EXAMPLES))
        return np.asarray(np.maximum(shares * apart, max(by_moving, 1e-3)))


def _copies(extractor: Extractor, examples: int) -> int:
    """Return how many rows each example gets, itself included."""
    if extractor.options.augmentation == "none":
        return 1
    copies = max(_ROWS_OF_FEW // examples, min(_FEW_COPIES, _ROWS_OF_MANY // examples))
    if extractor.options.kernel == "linear":
        is_wide = extractor.count > choosing.MOST_UNKNOWNS
        rows = choosing.MOST_UNKNOWNS if is_wide else _MOST_NUMBERS // extractor.count
        copies = min(copies, rows // examples)
    return max(1, min(copies, _MOST_COPIES))


def _most_centers(extractor: Extractor) -> int:
    """A linear fit needs centres only to tell what is strange."""
    most = extractor.options.max_centers
    if extractor.options.kernel == "linear":
        return min(most, max(64, _CENTER_NUMBERS // extractor.count))
    return most

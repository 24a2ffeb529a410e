"""A loaded ridge classifier or regressor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from teachline.engines.contract import (
    Classification,
    Classified,
    Estimate,
    Place,
    PlacesQuery,
    Regressed,
)
from teachline.engines.geometry import Region
from teachline.engines.retina import WHOLE, Frame, as_planes, frame_of_region, frame_of_window
from teachline.engines.ridge import pairs
from teachline.engines.ridge.basis import Basis, Projection
from teachline.engines.ridge.confidence import Calibration, familiarity
from teachline.engines.ridge.features import Extractor, Vectors
from teachline.engines.samples import Image, Mask
from teachline.engines.tikhonov import Matrix

# So many rows of likenesses still fit in the processor's cache.
_PLACES_AT_ONCE = 64
_WHOLE_VIEWS = np.tile(WHOLE, (_PLACES_AT_ONCE, 1, 1))
# This share of a place's width and height, about its middle, must lie in the image.
_LEAST_INSIDE = 0.8


@dataclass(frozen=True)
class Predictor:
    """What classifiers and regressors have in common."""

    extractor: Extractor
    projection: Projection
    basis: Basis
    # Outputs x columns of the basis.
    weights: Vectors
    # For each class, or for all values: how near to a centre its examples lie.
    radii: Matrix

    @property
    def memory_bytes(self) -> int:
        """See `Model`."""
        arrays = self.projection.axes, self.basis.centers, self.weights, self.extractor.ignored
        return sum(array.nbytes for array in arrays)

    def _min_score(self, query: PlacesQuery) -> float:
        return self.extractor.options.for_request(query.overrides).min_score or 0.0

    def _designs(
        self, image: Image, places: Sequence[Place], query: PlacesQuery
    ) -> Iterator[tuple[Vectors, Vectors]]:
        """Yield, for some places at a time, the design and the distance to the nearest centre."""
        picture = as_planes(image)
        for start in range(0, len(places), _PLACES_AT_ONCE):
            if start and query.overdue():
                return
            frames = np.array([self._frame(one) for one in places[start : start + _PLACES_AT_ONCE]])
            features = self.extractor.extract(picture, frames, _WHOLE_VIEWS)
            vectors, dropped = self.projection.apply(features)
            squared = self.basis.squared_distances(vectors)
            distances = np.sqrt(np.abs(squared.min(axis=1) + dropped))
            # What the image does not show is unknown.
            distances[~_are_inside(frames, image)] = np.inf
            yield self.basis.expand(vectors, squared), distances

    def _frame(self, place: Place) -> Frame:
        if isinstance(place, Region):
            return frame_of_region(place)
        return frame_of_window(self.extractor.window, place)


@dataclass(frozen=True)
class RidgeClassifier(Predictor):
    """See `Classifier`. If there is one more radius than labels, it is the counter-examples'."""

    labels: Sequence[str]
    calibration: Calibration

    def classify(self, image: Image, query: PlacesQuery) -> Classified:
        """See `Classifier`."""
        places, min_score = query.places_in(image), self._min_score(query)
        results: list[Classification] = []
        for design, distances in self._designs(image, places, query):
            results += self.results(self._scores(design), distances, min_score)
        return Classified(self.labels, results, len(results) < len(places))

    def results(
        self, scores: Vectors | Matrix, distances: Vectors | Matrix, min_score: float
    ) -> list[Classification]:
        """Return the results for rows of scores."""
        known = len(self.labels)
        best = scores[:, :known].argmax(axis=1)
        chances = self.calibration.chances(scores)[:, :known]
        chances *= familiarity(distances, self.radii[best])[:, np.newaxis]
        return [
            Classification(self.labels[index], own[index], own[index] < min_score, own)
            for index, own in zip(best.tolist(), chances.tolist(), strict=True)
        ]

    def _scores(self, design: Vectors) -> Vectors | Matrix:
        scheme, classes = self.extractor.options.scheme, len(self.radii)
        if scheme == "one_versus_all":
            return pairs.knockout(
                lambda pair: np.vecdot(design, self.weights[pair]), len(design), classes
            )
        outputs = design @ self.weights.T
        return outputs if scheme == "joint" else pairs.vote(outputs, classes)


@dataclass(frozen=True)
class RidgeRegressor(Predictor):
    """See `Regressor`."""

    offset: Matrix

    def regress(self, image: Image, query: PlacesQuery) -> Regressed:
        """See `Regressor`."""
        places, min_score = query.places_in(image), self._min_score(query)
        results: list[Estimate] = []
        for design, distances in self._designs(image, places, query):
            results += self.results(self.offset + design @ self.weights.T, distances, min_score)
        return Regressed(results, len(results) < len(places))

    def results(
        self, values: Matrix, distances: Vectors | Matrix, min_score: float
    ) -> list[Estimate]:
        """Return the results for rows of values."""
        confidences = familiarity(distances, self.radii).tolist()
        return [
            Estimate(own, confidence, confidence < min_score)
            for own, confidence in zip(values.tolist(), confidences, strict=True)
        ]


def _are_inside(frames: Frame, image: Image) -> Mask:
    half = np.array(image.shape[1::-1]) / 2
    reach = _LEAST_INSIDE / 2 * np.abs(frames[:, 1:]).sum(axis=1)
    return np.asarray((np.abs(frames[:, 0] + 0.5 - half) + reach <= half).all(axis=1))

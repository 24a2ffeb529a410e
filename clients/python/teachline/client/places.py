"""Classifying and regressing: the calls, their options and their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

from teachline.client.geometry import Pose, Region
from teachline.client.inputs import ImageLike
from teachline.client.results import Match, Result
from teachline.client.search import Options, Search, SearchCalls, SearchOptions
from teachline.v1 import places_pb2
from teachline.v1.classify_pb2 import ClassifyRequest, ClassifyResponse
from teachline.v1.regress_pb2 import RegressRequest, RegressResponse

# All of a region; or the taught window at a pose, or at that of a match.
Place = Region | Pose | Match


class PlacesOptions(SearchOptions, total=False):
    """What classifying and regressing may set. ClassifyRequest in classify.proto explains each."""

    places: Sequence[Place] | None


@dataclass(frozen=True, slots=True)
class Classification:
    """The best class of one place, even when rejected, and the classes' chances, best first."""

    label: str
    confidence: float
    rejected: bool
    confidences: dict[str, float]


@dataclass(frozen=True, slots=True)
class Estimate:
    """The numbers of one place. `confidence` says how like the samples it looks."""

    values: tuple[float, ...]
    confidence: float
    rejected: bool


class ClassifyResult(Result[ClassifyResponse]):
    """The classes in one frame. `label` and `confidence` are those of its first place."""

    @property
    def label(self) -> str:
        """The best class, even when rejected. Raises `error` if set."""
        return self._answer.label

    @property
    def confidence(self) -> float:
        """The chance that `label` is right."""
        return self.message.confidence

    @property
    def rejected(self) -> bool:
        """Whether any place is rejected, or there is no result."""
        return self.message.rejected

    @cached_property
    def results(self) -> tuple[Classification, ...]:
        """One for each place. Raises `error` if set."""
        return tuple(
            Classification(
                one.label,
                one.confidence,
                one.rejected,
                {each.label: each.confidence for each in one.classes},
            )
            for one in self._answer.results
        )


class RegressResult(Result[RegressResponse]):
    """The numbers in one frame. `values` and `confidence` are those of its first place."""

    @property
    def values(self) -> tuple[float, ...]:
        """The estimate, even when rejected. Raises `error` if set."""
        return tuple(self._answer.values)

    @property
    def confidence(self) -> float:
        """1 for what looks like the samples, falling to 0 for what is unlike all of them."""
        return self.message.confidence

    @property
    def rejected(self) -> bool:
        """Whether any place is rejected, or there is no result."""
        return self.message.rejected

    @cached_property
    def results(self) -> tuple[Estimate, ...]:
        """One for each place. Raises `error` if set."""
        answers = self._answer.results
        return tuple(Estimate(tuple(one.values), one.confidence, one.rejected) for one in answers)


def _places(options: Options) -> places_pb2.Places | None:
    places = options.get("places")
    return None if places is None else places_pb2.Places(places=map(_place, places))


def _place(place: Place) -> places_pb2.Place:
    if isinstance(place, Region):
        return places_pb2.Place(region=place.message())
    return places_pb2.Place(pose=(place.pose if isinstance(place, Match) else place).message())


def _classify_request(options: Options, **shared: Any) -> ClassifyRequest:
    return ClassifyRequest(places=_places(options), **shared)


def _regress_request(options: Options, max_results: int, **shared: Any) -> RegressRequest:
    """`max_results` limits lists of classes, of which a regression has none."""
    return RegressRequest(places=_places(options), **shared)


CLASSIFY = Search("Classify", PlacesOptions.__optional_keys__, _classify_request, ClassifyResult)
REGRESS = Search("Regress", PlacesOptions.__optional_keys__, _regress_request, RegressResult)


class PlacesCalls(SearchCalls):
    """Single frames."""

    async def classify(
        self, classifier: str, image: ImageLike, **options: Unpack[PlacesOptions]
    ) -> ClassifyResult:
        """Tell the class of one picture, or of places in it.

        >>> matches = client.find("cap", frame).matches
        >>> for one in client.classify("cap-colour", frame, places=matches).results:
        ...     print(one.label, one.rejected)
        """
        return await self._search(CLASSIFY, classifier, image, options)

    async def regress(
        self, classifier: str, image: ImageLike, **options: Unpack[PlacesOptions]
    ) -> RegressResult:
        """Estimate the vector label of one picture, or of places in it.

        >>> (level,) = client.regress("fill-level", frame).values
        """
        return await self._search(REGRESS, classifier, image, options)

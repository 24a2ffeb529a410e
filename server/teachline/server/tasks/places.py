"""Classifying and regressing, which both judge given places."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from teachline.engines.contract import Classified, Place, PlacesQuery, Regressed
from teachline.engines.preprocess import searches
from teachline.server import fields
from teachline.server.errors import invalid_field
from teachline.server.tasks.task import Question, Task, query_fields
from teachline.v1 import places_pb2
from teachline.v1.classify_pb2 import ClassifyRequest, ClassifyResponse
from teachline.v1.regress_pb2 import RegressRequest, RegressResponse

# With these, responses stay under the 4 MiB that gRPC clients accept by default.
MAX_PLACES = 5000
_RESPONSE_BYTES, _BYTES_BESIDE_A_LABEL = 4_000_000, 20
# More places than this are checked on the search's thread, not on the event loop.
_CHECKED_AT_ONCE = 100


def _query(request: ClassifyRequest | RegressRequest, deadline: float) -> Callable[[], PlacesQuery]:
    """Check a request, and return what completes its query."""
    query, given = PlacesQuery(**query_fields(request, deadline)), request.places.places
    if not request.HasField("places"):
        return lambda: query
    if query.region is not None:
        raise invalid_field("Set places or region, not both.")
    if len(given) > MAX_PLACES:
        raise invalid_field(f"places has {len(given)} places; the limit is {MAX_PLACES}.")

    def with_places() -> PlacesQuery:
        return replace(query, places=[_place(one, index) for index, one in enumerate(given)])

    if len(given) > _CHECKED_AT_ONCE:
        return with_places
    checked = with_places()
    return lambda: checked


def _place(place: places_pb2.Place, index: int) -> Place:
    if place.HasField("pose"):
        return fields.pose(place.pose, f"places[{index}].pose")
    if place.HasField("region"):
        return fields.region(place.region, f"places[{index}].region")
    raise invalid_field(f"places[{index}] has neither a region nor a pose.")


def _classify(request: ClassifyRequest, deadline: float) -> Question[ClassifyResponse]:
    query, respond = _query(request, deadline), partial(_classifications, request.max_results)
    return lambda model, seen: partial(respond, searches.classify(model, seen, query()))


def _regress(request: RegressRequest, deadline: float) -> Question[RegressResponse]:
    query = _query(request, deadline)
    return lambda model, seen: partial(_estimates, searches.regress(model, seen, query()))


def _classifications(max_results: int, classified: Classified) -> ClassifyResponse:
    labels, results = classified.labels, classified.results
    if not results:
        return ClassifyResponse(rejected=True)
    wanted = min(max_results or len(labels), len(labels))
    label_bytes = _BYTES_BESIDE_A_LABEL + max(len(label.encode()) for label in labels)
    listed = min(wanted, _RESPONSE_BYTES // (len(results) * label_bytes) - 1)
    response = ClassifyResponse(
        label=results[0].label,
        confidence=results[0].confidence,
        rejected=any(one.rejected for one in results),
        cut_short=listed < wanted,
    )
    for label, confidence, rejected, confidences in results:
        classes = response.results.add(
            label=label, confidence=confidence, rejected=rejected
        ).classes
        # The best class comes first even where all confidences are 0.
        ranks = sorted(range(len(labels)), key=lambda n: (-confidences[n], labels[n] != label))
        for index in ranks[: max(0, listed)]:
            classes.add(label=labels[index], confidence=confidences[index])
    return response


def _estimates(regressed: Regressed) -> RegressResponse:
    results = regressed.results
    if not results:
        return RegressResponse(rejected=True)
    response = RegressResponse(
        values=results[0].values,
        confidence=results[0].confidence,
        rejected=any(one.rejected for one in results),
    )
    for values, confidence, rejected in results:
        response.results.add(values=values, confidence=confidence, rejected=rejected)
    return response


# A frame without a result must not pass for one that was accepted.
CLASSIFY = Task("classify", partial(ClassifyResponse, rejected=True), _classify)
REGRESS = Task("regress", partial(RegressResponse, rejected=True), _regress)

"""Finding parts."""

from functools import partial

from teachline.engines.contract import FindQuery, Found, SearchMode
from teachline.engines.preprocess import searches
from teachline.server import fields
from teachline.server.tasks.task import Question, Task, query_fields
from teachline.v1 import search_pb2
from teachline.v1.search_pb2 import FindRequest, FindResponse

# Responses stay under the 4 MiB that gRPC clients accept by default.
MAX_MATCHES = 6000
_MODES: dict[int, SearchMode] = {
    search_pb2.SEARCH_MODE_UNSPECIFIED: "all",
    search_pb2.SEARCH_MODE_ALL: "all",
    search_pb2.SEARCH_MODE_BEST: "best",
    search_pb2.SEARCH_MODE_FIRST: "first",
}


def _question(request: FindRequest, deadline: float) -> Question[FindResponse]:
    fields.choice(request.mode, "mode", _MODES)
    query = FindQuery(mode=_MODES[request.mode], **query_fields(request, deadline))
    return lambda finder, seen: partial(_response, searches.find(finder, seen, query))


def _response(found: Found) -> FindResponse:
    response = FindResponse(cut_short=found.cut_short or len(found.matches) > MAX_MATCHES)
    for label, (x, y, angle_deg, scale), score, corners, measure in found.matches[:MAX_MATCHES]:
        message = response.matches.add(
            label=label, angle_deg=angle_deg, scale=scale, score=score, measure=measure
        )
        message.position.x, message.position.y = x, y
        for corner in corners:
            message.corners.add(x=corner.x, y=corner.y)
    return response


FIND = Task("find", FindResponse, _question)

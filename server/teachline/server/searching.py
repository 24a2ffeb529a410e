"""Answers one frame: finds its model, and runs it on a bounded pool of threads."""

import asyncio
import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeGuard

from teachline.engines.contract import Finder, FindQuery, Found, Model, SearchMode
from teachline.server import fields, images
from teachline.server.classifiers.catalog import Catalog
from teachline.server.config import Settings
from teachline.server.errors import ServiceError
from teachline.v1 import error_pb2, search_pb2
from teachline.v1.search_pb2 import FindRequest, FindResponse

LONGEST_REQUEST_ID = 256
# Responses stay under the 4 MiB that gRPC clients accept by default.
MAX_MATCHES = 6000
_MODES: dict[int, SearchMode] = {
    search_pb2.SEARCH_MODE_UNSPECIFIED: "all",
    search_pb2.SEARCH_MODE_ALL: "all",
    search_pb2.SEARCH_MODE_BEST: "best",
    search_pb2.SEARCH_MODE_FIRST: "first",
}


@dataclass(frozen=True, slots=True)
class Frame:
    """A request as it arrived. Times are on the clock of `time.monotonic`."""

    request: FindRequest
    frame_id: int
    arrival: float
    call_deadline: float

    def refusal(self, error: ServiceError) -> FindResponse:
        """Return the stream item that says why this frame has no result."""
        return FindResponse(
            request_id=self.request.request_id[:LONGEST_REQUEST_ID],
            frame_id=self.frame_id,
            error=error.as_item(),
        )


class Searcher:
    """Called from the event loop."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog = catalog
        self._max_pixels = settings.max_image_pixels
        self._threads = ThreadPoolExecutor(settings.search_threads, thread_name_prefix="search")
        self._frame_ids = itertools.count(1)

    def close(self) -> None:
        """Wait for the searches that have begun."""
        self._threads.shutdown(cancel_futures=True)

    def receive(self, request: FindRequest, seconds_left: float | None) -> Frame:
        """Number a request and start its clock."""
        now = time.monotonic()
        deadline = math.inf if seconds_left is None else now + seconds_left
        return Frame(request, next(self._frame_ids), now, deadline)

    async def find(self, frame: Frame) -> FindResponse:
        """Return the parts in a frame."""
        query = _query(frame)
        try:
            # The event loop's clock is `time.monotonic` too.
            async with asyncio.timeout_at(None if query.deadline == math.inf else query.deadline):
                return await self._find(frame, query)
        except TimeoutError:
            raise _too_late(frame, query) from None

    async def _find(self, frame: Frame, query: FindQuery) -> FindResponse:
        request = frame.request
        key, model = await self._catalog.model(request.classifier, request.version)
        if not _is_finder(model):
            raise ServiceError(
                error_pb2.ERROR_REASON_UNSUPPORTED_TASK,
                f'The engine of classifier "{key.classifier}" does not find parts.',
            )
        loop = asyncio.get_running_loop()
        response = await loop.run_in_executor(self._threads, self._search, model, frame, query)
        response.origin.classifier, response.origin.version = key
        response.timing.total_ms = 1000 * (time.monotonic() - frame.arrival)
        return response

    def _search(self, finder: Finder, frame: Frame, query: FindQuery) -> FindResponse:
        started = time.monotonic()
        _require_in_time(frame, query)
        pixels = images.decode(frame.request.image, self._max_pixels)
        decoded = time.monotonic()
        found = finder.find(pixels, query)
        finished = time.monotonic()
        # What a late search found may be incomplete, and "nothing there" must never be a guess.
        _require_in_time(frame, query)
        response = _response(found)
        response.request_id, response.frame_id = frame.request.request_id, frame.frame_id
        response.timing.queue_ms = 1000 * (started - frame.arrival)
        response.timing.decode_ms = 1000 * (decoded - started)
        response.timing.compute_ms = 1000 * (finished - decoded)
        return response


def _is_finder(model: Model) -> TypeGuard[Finder]:
    return hasattr(model, "find")


def _query(frame: Frame) -> FindQuery:
    request = frame.request
    fields.text(request.request_id, "request_id", LONGEST_REQUEST_ID)
    fields.choice(request.mode, "mode", _MODES)
    overrides = fields.parameters(request.parameters)
    if request.HasField("min_score"):
        overrides["min_score"] = fields.number(request.min_score, "min_score", 0, 1)
    timeout_s = fields.number(request.timeout_ms, "timeout_ms", 0) / 1000 or math.inf
    return FindQuery(
        mode=_MODES[request.mode],
        max_results=request.max_results or None,
        region=fields.region(request.region) if request.HasField("region") else None,
        overrides=overrides,
        deadline=min(frame.call_deadline, frame.arrival + timeout_s),
    )


def _require_in_time(frame: Frame, query: FindQuery) -> None:
    if query.overdue():
        raise _too_late(frame, query)


def _too_late(frame: Frame, query: FindQuery) -> ServiceError:
    return ServiceError(
        error_pb2.ERROR_REASON_DEADLINE,
        f"The frame was not searched within {1000 * (query.deadline - frame.arrival):.1f} ms. "
        "Allow more time, or narrow the region or the ranges.",
    )


def _response(found: Found) -> FindResponse:
    response = FindResponse(cut_short=found.cut_short or len(found.matches) > MAX_MATCHES)
    for match in found.matches[:MAX_MATCHES]:
        x, y, angle_deg, scale = match.pose
        message = response.matches.add(
            label=match.label, angle_deg=angle_deg, scale=scale, score=match.score
        )
        message.position.x, message.position.y = x, y
        for corner in match.corners:
            message.corners.add(x=corner.x, y=corner.y)
    return response

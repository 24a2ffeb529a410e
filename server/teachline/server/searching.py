"""Answers one frame: finds its model, and runs it on a bounded pool of threads."""

import asyncio
import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic

from teachline.engines.contract import Model
from teachline.server import fields, images
from teachline.server.classifiers.catalog import Catalog
from teachline.server.config import Settings
from teachline.server.errors import ServiceError
from teachline.server.tasks.task import LONGEST_REQUEST_ID, Question, RequestT, ResponseT, Task
from teachline.v1 import error_pb2


@dataclass(frozen=True)
class Frame(Generic[RequestT, ResponseT]):
    """A request as it arrived. Times are on the clock of `time.monotonic`."""

    task: Task[RequestT, ResponseT]
    request: RequestT
    frame_id: int
    arrival: float
    call_deadline: float

    def refusal(self, error: ServiceError) -> ResponseT:
        """Return the stream item that says why this frame has no result."""
        return self.task.response_type(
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

    def receive(
        self, task: Task[RequestT, ResponseT], request: RequestT, seconds_left: float | None
    ) -> Frame[RequestT, ResponseT]:
        """Number a request and start its clock."""
        now = time.monotonic()
        deadline = math.inf if seconds_left is None else now + seconds_left
        return Frame(task, request, next(self._frame_ids), now, deadline)

    async def answer(self, frame: Frame[RequestT, ResponseT]) -> ResponseT:
        """Return what a frame's classifier sees in it."""
        timeout_s = fields.number(frame.request.timeout_ms, "timeout_ms", 0) / 1000 or math.inf
        deadline = min(frame.call_deadline, frame.arrival + timeout_s)
        question = frame.task.question(frame.request, deadline)
        try:
            # The event loop's clock is `time.monotonic` too.
            async with asyncio.timeout_at(None if deadline == math.inf else deadline):
                return await self._answer(frame, question, deadline)
        except TimeoutError:
            raise _too_late(deadline - frame.arrival) from None

    async def _answer(
        self, frame: Frame[RequestT, ResponseT], question: Question[ResponseT], deadline: float
    ) -> ResponseT:
        request = frame.request
        key, model = await self._catalog.model(request.classifier, request.version)
        if not hasattr(model, frame.task.name):
            raise ServiceError(
                error_pb2.ERROR_REASON_UNSUPPORTED_TASK,
                f'The engine of classifier "{key.classifier}" cannot {frame.task.name}.',
            )
        response = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._search, model, frame, question, deadline
        )
        response.origin.classifier, response.origin.version = key
        response.timing.total_ms = 1000 * (time.monotonic() - frame.arrival)
        return response

    def _search(
        self,
        model: Model,
        frame: Frame[RequestT, ResponseT],
        question: Question[ResponseT],
        deadline: float,
    ) -> ResponseT:
        started = _now_if_before(deadline, frame.arrival)
        pixels = images.decode(frame.request.image, self._max_pixels)
        decoded = time.monotonic()
        write_response = question(model, pixels)
        # What a late search found may be incomplete, and "nothing there" must never be a guess.
        finished = _now_if_before(deadline, frame.arrival)
        response = write_response()
        response.request_id, response.frame_id = frame.request.request_id, frame.frame_id
        response.timing.queue_ms = 1000 * (started - frame.arrival)
        response.timing.decode_ms = 1000 * (decoded - started)
        response.timing.compute_ms = 1000 * (finished - decoded)
        return response


def _now_if_before(deadline: float, arrival: float) -> float:
    now = time.monotonic()
    if now >= deadline:
        raise _too_late(deadline - arrival)
    return now


def _too_late(allowed_s: float) -> ServiceError:
    return ServiceError(
        error_pb2.ERROR_REASON_DEADLINE,
        f"The frame was not searched within {1000 * allowed_s:.1f} ms. "
        "Allow more time, or narrow the region or the ranges.",
    )

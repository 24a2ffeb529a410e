"""Answers one frame: finds its model, and runs it on a bounded pool of threads."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, get_args

from teachline.engines.contract import Model
from teachline.engines.contract import Task as TaskName
from teachline.engines.preprocess.searches import Piped
from teachline.server import fields
from teachline.server.classifiers.catalog import Catalog
from teachline.server.classifiers.memory import VersionKey
from teachline.server.config import Settings
from teachline.server.errors import ServiceError
from teachline.server.sources.frames import SourceFrame
from teachline.server.sources.hub import Hub
from teachline.server.sources.source import Taking
from teachline.server.tasks.task import Question, RequestT, ResponseT, Task
from teachline.v1 import error_pb2


@dataclass
class Frame(Generic[RequestT, ResponseT]):
    """A request as it arrived. Times are on the clock of `time.monotonic`."""

    task: Task[RequestT, ResponseT]
    request: RequestT
    frame_id: int
    arrival: float
    call_deadline: float
    # The frame of a source, once it is known.
    taken: SourceFrame | None = None
    # In a stream, that frame is chosen as the request arrives, and not when its turn comes.
    taking: Taking | None = None

    def refusal(self, error: ServiceError) -> ResponseT:
        """Return the stream item that says why this frame has no result."""
        if self.taking:
            self.taking.cancel()
        info = self.taken.info if self.taken else None
        return self.task.refusal(self.request, error, self.frame_id, info)


class Searcher:
    """Called from the event loop."""

    def __init__(self, catalog: Catalog, hub: Hub, settings: Settings) -> None:
        self._catalog = catalog
        self._max_pixels = settings.max_image_pixels
        self._threads = ThreadPoolExecutor(settings.search_threads, thread_name_prefix="search")
        self._hub = hub

    def close(self) -> None:
        """Wait for the searches that have begun."""
        self._threads.shutdown(cancel_futures=True)

    def receive(
        self, task: Task[RequestT, ResponseT], request: RequestT, seconds_left: float | None
    ) -> Frame[RequestT, ResponseT]:
        """Number a request and start its clock."""
        now = time.monotonic()
        deadline = math.inf if seconds_left is None else now + seconds_left
        return Frame(task, request, self._hub.recent.new_id(), now, deadline)

    async def prepare(self, task: Task[RequestT, ResponseT], request: RequestT) -> None:
        """Refuse a request that no frame could be searched with, and load its classifier."""
        fields.number(request.timeout_ms, "timeout_ms", 0)
        task.question(request, math.inf)
        await self._model(task, request)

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
        # The frame comes first: loading a classifier must not make it a later one.
        given = frame.task.input.of(frame.request)
        frame.taken = frame.taken or await (frame.taking or self._hub.frame_of(given))
        key, model = await self._model(frame.task, frame.request)
        response = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._search, model, frame, question, deadline
        )
        response.origin.classifier, response.origin.version = key
        response.timing.total_ms = 1000 * (time.monotonic() - frame.arrival)
        return response

    async def _model(
        self, task: Task[RequestT, ResponseT], request: RequestT
    ) -> tuple[VersionKey, Model]:
        key, model = await self._catalog.model(request.classifier, request.version)
        if not _can(model, task.name):
            others = " and ".join(name for name in get_args(TaskName) if _can(model, name))
            raise ServiceError(
                error_pb2.ERROR_REASON_UNSUPPORTED_TASK,
                f'Classifier "{key.classifier}" cannot {task.name}; it can {others}.',
            )
        return key, model

    def _search(
        self,
        model: Model,
        frame: Frame[RequestT, ResponseT],
        question: Question[ResponseT],
        deadline: float,
    ) -> ResponseT:
        started = _now_if_before(deadline, frame.arrival)
        taken, kind = frame.taken, frame.task.input
        prepare = kind.decode(kind.of(frame.request), taken, self._max_pixels)
        decoded = time.monotonic()
        write_response = question(model, prepare())
        # What a late search found may be incomplete, and "nothing there" must never be a guess.
        finished = _now_if_before(deadline, frame.arrival)
        response = write_response()
        response.request_id, response.frame_id = frame.request.request_id, frame.frame_id
        if taken:
            response.frame_id = taken.info.id
            response.frame.CopyFrom(taken.info)
        response.timing.queue_ms = 1000 * (started - frame.arrival)
        response.timing.decode_ms = 1000 * (decoded - started)
        response.timing.compute_ms = 1000 * (finished - decoded)
        return response


def _can(model: Model, task: str) -> bool:
    return model.can(task) if isinstance(model, Piped) else hasattr(model, task)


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

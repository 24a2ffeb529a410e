"""The three forms that each kind of search takes: a call, a stream, and watching a source."""

import asyncio
import math
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from teachline.server.admission import Places
from teachline.server.config import Settings
from teachline.server.errors import ServiceError, explain, invalid_field
from teachline.server.frame_queue import FrameQueue, queue_policy
from teachline.server.searching import Frame, Searcher
from teachline.server.services.boundary import WATCHING, Context
from teachline.server.sources.hub import Hub
from teachline.server.sources.source import Taking
from teachline.server.sources.subscription import Notice, Subscription
from teachline.server.tasks.task import RequestT, ResponseT, Task
from teachline.v1 import error_pb2
from teachline.v1.search_pb2 import FindStreamRequest


class SearchCalls:
    """Each stream searches one frame at a time, so that no stream can starve another."""

    def __init__(self, searcher: Searcher, hub: Hub, settings: Settings) -> None:
        self._searcher = searcher
        self._hub = hub
        self._readers: set[asyncio.Task[None]] = set()
        self._queue_size = settings.stream_queue_size
        self._calls = Places(
            settings.search_threads + settings.max_waiting_searches,
            f"{settings.max_waiting_searches} searches are waiting; try again, or use a stream.",
        )
        self._streams = Places(
            settings.max_streams,
            f"{settings.max_streams} streams are open; close one, or raise max_streams.",
        )

    async def watch(
        self, task: Task[RequestT, ResponseT], watch: Any, context: Context
    ) -> AsyncIterator[ResponseT]:
        """Answer each frame of a source. The requests of all watches have the same fields."""
        request: RequestT = watch.request
        if task.input.of(request).WhichOneof("kind"):
            raise invalid_field(
                f"request.{task.input.field} must be unset, as the source gives the frames."
            )
        size, newest_only = queue_policy(watch.options, self._queue_size)
        subscription = Subscription(1 if newest_only else size, tells_of_skips=True)
        with self._streams.take():
            await self._searcher.prepare(task, request)
            with self._hub.get(watch.source).source.subscribed(subscription):
                await context.send_initial_metadata(WATCHING)
                async for item in subscription:
                    if isinstance(item, Notice):
                        yield task.refusal(request, item.error, 0, item.frame)
                    else:
                        frame = Frame(task, request, item.info.id, item.arrival, math.inf, item)
                        yield await self._answer(frame)

    async def call(
        self, task: Task[RequestT, ResponseT], request: RequestT, context: Context
    ) -> ResponseT:
        """Answer one frame."""
        with self._calls.take():
            frame = self._searcher.receive(task, request, context.time_remaining())
            return await self._searcher.answer(frame)

    async def stream(
        self, task: Task[RequestT, ResponseT], messages: AsyncIterator[Any], context: Context
    ) -> AsyncIterator[ResponseT]:
        """Answer frame after frame."""
        with self._streams.take():
            await context.send_initial_metadata(())
            queue = FrameQueue[RequestT, ResponseT]()
            reading = asyncio.create_task(self._read(task, messages, context, queue))
            reading.add_done_callback(lambda _: queue.close())
            self._readers.add(reading)
            try:
                while (item := await queue.get()) is not None:
                    yield await self._answer(item) if isinstance(item, Frame) else item
                if reading.cancelled():
                    raise ServiceError(error_pb2.ERROR_REASON_STOPPING, "The server is stopping.")
                reading.result()
            finally:
                self._readers.discard(reading)
                reading.cancel()
                queue.drop_all()

    def end_streams(self) -> None:
        """Stop reading frames. Each stream answers those that it has, then ends."""
        for reading in self._readers:
            reading.cancel()

    async def _read(
        self,
        task: Task[RequestT, ResponseT],
        messages: AsyncIterator[Any],
        context: Context,
        queue: FrameQueue[RequestT, ResponseT],
    ) -> None:
        first: Any = await anext(messages, FindStreamRequest())
        size, newest_only = queue_policy(first.options, self._queue_size)
        queue.set_policy(size, newest_only=newest_only)
        latest: dict[str, Taking] = {}

        async def put(request: RequestT) -> None:
            frame = self._searcher.receive(task, request, context.time_remaining())
            if (given := task.input.of(request)).HasField("source"):
                name = given.source.name
                taking = asyncio.create_task(self._hub.frame_of(given, latest.get(name)))
                frame.taking = latest[name] = taking
                taking.add_done_callback(partial(_forget, latest, name))
            await queue.put(frame)

        if first.HasField("request"):
            await put(first.request)
        async for message in messages:
            await put(message.request)

    async def _answer(self, frame: Frame[RequestT, ResponseT]) -> ResponseT:
        try:
            return await self._searcher.answer(frame)
        except Exception as error:
            return frame.refusal(explain(error))


def _forget(latest: dict[str, Taking], name: str, taking: Taking) -> None:
    if latest.get(name) is taking:
        del latest[name]
    if not taking.cancelled():
        # A request that is dropped never asks for its error, of which asyncio would warn.
        taking.exception()

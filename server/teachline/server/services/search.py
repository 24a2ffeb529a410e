"""SearchService."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from teachline.server import fields
from teachline.server.config import Settings
from teachline.server.errors import ServiceError, busy, explain, invalid_field
from teachline.server.frame_queue import MAX_QUEUE_SIZE, FrameQueue
from teachline.server.searching import Frame, Searcher
from teachline.server.services.boundary import Context
from teachline.server.tasks.find import FIND
from teachline.server.tasks.read import READ
from teachline.server.tasks.task import RequestT, ResponseT, Task
from teachline.v1 import error_pb2, search_pb2_grpc, stream_pb2
from teachline.v1.read_pb2 import ReadRequest, ReadResponse, ReadStreamRequest
from teachline.v1.search_pb2 import FindRequest, FindResponse, FindStreamRequest

_NEWEST_ONLY: dict[int, bool] = {
    stream_pb2.QUEUE_POLICY_UNSPECIFIED: False,
    stream_pb2.QUEUE_POLICY_EVERY_FRAME: False,
    stream_pb2.QUEUE_POLICY_NEWEST_ONLY: True,
}


class _Places:
    """Admits up to a number of callers at once, and refuses the rest at once."""

    def __init__(self, count: int, refusal: str) -> None:
        self._free = count
        self._refusal = refusal

    @contextmanager
    def take(self) -> Iterator[None]:
        if self._free == 0:
            raise busy(self._refusal)
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


class SearchService(search_pb2_grpc.SearchServiceServicer):
    """Each stream searches one frame at a time, so that no stream can starve another."""

    def __init__(self, searcher: Searcher, settings: Settings) -> None:
        self._searcher = searcher
        self._readers: set[asyncio.Task[None]] = set()
        self._queue_size = settings.stream_queue_size
        self._calls = _Places(
            settings.search_threads + settings.max_waiting_searches,
            f"{settings.max_waiting_searches} searches are waiting; try again, or use a stream.",
        )
        self._streams = _Places(
            settings.max_streams,
            f"{settings.max_streams} streams are open; close one, or raise max_streams.",
        )

    async def Find(self, request: FindRequest, context: Context) -> FindResponse:
        return await self._call(FIND, request, context)

    async def Read(self, request: ReadRequest, context: Context) -> ReadResponse:
        return await self._call(READ, request, context)

    def FindStream(
        self, request_iterator: AsyncIterator[FindStreamRequest], context: Context
    ) -> AsyncIterator[FindResponse]:
        return self._stream(FIND, request_iterator, context)

    def ReadStream(
        self, request_iterator: AsyncIterator[ReadStreamRequest], context: Context
    ) -> AsyncIterator[ReadResponse]:
        return self._stream(READ, request_iterator, context)

    async def _call(
        self, task: Task[RequestT, ResponseT], request: RequestT, context: Context
    ) -> ResponseT:
        with self._calls.take():
            frame = self._searcher.receive(task, request, context.time_remaining())
            return await self._searcher.answer(frame)

    async def _stream(
        self, task: Task[RequestT, ResponseT], messages: AsyncIterator[Any], context: Context
    ) -> AsyncIterator[ResponseT]:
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
        options = first.options
        fields.choice(options.policy, "options.policy", _NEWEST_ONLY)
        if options.queue_size > MAX_QUEUE_SIZE:
            raise invalid_field(f"options.queue_size must be at most {MAX_QUEUE_SIZE}.")
        size = options.queue_size or self._queue_size
        queue.set_policy(size, newest_only=_NEWEST_ONLY[options.policy])
        if first.HasField("request"):
            await queue.put(self._searcher.receive(task, first.request, context.time_remaining()))
        async for message in messages:
            await queue.put(self._searcher.receive(task, message.request, context.time_remaining()))

    async def _answer(self, frame: Frame[RequestT, ResponseT]) -> ResponseT:
        try:
            return await self._searcher.answer(frame)
        except Exception as error:
            return frame.refusal(explain(error))

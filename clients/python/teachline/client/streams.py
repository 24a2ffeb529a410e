"""Open search streams: send frames, and receive one result for each, in order."""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Generic, Literal, Self

import grpc

from teachline.client.errors import TeachlineError
from teachline.client.inputs import ImageLike, enum_value
from teachline.client.search import Frame, Options, ResultT, Search
from teachline.client.transport import Transport
from teachline.v1 import search_pb2, stream_pb2

Policy = Literal["every_frame", "newest_only"]
# Frames that `send` accepts ahead of the connection.
_FRAMES_AHEAD = 2


def stream_options(policy: Policy, queue_size: int) -> stream_pb2.StreamOptions:
    """Return the form for the wire."""
    number = enum_value(stream_pb2.QueuePolicy, "QUEUE_POLICY", policy)
    return stream_pb2.StreamOptions(policy=number, queue_size=queue_size)


class Ledger(Generic[ResultT]):
    """Turns a stream's frames into requests, and its responses into results."""

    def __init__(
        self,
        search: Search[ResultT],
        classifier: str,
        policy: Policy,
        queue_size: int,
        options: Options,
    ) -> None:
        self.search = search
        self._classifier = classifier
        self._options = options
        settings = stream_options(policy, queue_size)
        self.opening: bytes = search_pb2.FindStreamRequest(options=settings).SerializeToString()
        # For each frame under way, why it could not be sent.
        self._failures: deque[TeachlineError | None] = deque()

    def request(self, frame: Frame | ImageLike) -> bytes:
        """Return a frame's request. One that cannot be sent goes without its picture."""
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        options = {**self._options, **frame.options}
        options["request_id"] = frame.request_id or options.get("request_id", "")
        options["parameters"] = {
            **(self._options.get("parameters") or {}),
            **(frame.options.get("parameters") or {}),
        }
        try:
            request, failure = (
                self.search.stream_request(self._classifier, frame.image, options),
                None,
            )
        except TeachlineError as error:
            only_the_id = {"request_id": options["request_id"]}
            request, failure = self.search.stream_request(self._classifier, b"", only_the_id), error
        self._failures.append(failure)
        return request

    def result(self, response: Any) -> ResultT:
        """Return the result of the oldest frame under way."""
        result, failure = self.search.result.of(response), self._failures.popleft()
        return result if failure is None else replace(result, error=failure)


class Stream(Generic[ResultT]):
    """One thread may send while another receives or iterates.

    >>> with client.open_find_stream("bracket") as stream:
    ...     stream.send(frame)
    ...     result = stream.receive()
    """

    def __init__(self, transport: Transport, ledger: Ledger[ResultT]) -> None:
        self._transport = transport
        self._ledger = ledger
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(_FRAMES_AHEAD)
        self._call = transport.streams[ledger.search.name](self._requests())
        self._call.add_done_callback(lambda _: self._wake_all())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[ResultT]:
        with self._transport.translating_errors():
            yield from map(self._ledger.result, self._call)

    def send(self, frame: Frame | ImageLike) -> None:
        """Send a copy of a frame, waiting while the server holds the stream back."""
        self._room.acquire()
        if self._call.done():
            self._room.release()
            with self._transport.translating_errors():
                raise _ended() if self._call.code() == grpc.StatusCode.OK else self._call
        self._outgoing.put(self._ledger.request(frame))

    def receive(self) -> ResultT:
        """Wait for the next result."""
        for result in self:
            return result
        raise _ended()

    def finish(self) -> None:
        """Say that no more frames follow. Iteration ends after the last result."""
        self._outgoing.put(None)

    def close(self) -> None:
        """Hang up, without waiting for results."""
        self._call.cancel()

    def _requests(self) -> Iterator[bytes]:
        yield self._ledger.opening
        while (request := self._outgoing.get()) is not None:
            self._room.release()
            yield request

    def _wake_all(self) -> None:
        self.finish()
        self._room.release()


class AsyncStream(Generic[ResultT]):
    """`Stream` for asyncio. One task may send while another receives or iterates."""

    def __init__(self, transport: Transport, ledger: Ledger[ResultT]) -> None:
        self._transport = transport
        self._ledger = ledger
        self._call = transport.streams[ledger.search.name]()
        self._opened = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ResultT:
        with self._transport.translating_errors():
            response = await self._call.read()
        if response is grpc.aio.EOF:  # type: ignore[attr-defined, unused-ignore]
            raise StopAsyncIteration
        return self._ledger.result(response)

    async def send(self, frame: Frame | ImageLike) -> None:
        """Send a copy of a frame, waiting while the server holds the stream back."""
        with self._transport.translating_errors():
            try:
                if not self._opened:
                    self._opened = True
                    # A write that meets the server's refusal would hide its reason.
                    await self._call.initial_metadata()
                    await self._call.write(self._ledger.opening)
                await self._call.write(self._ledger.request(frame))
            except asyncio.InvalidStateError:
                await self._call.wait_for_connection()
                raise _ended() from None

    async def receive(self) -> ResultT:
        """Wait for the next result."""
        async for result in self:
            return result
        raise _ended()

    async def finish(self) -> None:
        """Say that no more frames follow. Iteration ends after the last result."""
        with self._transport.translating_errors():
            await self._call.done_writing()

    def close(self) -> None:
        """Hang up, without waiting for results."""
        self._call.cancel()


def _ended() -> TeachlineError:
    return TeachlineError("The stream has ended; open a new one.")

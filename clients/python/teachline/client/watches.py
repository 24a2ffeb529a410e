"""Streams that a source feeds: its frames, or what a classifier sees in each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import grpc

from teachline.client.errors import Reason, TeachlineError
from teachline.client.pictures import Joiner, Picture, ViewOptions, view_message
from teachline.client.search import Options, ResultT, Search
from teachline.client.transport import Transport
from teachline.v1.acquisition_pb2 import StreamFramesRequest
from teachline.v1.stream_pb2 import StreamOptions

Item = TypeVar("Item")
_WATCHING_KEY = "teachline-watching"


@dataclass(frozen=True)
class Subject(Generic[Item]):
    """What to watch. `convert` returns None for a response that completes no item."""

    transport: Transport
    method: Any
    request: object
    convert: Callable[[Any], Item | None]


def results_of(
    transport: Transport,
    search: Search[ResultT],
    classifier: str,
    source: str,
    stream: StreamOptions,
    options: Options,
) -> Subject[ResultT]:
    """Return the subject that searches each frame of a source."""
    request = search.watch_request(classifier, source, stream, options)
    return Subject(transport, transport.watches[search.name], request, search.result.of)


def frames_of(
    transport: Transport,
    source: str,
    stream: StreamOptions,
    max_rate_hz: float,
    view: ViewOptions,
) -> Subject[Picture]:
    """Return the subject that shows a source's frames."""
    request = StreamFramesRequest(
        source=source,
        view=view_message(view),
        options=stream,
        max_rate_hz=max_rate_hz,
    )
    return Subject(transport, transport.acquisition.StreamFrames, request, Joiner().add)


class Watch(Generic[Item]):
    """Once it exists, it misses no frame. Iteration ends with a replay's end.

    >>> with client.watch_find("bracket", "line-1") as results:
    ...     for result in results:
    ...         print(result.error or result.matches)
    """

    def __init__(self, subject: Subject[Item]) -> None:
        self._subject = subject
        self._call = subject.method(subject.request)
        if all(key != _WATCHING_KEY for key, _ in self._call.initial_metadata() or ()):
            # It was refused, and this raises the reason.
            self.receive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Item]:
        with self._subject.transport.translating_errors():
            yield from filter(None, map(self._subject.convert, self._call))

    def receive(self) -> Item:
        """Wait for the next item."""
        for item in self:
            return item
        raise _ended()

    def close(self) -> None:
        """Hang up."""
        self._call.cancel()


class AsyncWatch(Generic[Item]):
    """`Watch` for asyncio. From `async with` on, it misses no frame."""

    def __init__(self, subject: Subject[Item]) -> None:
        self._subject = subject
        self._call = subject.method(subject.request)

    async def __aenter__(self) -> Self:
        if _WATCHING_KEY not in await self._call.initial_metadata():
            await self.receive()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        with self._subject.transport.translating_errors():
            while (response := await self._call.read()) is not grpc.aio.EOF:  # type: ignore[attr-defined, unused-ignore]
                if item := self._subject.convert(response):
                    return item
        raise StopAsyncIteration

    async def receive(self) -> Item:
        """Wait for the next item."""
        async for item in self:
            return item
        raise _ended()

    def close(self) -> None:
        """Hang up."""
        self._call.cancel()


def _ended() -> TeachlineError:
    return TeachlineError(
        "The source has played to its end.",
        Reason.SOURCE_STOPPED,
        grpc.StatusCode.FAILED_PRECONDITION,
    )

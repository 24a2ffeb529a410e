"""The asyncio client."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from itertools import islice
from typing import Self, TypeVar, Unpack

from teachline.client.aids import AidCalls
from teachline.client.classifiers import ClassifierCalls
from teachline.client.evaluate import EvaluateCalls
from teachline.client.find3d import FIND3D, Find3DCalls, Find3DOptions, Find3DResult
from teachline.client.inputs import ImageLike
from teachline.client.pictures import Picture, ViewOptions
from teachline.client.pipelines import PipelineCalls
from teachline.client.places import (
    CLASSIFY,
    REGRESS,
    ClassifyResult,
    PlacesCalls,
    PlacesOptions,
    RegressResult,
)
from teachline.client.results import FindResult, ReadResult
from teachline.client.search import (
    FIND,
    READ,
    FindOptions,
    Frame,
    ReadOptions,
    ResultT,
    require_many,
)
from teachline.client.sources import SourceCalls
from teachline.client.streams import AsyncStream, Ledger, Policy, stream_options
from teachline.client.transport import DEFAULT_ADDRESS, AsyncTransport, Outbox
from teachline.client.watches import AsyncWatch, frames_of, results_of

Item = TypeVar("Item")
Frames = AsyncIterable[Frame | ImageLike] | Iterable[Frame | ImageLike]


class AllCalls(
    AidCalls, EvaluateCalls, ClassifierCalls, Find3DCalls, PlacesCalls, PipelineCalls, SourceCalls
):
    """Every call that has one result."""


class AsyncClient(AllCalls):
    """`Client` for asyncio, with the same methods.

    >>> async with AsyncClient("127.0.0.1:50051") as client:
    ...     result = await client.find("bracket", frame)
    """

    def __init__(self, address: str = DEFAULT_ADDRESS, *, timeout: float | None = None) -> None:
        super().__init__(AsyncTransport(address), timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connection."""
        await self._transport.channel.close()

    def open_find_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> AsyncStream[FindResult]:
        """Open a stream to send frames to one by one. The options apply to each frame."""
        return AsyncStream(self._transport, Ledger(FIND, classifier, policy, queue_size, options))

    def open_read_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[ReadOptions],
    ) -> AsyncStream[ReadResult]:
        """As `open_find_stream`, for reading."""
        return AsyncStream(self._transport, Ledger(READ, classifier, policy, queue_size, options))

    def find_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> AsyncIterator[FindResult]:
        """Yield one result per frame, in order. A bad frame's result has `error` set.

        `frames` is read ahead, and belongs to this stream. For a source that outlives the stream,
        use `open_find_stream`.
        """
        return self._results(Ledger(FIND, classifier, policy, queue_size, options), frames)

    def read_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[ReadOptions],
    ) -> AsyncIterator[ReadResult]:
        """As `find_stream`, for reading."""
        return self._results(Ledger(READ, classifier, policy, queue_size, options), frames)

    def watch_find(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> AsyncWatch[FindResult]:
        """Have the server search each frame of a source. One that is missing has `error` set."""
        stream = stream_options(policy, queue_size)
        return AsyncWatch(results_of(self._transport, FIND, classifier, source, stream, options))

    def watch_read(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[ReadOptions],
    ) -> AsyncWatch[ReadResult]:
        """As `watch_find`, for reading."""
        stream = stream_options(policy, queue_size)
        return AsyncWatch(results_of(self._transport, READ, classifier, source, stream, options))

    def open_classify_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> AsyncStream[ClassifyResult]:
        """As `open_find_stream`, for classifying."""
        return AsyncStream(
            self._transport, Ledger(CLASSIFY, classifier, policy, queue_size, options)
        )

    def classify_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> AsyncIterator[ClassifyResult]:
        """As `find_stream`, for classifying."""
        return self._results(Ledger(CLASSIFY, classifier, policy, queue_size, options), frames)

    def watch_classify(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> AsyncWatch[ClassifyResult]:
        """As `watch_find`, for classifying."""
        stream = stream_options(policy, queue_size)
        return AsyncWatch(
            results_of(self._transport, CLASSIFY, classifier, source, stream, options)
        )

    def open_regress_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> AsyncStream[RegressResult]:
        """As `open_find_stream`, for regressing."""
        return AsyncStream(
            self._transport, Ledger(REGRESS, classifier, policy, queue_size, options)
        )

    def regress_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> AsyncIterator[RegressResult]:
        """As `find_stream`, for regressing."""
        return self._results(Ledger(REGRESS, classifier, policy, queue_size, options), frames)

    def watch_regress(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[PlacesOptions],
    ) -> AsyncWatch[RegressResult]:
        """As `watch_find`, for regressing."""
        stream = stream_options(policy, queue_size)
        return AsyncWatch(results_of(self._transport, REGRESS, classifier, source, stream, options))

    def open_find3d_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[Find3DOptions],
    ) -> AsyncStream[Find3DResult]:
        """As `open_find_stream`, for clouds."""
        return AsyncStream(self._transport, Ledger(FIND3D, classifier, policy, queue_size, options))

    def find3d_stream(
        self,
        classifier: str,
        frames: Frames,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[Find3DOptions],
    ) -> AsyncIterator[Find3DResult]:
        """As `find_stream`, for clouds."""
        return self._results(Ledger(FIND3D, classifier, policy, queue_size, options), frames)

    def watch_find3d(
        self,
        classifier: str,
        source: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[Find3DOptions],
    ) -> AsyncWatch[Find3DResult]:
        """As `watch_find`, for a source's range data."""
        stream = stream_options(policy, queue_size)
        return AsyncWatch(results_of(self._transport, FIND3D, classifier, source, stream, options))

    def watch_frames(
        self,
        source: str,
        *,
        policy: Policy = "newest_only",
        queue_size: int = 0,
        max_rate_hz: float = 0,
        **view: Unpack[ViewOptions],
    ) -> AsyncWatch[Picture]:
        """Get a source's frames, as for a live view."""
        stream = stream_options(policy, queue_size)
        return AsyncWatch(frames_of(self._transport, source, stream, max_rate_hz, view))

    async def _results(self, ledger: Ledger[ResultT], frames: Frames) -> AsyncIterator[ResultT]:
        require_many(frames)
        outbox = Outbox()
        stream = AsyncStream(self._transport, ledger)

        async def send_all() -> None:
            with outbox.keeping_failure():
                async for frame in frames if isinstance(frames, AsyncIterable) else _apart(frames):
                    await stream.send(frame)
            with outbox.keeping_failure():
                await stream.finish()

        sending = asyncio.create_task(send_all())
        try:
            async for result in stream:
                yield result
        finally:
            sending.cancel()
            stream.close()
        outbox.raise_failure()


async def _apart(items: Iterable[Item]) -> AsyncIterator[Item]:
    """Read on another thread, as the source may wait for a camera."""
    source = iter(items)
    while taken := await asyncio.to_thread(lambda: list(islice(source, 1))):
        yield taken[0]

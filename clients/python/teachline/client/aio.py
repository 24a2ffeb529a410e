"""The asyncio client."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Self, Unpack

from teachline.client.classifiers import ClassifierCalls
from teachline.client.inputs import ImageLike
from teachline.client.learn import LearnCalls
from teachline.client.results import FindResult
from teachline.client.search import (
    FindOptions,
    Frame,
    Policy,
    SearchCalls,
    stream_opening,
    stream_request,
)
from teachline.client.train import TrainCalls
from teachline.client.transport import DEFAULT_ADDRESS, AsyncTransport, Outbox


class AllCalls(TrainCalls, LearnCalls, ClassifierCalls, SearchCalls):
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

    async def find_stream(
        self,
        classifier: str,
        frames: AsyncIterable[Frame | ImageLike] | Iterable[Frame | ImageLike],
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> AsyncIterator[FindResult]:
        """Yield one result per frame, in order. A bad frame's result has `error` set."""

        async def requests() -> AsyncIterator[bytes]:
            yield stream_opening(policy, queue_size)
            if isinstance(frames, AsyncIterable):
                async for frame in frames:
                    yield stream_request(classifier, frame, options)
            else:
                for frame in frames:
                    yield stream_request(classifier, frame, options)

        outbox = Outbox[bytes]()
        call = self._transport.find_stream(outbox.feed_async(requests()))
        try:
            with self._transport.translating_errors():
                async for response in call:
                    yield FindResult.of(response)
        finally:
            call.cancel()
        outbox.raise_failure()

"""The asyncio client."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from itertools import islice
from typing import Self, TypeVar, Unpack

from teachline.client.classifiers import ClassifierCalls
from teachline.client.inputs import ImageLike
from teachline.client.learn import LearnCalls
from teachline.client.results import FindResult
from teachline.client.search import FindOptions, Frame, SearchCalls, require_many
from teachline.client.streams import AsyncFindStream, Ledger, Policy
from teachline.client.train import TrainCalls
from teachline.client.transport import DEFAULT_ADDRESS, AsyncTransport, Outbox

Item = TypeVar("Item")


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

    def open_stream(
        self,
        classifier: str,
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> AsyncFindStream:
        """Open a stream to send frames to one by one. The options apply to each frame."""
        return AsyncFindStream(self._transport, Ledger(classifier, policy, queue_size, options))

    async def find_stream(
        self,
        classifier: str,
        frames: AsyncIterable[Frame | ImageLike] | Iterable[Frame | ImageLike],
        *,
        policy: Policy = "every_frame",
        queue_size: int = 0,
        **options: Unpack[FindOptions],
    ) -> AsyncIterator[FindResult]:
        """Yield one result per frame, in order. A bad frame's result has `error` set.

        `frames` is read ahead, and belongs to this stream. For a source that outlives the stream,
        use `open_stream`.
        """
        require_many(frames)
        outbox = Outbox()
        stream = self.open_stream(classifier, policy=policy, queue_size=queue_size, **options)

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

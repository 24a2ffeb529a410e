"""What one reader has yet to get from a source."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from teachline.server.errors import ServiceError
from teachline.server.sources.frames import SourceFrame
from teachline.v1 import error_pb2
from teachline.v1.frame_pb2 import FrameInfo

_MOST_NOTICES = 256


@dataclass(frozen=True)
class Notice:
    """Stands in the place of frames that a reader does not get."""

    error: ServiceError
    # The last of them.
    frame: FrameInfo | None = None
    count: int = 1


class Subscription:
    """For the event loop's thread only. Adding never waits, so no reader holds up a source."""

    def __init__(self, size: int, *, tells_of_skips: bool) -> None:
        self._size = size
        self._tells_of_skips = tells_of_skips
        self._items: deque[SourceFrame | Notice] = deque()
        self._frame_count = 0
        self._has_item = asyncio.Event()
        self._closed = asyncio.Event()
        self._failure: ServiceError | None = None

    def add(self, item: SourceFrame | Notice) -> bool:
        """Add an item, and tell whether that cost the reader a frame that it wanted."""
        if self._closed.is_set():
            return False
        self._items.append(item)
        self._frame_count += isinstance(item, SourceFrame)
        self._has_item.set()
        overflows = self._frame_count > self._size
        if overflows:
            self._skip_oldest_frame()
        if len(self._items) - self._frame_count > _MOST_NOTICES:
            self._merge_oldest_items()
        return overflows and self._tells_of_skips

    def close(self, failure: ServiceError | None = None) -> None:
        """End the reader's loop after the items that wait: quietly, or with an error."""
        if not self._closed.is_set():
            self._failure = failure
            self._closed.set()
            self._has_item.set()

    async def rest_until(self, time: float) -> None:
        """Wait for a time on the clock of `time.monotonic`, or until it is closed."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(time):
                await self._closed.wait()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SourceFrame | Notice:
        while not self._items:
            if self._closed.is_set():
                raise self._failure.again() if self._failure else StopAsyncIteration
            self._has_item.clear()
            await self._has_item.wait()
        self._frame_count -= isinstance(self._items[0], SourceFrame)
        return self._items.popleft()

    def _skip_oldest_frame(self) -> None:
        frames = (pair for pair in enumerate(self._items) if isinstance(pair[1], SourceFrame))
        index, oldest = next(frames)
        self._frame_count -= 1
        if self._tells_of_skips:
            self._items[index] = _dropped(_info(oldest), 1)
        else:
            del self._items[index]

    def _merge_oldest_items(self) -> None:
        merged = self._items.popleft(), self._items.popleft()
        self._frame_count -= sum(isinstance(item, SourceFrame) for item in merged)
        count = sum(item.count if isinstance(item, Notice) else 1 for item in merged)
        self._items.appendleft(_dropped(_info(merged[1]) or _info(merged[0]), count))


def _info(item: SourceFrame | Notice) -> FrameInfo | None:
    return item.info if isinstance(item, SourceFrame) else item.frame


def _dropped(last: FrameInfo | None, count: int) -> Notice:
    subject = "This frame was" if count == 1 else f"{count} frames up to this one were"
    message = f"{subject} dropped, as the stream did not keep up with the source."
    return Notice(ServiceError(error_pb2.ERROR_REASON_FRAME_DROPPED, message), last, count)

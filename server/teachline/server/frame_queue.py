"""The frames of one stream that wait for their turn."""

import asyncio
from collections import deque
from typing import Generic

from teachline.server import fields
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.searching import Frame
from teachline.server.tasks.task import RequestT, ResponseT
from teachline.v1 import error_pb2, stream_pb2

MAX_QUEUE_SIZE = 64
_POLICIES = frozenset[int](stream_pb2.QueuePolicy.values())
# Bounds the notices of dropped frames for a caller who sends but does not read.
_MOST_NOTICES = 1024
_DROPPED = ServiceError(
    error_pb2.ERROR_REASON_FRAME_DROPPED, "A newer frame arrived before this one was searched."
)


def queue_policy(options: stream_pb2.StreamOptions, default_size: int) -> tuple[int, bool]:
    """Return how many frames may wait under EVERY_FRAME, and whether only the newest is wanted."""
    fields.choice(options.policy, "options.policy", _POLICIES)
    if options.queue_size > MAX_QUEUE_SIZE:
        raise invalid_field(f"options.queue_size must be at most {MAX_QUEUE_SIZE}.")
    return options.queue_size or default_size, options.policy == stream_pb2.QUEUE_POLICY_NEWEST_ONLY


class FrameQueue(Generic[RequestT, ResponseT]):
    """For one writer and one reader on the event loop. Order is kept under either policy."""

    def __init__(self) -> None:
        self.set_policy(1, newest_only=False)
        # A dropped frame leaves its response behind, and its pixels go.
        self._items: deque[Frame[RequestT, ResponseT] | ResponseT] = deque()
        self._closed = False
        self._has_item = asyncio.Event()
        self._has_room = asyncio.Event()

    def set_policy(self, size: int, *, newest_only: bool) -> None:
        """Say what to do when frames come too fast."""
        self._newest_only = newest_only
        self._size = _MOST_NOTICES if newest_only else size

    async def put(self, frame: Frame[RequestT, ResponseT]) -> None:
        """Add a frame, and return once there is room for another."""
        if self._newest_only and self._items and isinstance(waiting := self._items[-1], Frame):
            self._items[-1] = waiting.refusal(_DROPPED)
        self._items.append(frame)
        self._has_item.set()
        while len(self._items) >= self._size:
            self._has_room.clear()
            await self._has_room.wait()

    def close(self) -> None:
        """Say that no more frames will come."""
        self._closed = True
        self._has_item.set()

    def drop_all(self) -> None:
        """Give up the frames that wait."""
        for item in self._items:
            if isinstance(item, Frame) and item.taking:
                item.taking.cancel()

    async def get(self) -> Frame[RequestT, ResponseT] | ResponseT | None:
        """Return the next frame or the response for a dropped one, and None at the end."""
        while not self._items:
            if self._closed:
                return None
            self._has_item.clear()
            await self._has_item.wait()
        self._has_room.set()
        return self._items.popleft()

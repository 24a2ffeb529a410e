"""Limits on how many callers are served at once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from teachline.server.errors import busy

Result = TypeVar("Result")


class Places:
    """Admits up to a number of callers at once, and refuses the rest at once."""

    def __init__(self, count: int, refusal: str) -> None:
        self.taken = 0
        self._count = count
        self._refusal = refusal

    @contextmanager
    def take(self) -> Iterator[None]:
        """Hold a place, or raise BUSY."""
        if self.taken == self._count:
            raise busy(self._refusal)
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


async def in_turn(lock: asyncio.Lock, change: Callable[[], Awaitable[Result]]) -> Result:
    """Run changes one by one, each to its end even if its caller hangs up."""

    async def locked() -> Result:
        async with lock:
            return await change()

    return await asyncio.shield(locked())

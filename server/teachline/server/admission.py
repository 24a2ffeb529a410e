"""Limits on how many callers are served at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from teachline.server.errors import busy


class Places:
    """Admits up to a number of callers at once, and refuses the rest at once."""

    def __init__(self, count: int, refusal: str) -> None:
        self._free = count
        self._refusal = refusal

    @contextmanager
    def take(self) -> Iterator[None]:
        """Hold a place, or raise BUSY."""
        if self._free == 0:
            raise busy(self._refusal)
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1

"""The frames that sources have delivered, and the recent ones by id."""

import itertools
import math
import threading
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress

from teachline.engines.errors import InvalidPipelineError
from teachline.engines.preprocess.pipeline import Pipeline, Processed
from teachline.engines.samples import Image
from teachline.server.clouds.geometry import RangeData
from teachline.server.errors import ServiceError
from teachline.server.pixels import Raw, invalid_cloud, invalid_image
from teachline.v1 import error_pb2
from teachline.v1.frame_pb2 import FrameInfo

# What a frame takes beside its pixels, so that tiny ones are bounded too.
_OVERHEAD_BYTES = 4096


class SourceFrame:
    """Thread-safe. It is converted and processed once, by the first thread that needs it."""

    def __init__(
        self,
        info: FrameInfo,
        native: Raw | None,
        ranges: RangeData | None,
        captured: float,
        pipeline: Pipeline | None,
    ) -> None:
        self.info = info
        self.range = ranges.values if ranges else None
        # On the clock of `time.monotonic`.
        self.captured = captured
        self.arrival = time.monotonic()
        self._native = native
        self._ranges = ranges
        self._pipeline = pipeline
        self._lock = threading.Lock()
        self._picture: Image | None = None
        self._processed: Processed | None = None
        self.memory_bytes = self._most_memory()

    @property
    def native(self) -> Raw:
        """The picture as the device sent it."""
        if self._native is None:
            raise invalid_image(f'Source "{self.info.source}" gives range data, but no picture.')
        return self._native

    def range_data(self) -> RangeData:
        """Return its range data with its geometry."""
        if self._ranges is None:
            raise invalid_cloud(
                f'Source "{self.info.source}" gives pictures, but no range data. Give a folder the '
                "parameter content=range, and a camera a Coord3D pixel format."
            )
        return self._ranges

    def picture(self) -> Image:
        """Return it as 8-bit grey or RGB."""
        if self._picture is None:
            with self._lock:
                if self._picture is None:
                    self._picture = self.native.picture()
        return self._picture

    def processed(self) -> Processed:
        """Return it after the source's pipeline."""
        picture = self.picture()
        if self._pipeline is None:
            return Processed(picture)
        with self._lock:
            self._processed = self._processed or self._pipeline.run(picture)
            return self._processed

    def _most_memory(self) -> int:
        total = _OVERHEAD_BYTES + sum(len(raw.data) for raw in (self._native, self.range) if raw)
        if self._native and not self._native.is_plain:
            total += math.prod(self._native.shape)
        if self._native and self._pipeline:
            with suppress(InvalidPipelineError):
                total += math.prod(self._pipeline.output_shape(self._native.shape))
        return total


class RecentFrames:
    """For the event loop's thread only. Each source's newest frame stays, whatever the budget."""

    def __init__(self, budget_bytes: int) -> None:
        self._budget_bytes = budget_bytes
        # Counting from the clock, no id from before a restart names a new frame.
        self._ids = itertools.count(time.time_ns() // 1000)
        self._by_id: dict[int, SourceFrame] = {}
        self._by_source = defaultdict[str, deque[SourceFrame]](deque)
        self._bytes = Counter[str]()

    def new_id(self) -> int:
        """Return a number for a frame or a trigger."""
        return next(self._ids)

    def get(self, frame_id: int) -> SourceFrame:
        """Return a frame that is still kept."""
        if frame_id not in self._by_id:
            raise ServiceError(
                error_pb2.ERROR_REASON_FRAME_EXPIRED,
                f"Frame {frame_id} has expired, or no source gave it. Use ids sooner, or raise "
                "frame_memory_mb.",
            )
        return self._by_id[frame_id]

    def add(self, frame: SourceFrame) -> None:
        """Keep a frame. The source that holds most makes room, so a fast one ousts no other."""
        self._by_id[frame.info.id] = frame
        self._by_source[frame.info.source].append(frame)
        self._bytes[frame.info.source] += frame.memory_bytes
        while self._bytes.total() > self._budget_bytes:
            with_old = [name for name, frames in self._by_source.items() if len(frames) > 1]
            if not with_old:
                return
            self._drop_oldest(max(with_old, key=self._bytes.__getitem__))

    def forget(self, source: str) -> None:
        """Drop all frames of a source."""
        while self._by_source[source]:
            self._drop_oldest(source)
        del self._by_source[source], self._bytes[source]

    def _drop_oldest(self, source: str) -> None:
        frame = self._by_source[source].popleft()
        del self._by_id[frame.info.id]
        self._bytes[source] -= frame.memory_bytes

"""One source as its readers see it: its state, its frames, its triggers and its subscribers."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from teachline.engines.preprocess.operator import Shape
from teachline.engines.preprocess.pipeline import Pipeline
from teachline.server import fields
from teachline.server.clouds.geometry import Geometry, RangeData
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.pixels import Raw
from teachline.server.sources.driver import TriggerMode
from teachline.server.sources.frames import RecentFrames, SourceFrame
from teachline.server.sources.subscription import Notice, Subscription
from teachline.server.sources.waits import Wait, Waits
from teachline.v1 import error_pb2, image_pb2
from teachline.v1 import source_pb2 as pb
from teachline.v1.frame_pb2 import FrameInfo
from teachline.v1.image_pb2 import SourceInput

_log = logging.getLogger(__name__)
Taking = asyncio.Task[SourceFrame | None]
_DEFAULT_TIMEOUT_MS = 5000
_CHOICES = frozenset[int](image_pb2.FrameChoice.values())


class Source:
    """For the event loop's thread only. Its feed, or a client that pushes, gives it frames."""

    def __init__(self, name: str, recent: RecentFrames) -> None:
        self.name = name
        self.pipeline: Pipeline | None = None
        self.geometry = Geometry()
        self.state = pb.SOURCE_STATE_STOPPED
        # Why it gives no frames, unless it is starting or running.
        self.trouble: ServiceError | None = None
        self.trigger_mode: TriggerMode | None = None
        self.shape: Shape | None = None
        self.counts = pb.SourceCounts()
        self.last: SourceFrame | None = None
        # Sends a software trigger, by its id, to the device.
        self.fire: Callable[[int], None] | None = None
        self._recent = recent
        self._sequence = 0
        self._subscriptions = set[Subscription]()
        self._waits = Waits()
        self._has_settled = asyncio.Event()
        self.set_stopped()

    @property
    def is_watched(self) -> bool:
        """Whether it has a subscriber."""
        return bool(self._subscriptions)

    def set_starting(self) -> None:
        """Say that its device is being opened. Grabs wait for the outcome."""
        self.state, self.trouble = pb.SOURCE_STATE_STARTING, None
        # It may now be another device.
        self.last = self._waits.latest_trigger = None
        self._has_settled.clear()

    def set_running(self, trigger_mode: TriggerMode) -> None:
        """Say that its device is open."""
        if self.state == pb.SOURCE_STATE_LOST:
            self.counts.reconnects += 1
            self.last = self._waits.latest_trigger = None
            _log.info('Source "%s" is back.', self.name)
        if trigger_mode != self.trigger_mode:
            self._waits.claim_latest()
        self.state, self.trouble, self.trigger_mode = pb.SOURCE_STATE_RUNNING, None, trigger_mode
        self._has_settled.set()

    def set_stopped(self) -> None:
        """Say that its device was closed on request."""
        stopped = ServiceError(error_pb2.ERROR_REASON_SOURCE_STOPPED, "It is stopped.")
        self.set_down(pb.SOURCE_STATE_STOPPED, stopped)

    def set_down(self, state: pb.SourceState.ValueType, error: ServiceError) -> None:
        """Say that it gives no frames, and tell all who wait."""
        is_news = state != self.state
        self.state, self.trigger_mode, self.fire = state, None, None
        self.trouble = self._own(error.reason, str(error))
        self._has_settled.set()
        self._waits.fail_all(self.trouble)
        if is_news and state in (pb.SOURCE_STATE_LOST, pb.SOURCE_STATE_FAILED):
            _log.warning("%s", self.trouble)
        if state in (pb.SOURCE_STATE_ENDED, pb.SOURCE_STATE_FAILED):
            self.end_streams(self.trouble if state == pb.SOURCE_STATE_FAILED else None)
        elif is_news:
            self._announce(Notice(self.trouble))

    def end_streams(self, failure: ServiceError | None) -> None:
        """End each subscription, once its reader has had what waits."""
        for subscription in self._subscriptions:
            subscription.close(failure)

    def deliver(
        self,
        native: Raw | None,
        range_data: RangeData | None,
        captured: float,
        *,
        trigger_id: int = 0,
        name: str = "",
    ) -> SourceFrame:
        """Take a whole frame."""
        range_data = range_data and range_data.with_defaults(self.geometry)
        ranges = range_data.values if range_data else None
        sized = native or ranges
        assert sized is not None
        self._sequence += 1
        self.counts.frames += 1
        info = FrameInfo(
            id=self._recent.new_id(),
            source=self.name,
            sequence=self._sequence,
            trigger_id=trigger_id,
            width=sized.width,
            height=sized.height,
            format=native.format if native else image_pb2.PIXEL_FORMAT_UNSPECIFIED,
            range_format=ranges.format if ranges else image_pb2.PIXEL_FORMAT_UNSPECIFIED,
            name=name,
        )
        info.capture_time.FromNanoseconds(time.time_ns() - int(1e9 * (time.monotonic() - captured)))
        self.last = SourceFrame(info, native, range_data, captured, self.pipeline)
        self.shape = native.shape if native else self.shape
        self._recent.add(self.last)
        self._waits.deliver(self.last)
        self._announce(self.last)
        return self.last

    def miss(self, cause: str, *, dropped: int = 0, trigger_id: int = 0) -> None:
        """Count a damaged frame, or some that were dropped, and tell who would have had them."""
        self._sequence += dropped or 1
        self.counts.dropped += dropped
        self.counts.incomplete += not dropped
        error = self._own(error_pb2.ERROR_REASON_FRAME_INCOMPLETE, cause)
        if self.trigger_mode != "free_run" or trigger_id:
            self._waits.miss(trigger_id, error)
        info = FrameInfo(source=self.name, sequence=self._sequence, trigger_id=trigger_id)
        self._announce(Notice(error, info, dropped or 1))

    @contextmanager
    def subscribed(self, subscription: Subscription) -> Iterator[Subscription]:
        """Give a subscription each frame from now on."""
        if self.trouble and self.state in (pb.SOURCE_STATE_ENDED, pb.SOURCE_STATE_FAILED):
            raise self.trouble.again()
        if self.trouble and self.state == pb.SOURCE_STATE_LOST:
            subscription.add(Notice(self.trouble))
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)

    async def settled(self) -> None:
        """Wait until it is no longer starting."""
        while self.state == pb.SOURCE_STATE_STARTING:
            await self._has_settled.wait()

    async def require_running(self) -> None:
        """Wait while it starts, and raise if it then gives no frames."""
        await self.settled()
        if self.trouble:
            raise self.trouble.again()

    async def trigger(self) -> int:
        """See Trigger. Returns the trigger's id."""
        await self.require_running()
        trigger_id, fire = self._recent.new_id(), self.trigger_mode == "software" and self.fire
        self._waits.add_trigger(trigger_id, fired=bool(fire))
        if fire:
            fire(trigger_id)
        return trigger_id

    async def take(self, wanted: SourceInput, earlier: Taking | None = None) -> SourceFrame:
        """Wait for the frame that a request asks for. The next is never an `earlier` one."""
        fields.choice(wanted.choice, "source.choice", _CHOICES)
        if wanted.choice and wanted.trigger_id:
            raise invalid_field("Set source.choice or source.trigger_id, not both.")
        timeout_ms = fields.number(wanted.timeout_ms, "source.timeout_ms", 0) or _DEFAULT_TIMEOUT_MS
        try:
            async with asyncio.timeout(timeout_ms / 1000):
                return self._recent.get(await self._frame_id(wanted, earlier))
        except TimeoutError:
            hint = " It waits for a trigger." if self.trigger_mode == "software" else ""
            message = f"No frame came within {timeout_ms:g} ms.{hint}"
            raise self._own(error_pb2.ERROR_REASON_NO_FRAME, message) from None

    async def _frame_id(self, wanted: SourceInput, earlier: Taking | None) -> int:
        if wanted.trigger_id or wanted.choice == image_pb2.FRAME_CHOICE_TRIGGER:
            return await self._waits.claim(wanted.trigger_id or await self.trigger()).frame_id()
        await self.require_running()
        if wanted.choice == image_pb2.FRAME_CHOICE_NEWEST:
            if (newest := await self._newest()) is not None:
                return newest.info.id
        elif (triggered := self._waits.claim_latest()) and self.trigger_mode != "free_run":
            return await triggered.frame_id()
        if earlier is not None:
            await asyncio.wait([earlier])
        wait = self._waits.add(Wait())
        try:
            return await wait.frame_id()
        finally:
            self._waits.discard(wait)

    async def _newest(self) -> SourceFrame | None:
        """Return the newest frame, unless it is older than the latest trigger."""
        trigger = self._waits.latest_trigger
        if trigger is None:
            return self.last
        with suppress(ServiceError):
            await trigger.frame_id()
        last = self.last
        # Where triggers queue up, an earlier one's frame is captured after a later one's call.
        is_of_earlier = last and 0 < last.info.trigger_id < trigger.fired_id
        if last and last.captured >= trigger.since and not is_of_earlier:
            return last
        return self._recent.get(await trigger.frame_id())

    def _announce(self, item: SourceFrame | Notice) -> None:
        self.counts.skipped += sum(subscription.add(item) for subscription in self._subscriptions)

    def _own(self, reason: error_pb2.ErrorReason.ValueType, message: str) -> ServiceError:
        return ServiceError(reason, f'Source "{self.name}": {message}')

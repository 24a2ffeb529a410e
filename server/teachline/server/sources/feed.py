"""Keeps a source's driver running in its process, and starts it again when it is lost."""

import asyncio
from collections import deque
from contextlib import suppress

from teachline.server.clouds.geometry import RangeData
from teachline.server.errors import ServiceError, busy, explain
from teachline.server.sources import protocol
from teachline.server.sources.driver import Feature, lost
from teachline.server.sources.link import Link, driver_process
from teachline.server.sources.source import Source
from teachline.v1 import error_pb2, source_pb2

# A process that is silent for this long hangs.
OPENING_PATIENCE_S, _PATIENCE_S = 60.0, 15.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.2, 5.0
_MOST_QUESTIONS = 16
_FINAL_STATES = {
    error_pb2.ERROR_REASON_SOURCE_STOPPED: source_pb2.SOURCE_STATE_ENDED,
    error_pb2.ERROR_REASON_SOURCE_FAILED: source_pb2.SOURCE_STATE_FAILED,
    error_pb2.ERROR_REASON_NOT_ALLOWED: source_pb2.SOURCE_STATE_FAILED,
    error_pb2.ERROR_REASON_NOT_FOUND: source_pb2.SOURCE_STATE_FAILED,
}


class Feed:
    """For the event loop's thread only. It runs from its creation until `stop`."""

    def __init__(self, source: Source, order: protocol.Open) -> None:
        self.order = order
        # Why the first opening failed, if the fault is in the settings.
        self.refusal: ServiceError | None = None
        self._source = source
        self._link: Link | None = None
        self._questions = deque[asyncio.Future[protocol.Answer]]()
        self._pause_s = _FIRST_PAUSE_S
        source.set_starting()
        self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        """Close the device."""
        self._task.cancel()
        await asyncio.wait([self._task])

    async def ask(self, order: protocol.GetFeatures | protocol.SetFeatures) -> list[Feature]:
        """Have the device, which must be running, read or set features."""
        if self._link is None:
            raise lost(f'Source "{self._source.name}" is being opened again; try again.')
        if len(self._questions) == _MOST_QUESTIONS:
            raise busy(f"{_MOST_QUESTIONS} calls wait for this device; try again.")
        self._questions.append(asyncio.Future())
        self._link.send(order)
        answer = await asyncio.shield(self._questions[-1])
        if answer.failure:
            raise answer.failure.error()
        return answer.features

    async def _run(self) -> None:
        while True:
            try:
                async with driver_process(f'Source "{self._source.name}"') as link:
                    if not await self._use(link):
                        return
            except Exception as error:
                self._report(explain(error))
            await self._pause()

    async def _use(self, link: Link) -> bool:
        """Open the device and pass its frames on. Tell whether to start another process."""
        try:
            # A new process for each attempt would take time from the other cameras.
            while isinstance(report := await self._open(link), protocol.Failure):
                if not self._report(report.error()):
                    return False
                await self._pause()
            self._link = link
            self._source.fire = lambda trigger_id: link.send(protocol.Fire(trigger_id=trigger_id))
            while not isinstance(report, protocol.Failure):
                await self._handle(report, link)
                report = await link.receive(_PATIENCE_S)
            return self._report(report.error())
        except ServiceError as error:
            return self._report(error)
        finally:
            self._link = None
            closed = protocol.Failure.of(lost("The device was closed before it answered."))
            while self._questions:
                self._questions.popleft().set_result(protocol.Answer(failure=closed))

    async def _open(self, link: Link) -> protocol.Report:
        link.send(self.order)
        return await link.receive(OPENING_PATIENCE_S)

    async def _handle(self, report: protocol.Report, link: Link) -> None:
        source = self._source
        match report:
            case protocol.Frame():
                await self._deliver(report, link)
                self._pause_s = _FIRST_PAUSE_S
            case protocol.Missing():
                source.miss(report.cause, dropped=report.dropped, trigger_id=report.trigger_id)
            case protocol.Status():
                source.shape = report.shape or source.shape
                source.set_running(report.trigger_mode)
            case protocol.Answer():
                with suppress(IndexError):
                    self._questions.popleft().set_result(report)

    async def _deliver(self, frame: protocol.Frame, link: Link) -> None:
        parts, most = await link.take(frame), self.order.permissions.max_pixels
        try:
            native, ranges = (raw.checked(most) if raw else None for raw in parts)
        except ServiceError as error:
            self._source.miss(str(error), trigger_id=frame.trigger_id)
        else:
            range_data = RangeData(ranges, frame.geometry) if ranges else None
            self._source.deliver(
                native, range_data, frame.captured, trigger_id=frame.trigger_id, name=frame.name
            )

    def _report(self, error: ServiceError) -> bool:
        """Take the source down, and tell whether it is worth trying again."""
        is_first = self._source.state == source_pb2.SOURCE_STATE_STARTING
        if is_first and error.reason != error_pb2.ERROR_REASON_SOURCE_LOST:
            self.refusal = error
        if error.reason in _FINAL_STATES:
            self._source.set_down(_FINAL_STATES[error.reason], error)
            return False
        self._source.set_down(source_pb2.SOURCE_STATE_LOST, lost(str(error)))
        return True

    async def _pause(self) -> None:
        await asyncio.sleep(self._pause_s)
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)

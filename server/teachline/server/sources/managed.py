"""One source with its stored settings, and the changes that open or close its device."""

import asyncio
from collections.abc import Iterable
from copy import copy

from teachline.engines.preprocess.pipeline import Pipeline
from teachline.server import fields
from teachline.server.errors import ServiceError
from teachline.server.passwords import hide_passwords
from teachline.server.sources import protocol
from teachline.server.sources.driver import Feature, get_driver
from teachline.server.sources.features import with_changes
from teachline.server.sources.feed import Feed
from teachline.server.sources.permissions import Permissions
from teachline.server.sources.source import Source
from teachline.v1 import source_pb2 as pb

PUSH_DRIVER = "push"
_IDLE_STATES = (pb.SOURCE_STATE_STOPPED, pb.SOURCE_STATE_ENDED, pb.SOURCE_STATE_FAILED)


class Managed:
    """For the event loop's thread only. Hold `changing` to call what opens or closes."""

    def __init__(self, record: pb.Source, source: Source, permissions: Permissions) -> None:
        # As it is stored: with its passwords, and in the state STOPPED or RUNNING.
        self.record = record
        self.source = source
        self.changing = asyncio.Lock()
        self._permissions = permissions
        self._feed: Feed | None = None
        self._was_started = False

    def shown(self) -> pb.Source:
        """Return what clients see."""
        source, message = self.source, copy(self.record)
        for value in message.parameters.values():
            if value.HasField("text"):
                value.text = hide_passwords(value.text)
        message.state = source.state
        message.trigger = pb.TriggerMode.Value(
            f"TRIGGER_MODE_{(source.trigger_mode or 'unspecified').upper()}"
        )
        message.counts.CopyFrom(source.counts)
        if source.trouble and source.state in (pb.SOURCE_STATE_LOST, pb.SOURCE_STATE_FAILED):
            message.error.CopyFrom(source.trouble.as_item())
        if source.last:
            message.last_frame.CopyFrom(source.last.info)
        return message

    async def check(self, record: pb.Source) -> None:
        """Refuse settings that are not valid or not allowed."""

        def check() -> None:
            driver = get_driver(record.driver)
            options = driver.options.parse(fields.parameters(record.parameters))
            driver.check(options, self._permissions)

        await asyncio.to_thread(check)

    def require_fit(self, pipeline: Pipeline | None) -> None:
        """Refuse a pipeline that cannot take the source's pictures, as far as they are known."""
        if pipeline and self.source.shape:
            pipeline.shapes(self.source.shape)

    def wake(self) -> None:
        """Open it as its record says, the first time only."""
        if not self._was_started and self.record.state == pb.SOURCE_STATE_RUNNING:
            self._open(self.record)

    async def start(self, record: pb.Source) -> ServiceError | None:
        """Open it unless it is open, and return any fault that it found in the settings."""
        if self.source.state in _IDLE_STATES:
            await self._close_device()
            self._open(record)
        await self.source.settled()
        return self._feed.refusal if self._feed else None

    async def stop(self) -> None:
        """Close it."""
        self._was_started = True
        await self._close_device()
        self.source.set_stopped()

    async def features(self, order: protocol.GetFeatures | protocol.SetFeatures) -> list[Feature]:
        """Read or set features of its device. One that takes pushed frames has none."""
        await self.source.require_running()
        return await self._feed.ask(order) if self._feed else []

    def with_features(self, changed: list[Feature]) -> pb.Source:
        """Return its record with features that were set, which each later opening sets too."""
        values, record = (
            with_changes(feature_values(self.record.features), changed),
            copy(self.record),
        )
        record.ClearField("features")
        for name, value in values:
            record.features.add(name=name, value=fields.parameter_message(value))
        if self._feed:
            self._feed.order.features = values
        return record

    def _open(self, record: pb.Source) -> None:
        self._was_started = True
        if record.driver == PUSH_DRIVER:
            self.source.set_running("hardware")
            return
        order = protocol.Open(
            driver=record.driver,
            parameters=fields.parameters(record.parameters),
            features=feature_values(record.features),
            permissions=self._permissions,
        )
        self._feed = Feed(self.source, order)

    async def _close_device(self) -> None:
        feed, self._feed = self._feed, None
        if feed:
            await feed.stop()


def feature_values(messages: Iterable[pb.FeatureValue]) -> protocol.FeatureValues:
    """Convert features with their values."""
    return [(one.name, fields.parameters({one.name: one.value})[one.name]) for one in messages]

"""All sources of a server, kept in step with the store."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from typing import TypeVar

from teachline.engines.preprocess.pipeline import Pipeline
from teachline.server import fields
from teachline.server.admission import in_turn
from teachline.server.clouds.geometry import Geometry
from teachline.server.config import Settings
from teachline.server.errors import ServiceError, busy, explain, invalid_field, not_found
from teachline.server.passwords import HIDDEN, hide_passwords
from teachline.server.pipelines.library import Library
from teachline.server.sources import protocol
from teachline.server.sources.driver import Feature
from teachline.server.sources.frames import RecentFrames, SourceFrame
from teachline.server.sources.managed import Managed
from teachline.server.sources.permissions import Permissions
from teachline.server.sources.source import Source, Taking
from teachline.server.store import sources as records
from teachline.server.store.store import Store
from teachline.v1 import error_pb2, source_pb2
from teachline.v1.acquisition_pb2 import CreateSourceRequest, UpdateSourceRequest
from teachline.v1.cloud_pb2 import CloudInput
from teachline.v1.image_pb2 import ImageInput

Result = TypeVar("Result")
_RUNNING, _STOPPED = source_pb2.SOURCE_STATE_RUNNING, source_pb2.SOURCE_STATE_STOPPED


class Hub:
    """For the event loop's thread only. A slow device holds up changes of its own source alone."""

    def __init__(self, store: Store, library: Library, settings: Settings) -> None:
        self.recent = RecentFrames(settings.frame_memory_bytes)
        self.permissions = Permissions.of(settings)
        self._store = store
        self._library = library
        self._most_sources = settings.max_sources
        self._sources: dict[str, Managed] = {}
        library.users = self

    async def load(self, *, open_now: bool) -> None:
        """Take up the stored sources. Unless they are opened now, each is on its first use."""
        for record in await self._store.run(records.all_sources):
            managed = self._sources[record.name] = self._managed(record)
            try:
                managed.source.pipeline = await self._library.get(record.pipeline)
            except Exception as error:
                await managed.stop()
                managed.source.set_down(source_pb2.SOURCE_STATE_FAILED, explain(error))
            if open_now:
                managed.wake()

    def end_streams(self) -> None:
        """End the streams of every source, as the server is stopping."""
        stopping = ServiceError(error_pb2.ERROR_REASON_STOPPING, "The server is stopping.")
        for managed in self._sources.values():
            managed.source.end_streams(stopping)

    async def close(self) -> None:
        """Close every device."""
        await asyncio.gather(*(managed.stop() for managed in self._sources.values()))

    def get(self, name: str) -> Managed:
        """Return a source."""
        if name not in self._sources:
            raise not_found(f'There is no source "{name}".')
        self._sources[name].wake()
        return self._sources[name]

    @property
    def is_watched(self) -> bool:
        """Whether any source has a subscriber."""
        return any(managed.source.is_watched for managed in self._sources.values())

    def names(self) -> list[str]:
        """List the sources."""
        return list(self._sources)

    async def frame_of(
        self, image: ImageInput | CloudInput, earlier: Taking | None = None
    ) -> SourceFrame | None:
        """Return the frame that an input names, unless it brings its own pixels."""
        match image.WhichOneof("kind"):
            case "source":
                return await self.get(image.source.name).source.take(image.source, earlier)
            case "frame_id":
                return self.recent.get(image.frame_id)
        return None

    def require_fit(self, pipeline: Pipeline) -> None:
        """See `PipelineUsers`."""
        for managed in self._users_of(pipeline):
            managed.require_fit(pipeline)

    def follow(self, pipeline: Pipeline) -> None:
        """See `PipelineUsers`."""
        for managed in self._users_of(pipeline):
            managed.source.pipeline = pipeline

    async def create(self, request: CreateSourceRequest) -> source_pb2.Source:
        """See CreateSource."""
        record = source_pb2.Source(
            name=fields.name(request.name, "name"),
            description=fields.text(request.description, "description"),
            driver=request.driver,
            parameters=request.parameters,
            pipeline=request.pipeline,
            geometry=request.geometry if request.geometry.ByteSize() else None,
            state=_STOPPED if request.stopped else _RUNNING,
        )
        record.create_time.GetCurrentTime()
        if record.name in self._sources:
            raise ServiceError(
                error_pb2.ERROR_REASON_ALREADY_EXISTS,
                f'There already is a source "{record.name}"; choose another name.',
            )
        if len(self._sources) >= self._most_sources:
            raise busy(f"There are {len(self._sources)} sources; delete one, or raise max_sources.")
        # It takes the name at once, and stays stopped until its settings have been checked.
        draft = source_pb2.Source(name=record.name, pipeline=record.pipeline, state=_STOPPED)
        self._sources[record.name] = self._managed(draft)

        async def change(managed: Managed) -> None:
            try:
                await managed.check(record)
                await self._reopen(managed, record)
                await self._adopt(managed, record)
            except Exception:
                await self._forget(managed)
                raise

        return await self._changed(record.name, change)

    async def update(self, request: UpdateSourceRequest) -> source_pb2.Source:
        """See UpdateSource."""
        allowed = ("description", "parameters", "pipeline", "geometry", "features")
        changed = fields.changed(request.update_mask, *allowed)

        async def change(managed: Managed) -> None:
            record = copy(managed.record)
            if "description" in changed:
                record.description = fields.text(request.description, "description")
            if "pipeline" in changed:
                record.pipeline = request.pipeline
            if "geometry" in changed:
                record.ClearField("geometry")
                if request.geometry.ByteSize():
                    record.geometry.CopyFrom(request.geometry)
                Geometry.of(record.geometry)
            if "features" in changed:
                record.ClearField("features")
            for key, value in request.parameters.items() if "parameters" in changed else ():
                if not value.text or value.text != hide_passwords(record.parameters[key].text):
                    if HIDDEN in value.text:
                        raise invalid_field(f'To change "{key}", give its password again.')
                    record.parameters[key].CopyFrom(value)
            old = managed.record
            if (record.parameters, record.features) == (old.parameters, old.features):
                await self._adopt(managed, record)
                return
            await managed.check(record)
            try:
                await self._reopen(managed, record)
                await self._adopt(managed, record)
            except Exception:
                with suppress(ServiceError):
                    await self._reopen(managed, old)
                raise

        return await self._changed(request.name, change)

    async def set_running(self, name: str, *, running: bool) -> source_pb2.Source:
        """See StartSource and StopSource."""

        async def change(managed: Managed) -> None:
            record = copy(managed.record)
            record.state = _RUNNING if running else _STOPPED
            if running:
                managed.source.pipeline = await self._library.get(record.pipeline)
            await self._save(managed, record)
            await (managed.start(record) if running else managed.stop())

        return await self._changed(name, change)

    async def set_features(self, name: str, values: protocol.FeatureValues) -> list[Feature]:
        """See SetFeatures."""

        async def change(managed: Managed) -> list[Feature]:
            changed = await managed.features(protocol.SetFeatures(values=values))
            await self._save(managed, managed.with_features(changed))
            return changed

        return await self._in_turn(name, change)

    async def delete(self, name: str) -> None:
        """See DeleteSource."""

        async def change(managed: Managed) -> None:
            await self._store.run(records.delete_source, name)
            await self._forget(managed)

        await self._in_turn(name, change)

    async def _reopen(self, managed: Managed, record: source_pb2.Source) -> None:
        """Run a source on other settings, and raise if they can never work."""
        await managed.stop()
        managed.source.shape = None
        managed.source.geometry = Geometry.of(record.geometry)
        managed.source.pipeline = await self._library.get(record.pipeline)
        if record.state == _RUNNING and (refusal := await managed.start(record)):
            raise refusal

    async def _adopt(self, managed: Managed, record: source_pb2.Source) -> None:
        """Store settings, if their pipeline fits."""
        managed.require_fit(await self._library.get(record.pipeline))
        await self._save(managed, record)
        # The pipeline may have been edited meanwhile.
        managed.source.pipeline = await self._library.get(record.pipeline)

    async def _save(self, managed: Managed, record: source_pb2.Source) -> None:
        record.update_time.GetCurrentTime()
        await self._store.run(records.put_source, record)
        managed.record, managed.source.geometry = record, Geometry.of(record.geometry)

    async def _forget(self, managed: Managed) -> None:
        name = managed.source.name
        gone = ServiceError(error_pb2.ERROR_REASON_SOURCE_STOPPED, f'Source "{name}" was deleted.')
        managed.source.end_streams(gone)
        await managed.stop()
        # Some may have come while its device was closing.
        managed.source.end_streams(gone)
        self.recent.forget(name)
        del self._sources[name]

    async def _changed(
        self, name: str, change: Callable[[Managed], Awaitable[None]]
    ) -> source_pb2.Source:
        async def change_and_show(managed: Managed) -> source_pb2.Source:
            await change(managed)
            return managed.shown()

        return await self._in_turn(name, change_and_show)

    async def _in_turn(self, name: str, change: Callable[[Managed], Awaitable[Result]]) -> Result:
        """Run a source's changes one by one, each to its end even if its caller hangs up."""
        managed = self.get(name)

        async def unless_deleted() -> Result:
            if self._sources.get(name) is not managed:
                raise not_found(f'Source "{name}" was deleted.')
            return await change(managed)

        return await in_turn(managed.changing, unless_deleted)

    def _users_of(self, pipeline: Pipeline) -> list[Managed]:
        return [one for one in self._sources.values() if one.record.pipeline == pipeline.name]

    def _managed(self, record: source_pb2.Source) -> Managed:
        source = Source(record.name, self.recent)
        source.geometry = Geometry.of(record.geometry)
        return Managed(record, source, self.permissions)

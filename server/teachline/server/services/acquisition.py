"""AcquisitionService."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable

from google.protobuf.empty_pb2 import Empty

from teachline.server import fields
from teachline.server.admission import Places
from teachline.server.config import Settings
from teachline.server.errors import explain, invalid_field
from teachline.server.frame_queue import queue_policy
from teachline.server.services import descriptions
from teachline.server.services.boundary import WATCHING, Context
from teachline.server.sources import protocol
from teachline.server.sources.feed import OPENING_PATIENCE_S
from teachline.server.sources.frames import SourceFrame
from teachline.server.sources.hub import Hub
from teachline.server.sources.link import driver_process
from teachline.server.sources.managed import feature_values
from teachline.server.sources.pushing import push
from teachline.server.sources.subscription import Notice, Subscription
from teachline.server.store.paging import page_of_names, page_size
from teachline.server.views import Renderer, View, chunks
from teachline.v1 import acquisition_pb2 as pb
from teachline.v1 import acquisition_pb2_grpc, stream_pb2
from teachline.v1.frame_pb2 import FrameInfo, PictureChunk
from teachline.v1.source_pb2 import Device, Source

_MOST_FEATURES = 256
_MOST_DISCOVERIES = 2


class AcquisitionService(acquisition_pb2_grpc.AcquisitionServiceServicer):
    """See acquisition.proto."""

    def __init__(self, hub: Hub, renderer: Renderer, viewers: Places, settings: Settings) -> None:
        self._hub = hub
        self._renderer = renderer
        self._viewers = viewers
        self._queue_size = settings.stream_queue_size
        self._discoveries = Places(_MOST_DISCOVERIES, "Others are looking for devices; try again.")
        most = settings.max_streams
        self._pushers = Places(
            most, f"{most} clients push frames; close one, or raise max_streams."
        )

    async def ListDrivers(
        self, request: pb.ListDriversRequest, context: Context
    ) -> pb.ListDriversResponse:
        return await asyncio.to_thread(descriptions.list_drivers, request)

    async def DiscoverDevices(
        self, request: pb.DiscoverDevicesRequest, context: Context
    ) -> pb.DiscoverDevicesResponse:
        with self._discoveries.take():
            async with driver_process("Discovery") as link:
                link.send(
                    protocol.Discover(driver=request.driver, permissions=self._hub.permissions)
                )
                report = await link.receive(OPENING_PATIENCE_S)
        if isinstance(report, protocol.Failure):
            raise report.error()
        assert isinstance(report, protocol.Answer)
        return pb.DiscoverDevicesResponse(
            devices=(
                Device(
                    description=one.description,
                    parameters=fields.parameter_messages(one.parameters),
                )
                for one in report.devices
            )
        )

    async def CreateSource(self, request: pb.CreateSourceRequest, context: Context) -> Source:
        return await self._hub.create(request)

    async def GetSource(self, request: pb.GetSourceRequest, context: Context) -> Source:
        return self._hub.get(request.name).shown()

    async def ListSources(
        self, request: pb.ListSourcesRequest, context: Context
    ) -> pb.ListSourcesResponse:
        names, token = page_of_names(self._hub.names(), request)
        sources = (self._hub.get(name).shown() for name in names)
        return pb.ListSourcesResponse(sources=sources, next_page_token=token)

    async def UpdateSource(self, request: pb.UpdateSourceRequest, context: Context) -> Source:
        return await self._hub.update(request)

    async def DeleteSource(self, request: pb.DeleteSourceRequest, context: Context) -> Empty:
        await self._hub.delete(request.name)
        return Empty()

    async def StartSource(self, request: pb.StartSourceRequest, context: Context) -> Source:
        return await self._hub.set_running(request.name, running=True)

    async def StopSource(self, request: pb.StopSourceRequest, context: Context) -> Source:
        return await self._hub.set_running(request.name, running=False)

    async def ListFeatures(
        self, request: pb.ListFeaturesRequest, context: Context
    ) -> pb.ListFeaturesResponse:
        fields.number(len(request.names), "The number of names", 0, _MOST_FEATURES)
        size = page_size(request)
        order = protocol.GetFeatures(
            names=list(request.names), after=request.page_token, count=size
        )
        features = await self._hub.get(request.source).features(order)
        token = features[-1].name if len(features) == size and not request.names else ""
        messages = map(descriptions.feature_message, features)
        return pb.ListFeaturesResponse(features=messages, next_page_token=token)

    async def SetFeatures(
        self, request: pb.SetFeaturesRequest, context: Context
    ) -> pb.SetFeaturesResponse:
        fields.number(len(request.values), "The number of values", 1, _MOST_FEATURES)
        features = await self._hub.set_features(request.source, feature_values(request.values))
        return pb.SetFeaturesResponse(features=map(descriptions.feature_message, features))

    async def Trigger(self, request: pb.TriggerRequest, context: Context) -> pb.TriggerResponse:
        return pb.TriggerResponse(trigger_id=await self._hub.get(request.source).source.trigger())

    async def Grab(self, request: pb.GrabRequest, context: Context) -> FrameInfo:
        return (await self._hub.get(request.source.name).source.take(request.source)).info

    async def DownloadFrame(
        self, request: pb.DownloadFrameRequest, context: Context
    ) -> AsyncIterator[PictureChunk]:
        frame, view = self._hub.recent.get(request.frame_id), View.of(request.view)
        with self._viewers.take():
            for chunk in chunks(await self._renderer.frame(frame, view), frame.info):
                yield chunk

    async def StreamFrames(
        self, request: pb.StreamFramesRequest, context: Context
    ) -> AsyncIterator[PictureChunk]:
        source, view = self._hub.get(request.source).source, View.of(request.view)
        size, _ = queue_policy(request.options, self._queue_size)
        every_frame = request.options.policy == stream_pb2.QUEUE_POLICY_EVERY_FRAME
        rate_hz = fields.number(request.max_rate_hz, "max_rate_hz", 0)
        if rate_hz and every_frame:
            raise invalid_field("max_rate_hz skips frames, so it cannot go with EVERY_FRAME.")
        subscription = Subscription(size if every_frame else 1, tells_of_skips=every_frame)
        with self._viewers.take(), source.subscribed(subscription):
            await context.send_initial_metadata(WATCHING)
            async for item in subscription:
                began = time.monotonic()
                for chunk in await self._chunks_of(item, view):
                    yield chunk
                if rate_hz and isinstance(item, SourceFrame):
                    await subscription.rest_until(began + 1 / rate_hz)

    async def PushFrames(
        self, request_iterator: AsyncIterator[pb.PushFramesRequest], context: Context
    ) -> AsyncIterator[pb.PushFramesResponse]:
        with self._pushers.take():
            await context.send_initial_metadata(())
            async for request in request_iterator:
                try:
                    response = pb.PushFramesResponse(frame=await push(self._hub, request))
                except Exception as error:
                    response = pb.PushFramesResponse(error=explain(error).as_item())
                yield response

    async def _chunks_of(self, item: SourceFrame | Notice, view: View) -> Iterable[PictureChunk]:
        if isinstance(item, Notice):
            return [PictureChunk(frame=item.frame, error=item.error.as_item(), last=True)]
        try:
            return chunks(await self._renderer.frame(item, view), item.info)
        except Exception as error:
            return [PictureChunk(frame=item.info, error=explain(error).as_item(), last=True)]

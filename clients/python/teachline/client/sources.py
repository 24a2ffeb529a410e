"""Calls of AcquisitionService."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Unpack

from numpy.typing import NDArray

from teachline.client.calls import Calls, changes
from teachline.client.clouds import CloudGeometry, CloudLike, cloud_field
from teachline.client.errors import TeachlineError
from teachline.client.frames import FrameChoice, FrameInfo, FromSource
from teachline.client.inputs import (
    ImageLike,
    Parameters,
    Value,
    image_field,
    parameter_message,
    parameter_messages,
    source_message,
)
from teachline.client.pictures import Picture, ViewOptions, range_message, view_message
from teachline.client.resources import Device, Driver, Feature, Source, read
from teachline.v1 import acquisition_pb2 as pb
from teachline.v1.image_pb2 import Pixels


class SourceCalls(Calls):
    """Sources. Calls that open a device or wait for a frame are not bound by `timeout`."""

    @property
    def _acquisition(self) -> Any:
        return self._transport.acquisition

    async def list_drivers(self) -> list[Driver]:
        """Return the installed drivers, with their parameters."""
        request = pb.ListDriversRequest()
        return await self._list(Driver, self._acquisition.ListDrivers, request, "drivers")

    async def discover_devices(self, driver: str) -> list[Device]:
        """Look for the cameras of a driver."""
        request = pb.DiscoverDevicesRequest(driver=driver)
        response = await self._transport.call(self._acquisition.DiscoverDevices, request, None)
        return [read(Device, device) for device in response.devices]

    async def create_source(
        self,
        name: str,
        driver: str,
        parameters: Parameters | None = None,
        *,
        pipeline: str = "",
        geometry: CloudGeometry | None = None,
        description: str = "",
        stopped: bool = False,
    ) -> Source:
        """Store a source and open it. Look at its state: a camera that is off is kept as lost.

        >>> client.create_source("line-1", "genicam", {"device": "40123456", "trigger": "software"})
        """
        request = pb.CreateSourceRequest(
            name=name,
            driver=driver,
            parameters=parameter_messages(parameters),
            pipeline=pipeline,
            geometry=geometry.message() if geometry else None,
            description=description,
            stopped=stopped,
        )
        return await self._opening(self._acquisition.CreateSource, request)

    async def get_source(self, name: str) -> Source:
        """Return one source as it is now."""
        return await self._get(Source, self._acquisition.GetSource, pb.GetSourceRequest(name=name))

    async def list_sources(self) -> list[Source]:
        """Return all sources."""
        request = pb.ListSourcesRequest()
        return await self._list(Source, self._acquisition.ListSources, request, "sources")

    async def update_source(
        self,
        name: str,
        *,
        parameters: Parameters | None = None,
        pipeline: str | None = None,
        geometry: CloudGeometry | None = None,
        description: str | None = None,
        clear_features: bool = False,
    ) -> Source:
        """Change a source. Parameters that are not given stay; the pipeline "" is none.

        A geometry replaces the whole earlier one.
        """
        changed = changes(
            {"features": clear_features},
            parameters=parameter_messages(parameters) or None,
            pipeline=pipeline,
            geometry=geometry.message() if geometry else None,
            description=description,
        )
        request = pb.UpdateSourceRequest(name=name, **changed)
        return await self._opening(self._acquisition.UpdateSource, request)

    async def delete_source(self, name: str) -> None:
        """Close and delete a source."""
        await self._call(self._acquisition.DeleteSource, pb.DeleteSourceRequest(name=name))

    async def start_source(self, name: str) -> Source:
        """Open a source that is stopped, or play one again that has ended."""
        return await self._opening(self._acquisition.StartSource, pb.StartSourceRequest(name=name))

    async def stop_source(self, name: str) -> Source:
        """Close a source's device."""
        return await self._get(
            Source, self._acquisition.StopSource, pb.StopSourceRequest(name=name)
        )

    async def list_features(self, source: str, names: Sequence[str] = ()) -> list[Feature]:
        """Return the features of a source's device: all, or those named."""
        request = pb.ListFeaturesRequest(
            source=source, names=[names] if isinstance(names, str) else names
        )
        return await self._list(Feature, self._acquisition.ListFeatures, request, "features")

    async def set_features(
        self, source: str, values: Parameters | Iterable[tuple[str, Value]]
    ) -> list[Feature]:
        """Set features in order, also for each later opening, and return them as they then are."""
        request = pb.SetFeaturesRequest(source=source)
        for name, value in values.items() if isinstance(values, Mapping) else values:
            request.values.add(name=name, value=parameter_message(value))
        response = await self._call(self._acquisition.SetFeatures, request)
        return [read(Feature, feature) for feature in response.features]

    async def trigger(self, source: str) -> int:
        """Trigger a source, and return the id by which that frame can be asked for."""
        response = await self._call(self._acquisition.Trigger, pb.TriggerRequest(source=source))
        return int(response.trigger_id)

    async def grab(
        self,
        source: str,
        choice: FrameChoice = "next",
        *,
        trigger_id: int = 0,
        timeout_ms: float = 0,
    ) -> FrameInfo:
        """Wait for a frame. The result serves as a picture for as long as the server keeps it."""
        wanted = source_message(FromSource(source, choice, trigger_id, timeout_ms))
        frame = await self._transport.call(
            self._acquisition.Grab, pb.GrabRequest(source=wanted), None
        )
        return read(FrameInfo, frame)

    async def download_frame(self, frame: FrameInfo | int, **view: Unpack[ViewOptions]) -> Picture:
        """Return a recent frame's pixels, its range data or a JPEG file of it."""
        frame_id = frame.id if isinstance(frame, FrameInfo) else frame
        request = pb.DownloadFrameRequest(frame_id=frame_id, view=view_message(view))
        return await self._picture(self._acquisition.DownloadFrame, request)

    async def push_frame(
        self,
        source: str,
        image: ImageLike | None = None,
        *,
        ranges: NDArray[Any] | Pixels | None = None,
        cloud: CloudLike | None = None,
        geometry: CloudGeometry | None = None,
        capture_time: datetime | None = None,
    ) -> FrameInfo:
        """Give a frame to a source whose driver is "push". `ranges` is depth or XYZ, in mm.

        In its place, `cloud` takes any array or file that `find3d` does, with its own `geometry`.
        """
        request = pb.PushFramesRequest(source=source, range=range_message(ranges))
        if capture_time is not None:
            request.capture_time.FromDatetime(capture_time.astimezone())
        pieces = [] if image is None else image_field(request.IMAGE_FIELD_NUMBER, image)
        if geometry is not None:
            request.cloud.geometry.CopyFrom(geometry.message())
        if cloud is not None:
            pieces += cloud_field(request.CLOUD_FIELD_NUMBER, cloud)
        requests = iter([b"".join([request.SerializeToString(), *pieces])])
        responses: list[pb.PushFramesResponse] = []
        await self._transport.call_each(
            self._transport.push_frames, requests, self._timeout, responses.append
        )
        if responses[0].HasField("error"):
            raise TeachlineError.from_item(responses[0].error)
        return read(FrameInfo, responses[0].frame)

    async def _opening(self, method: Any, request: Any) -> Source:
        return read(Source, await self._transport.call(method, request, None))

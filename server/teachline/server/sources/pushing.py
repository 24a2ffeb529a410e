"""Takes in a frame that a client pushes."""

import asyncio
import time

from teachline.server import images
from teachline.server.clouds.geometry import RangeData
from teachline.server.clouds.scans import decode_ranges
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.pixels import Raw, invalid_image
from teachline.server.sources.hub import Hub
from teachline.server.sources.managed import PUSH_DRIVER
from teachline.v1.acquisition_pb2 import PushFramesRequest
from teachline.v1.frame_pb2 import FrameInfo


async def push(hub: Hub, request: PushFramesRequest) -> FrameInfo:
    """Deliver a frame to its source. One that is refused counts as incomplete."""
    captured = time.monotonic()
    if request.HasField("capture_time"):
        stated = request.capture_time.seconds + request.capture_time.nanos / 1e9
        captured -= max(0, time.time() - max(0, stated))
    managed = hub.get(request.source)
    if managed.record.driver != PUSH_DRIVER:
        raise invalid_field(f'Source "{request.source}" does not have the driver "{PUSH_DRIVER}".')
    await managed.source.require_running()
    try:
        picture, ranges = await _parts(request, hub.permissions.max_pixels)
    except ServiceError as error:
        managed.source.miss(str(error))
        raise
    # It may have been stopped or deleted meanwhile.
    await managed.source.require_running()
    return managed.source.deliver(picture, ranges, captured).info


async def _parts(
    request: PushFramesRequest, max_pixels: int
) -> tuple[Raw | None, RangeData | None]:
    picture, ranges = None, await _range_data(request, max_pixels)
    if request.image.HasField("pixels"):
        picture = Raw.of_message(request.image.pixels).checked(max_pixels)
    elif request.HasField("image") or ranges is None:
        picture = Raw.of_array(await asyncio.to_thread(images.decode, request.image, max_pixels))
    if (picture and picture.is_range) or (ranges and not ranges.values.is_range):
        raise invalid_image("`range` and `cloud` take the COORD3D formats, and `image` all others.")
    return picture, ranges


async def _range_data(request: PushFramesRequest, max_pixels: int) -> RangeData | None:
    if request.HasField("range") and request.HasField("cloud"):
        raise invalid_field("Set range or cloud, not both.")
    if request.HasField("range"):
        return RangeData(Raw.of_message(request.range).checked(max_pixels))
    if request.HasField("cloud"):
        return await asyncio.to_thread(decode_ranges, request.cloud, max_pixels)
    return None

"""Takes in the stream of a mesh or of scans, within limits."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TypeVar

from teachline.server.config import MEGABYTE
from teachline.server.errors import invalid_field
from teachline.server.meshes.checks import too_large
from teachline.server.meshes.orders import ReadMeshOrder, ReceivedScan
from teachline.server.sources.frames import SourceFrame
from teachline.server.sources.hub import Hub
from teachline.server.store.store import finish_anyway
from teachline.v1.cloud_pb2 import CloudInput
from teachline.v1.mesh_pb2 import CreateMeshFromScansRequest, CreateMeshRequest

# ASCII STL, the most wasteful format, takes under 300.
_BYTES_PER_TRIANGLE = 400
Request = TypeVar("Request", CreateMeshRequest, CreateMeshFromScansRequest)


async def receive_mesh(
    first: CreateMeshRequest, rest: AsyncIterator[CreateMeshRequest], order: ReadMeshOrder
) -> None:
    """Write the file, or the two arrays, to where the order names them."""
    most_bytes = MEGABYTE + _BYTES_PER_TRIANGLE * order.most_triangles
    received, written = 0, set[Path]()
    async for request in _up_to_last(first, rest):
        pieces = {}
        if request.HasField("chunk"):
            pieces = {order.file: request.chunk}
        elif request.HasField("arrays"):
            arrays = request.arrays
            pieces = {order.vertices: arrays.vertices, order.triangles: arrays.triangles}
        written |= pieces.keys()
        if {order.file, order.vertices} <= written:
            raise invalid_field("Send a file or arrays, not both.")
        received += sum(map(len, pieces.values()))
        if received > most_bytes:
            raise too_large(f"over {most_bytes} bytes", order.most_triangles)
        await finish_anyway(asyncio.to_thread(_append, pieces))


async def receive_scans(
    first: CreateMeshFromScansRequest,
    rest: AsyncIterator[CreateMeshFromScansRequest],
    places: list[Path],
    hub: Hub,
) -> list[ReceivedScan]:
    """Write each scan to one of the places."""
    scans: list[ReceivedScan] = []
    async for request in _up_to_last(first, rest):
        if request.HasField("scan"):
            if len(scans) == len(places):
                raise invalid_field(f"A mesh is made from at most {len(places)} scans.")
            frame = await hub.frame_of(request.scan)
            writing = asyncio.to_thread(_write_scan, request.scan, frame, places[len(scans)])
            scans.append(await finish_anyway(writing))
    if not scans:
        raise invalid_field("There is no scan; send at least one.")
    return scans


def _write_scan(scan: CloudInput, frame: SourceFrame | None, path: Path) -> ReceivedScan:
    received = ReceivedScan(path=path)
    if frame:
        values, received.frame_geometry = frame.range_data()
        scan.pixels.CopyFrom(values.layout())
        scan.pixels.data = bytes(values.data)
    path.write_bytes(scan.SerializeToString())
    return received


async def _up_to_last(first: Request, rest: AsyncIterator[Request]) -> AsyncIterator[Request]:
    request: Request | None = first
    while request is not None:
        yield request
        if request.last:
            return
        request = await anext(rest, None)
    raise invalid_field("The stream ended without a message marked `last`.")


def _append(pieces: dict[Path, bytes]) -> None:
    for path, piece in pieces.items():
        with path.open("ab") as file:
            file.write(piece)

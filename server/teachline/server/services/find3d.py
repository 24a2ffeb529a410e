"""Find3DService."""

from collections.abc import AsyncIterator

from teachline.server.services.boundary import Context
from teachline.server.services.search_calls import SearchCalls
from teachline.server.tasks.find3d import FIND3D
from teachline.v1 import find3d_pb2_grpc
from teachline.v1.find3d_pb2 import (
    Find3DRequest,
    Find3DResponse,
    Find3DStreamRequest,
    WatchFind3DRequest,
)


class Find3DService(find3d_pb2_grpc.Find3DServiceServicer):
    """Searches clouds."""

    def __init__(self, calls: SearchCalls) -> None:
        self._calls = calls

    async def Find3D(self, request: Find3DRequest, context: Context) -> Find3DResponse:
        return await self._calls.call(FIND3D, request, context)

    def Find3DStream(
        self, request_iterator: AsyncIterator[Find3DStreamRequest], context: Context
    ) -> AsyncIterator[Find3DResponse]:
        return self._calls.stream(FIND3D, request_iterator, context)

    def WatchFind3D(
        self, request: WatchFind3DRequest, context: Context
    ) -> AsyncIterator[Find3DResponse]:
        return self._calls.watch(FIND3D, request, context)

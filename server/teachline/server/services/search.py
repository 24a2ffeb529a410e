"""SearchService."""

from collections.abc import AsyncIterator

from teachline.server.services.boundary import Context
from teachline.server.services.search_calls import SearchCalls
from teachline.server.tasks.find import FIND
from teachline.server.tasks.places import CLASSIFY, REGRESS
from teachline.server.tasks.read import READ
from teachline.v1 import search_pb2_grpc
from teachline.v1.classify_pb2 import (
    ClassifyRequest,
    ClassifyResponse,
    ClassifyStreamRequest,
    WatchClassifyRequest,
)
from teachline.v1.read_pb2 import ReadRequest, ReadResponse, ReadStreamRequest, WatchReadRequest
from teachline.v1.regress_pb2 import (
    RegressRequest,
    RegressResponse,
    RegressStreamRequest,
    WatchRegressRequest,
)
from teachline.v1.search_pb2 import FindRequest, FindResponse, FindStreamRequest, WatchFindRequest


class SearchService(search_pb2_grpc.SearchServiceServicer):
    """Searches pictures."""

    def __init__(self, calls: SearchCalls) -> None:
        self._calls = calls

    async def Find(self, request: FindRequest, context: Context) -> FindResponse:
        return await self._calls.call(FIND, request, context)

    async def Read(self, request: ReadRequest, context: Context) -> ReadResponse:
        return await self._calls.call(READ, request, context)

    def FindStream(
        self, request_iterator: AsyncIterator[FindStreamRequest], context: Context
    ) -> AsyncIterator[FindResponse]:
        return self._calls.stream(FIND, request_iterator, context)

    def ReadStream(
        self, request_iterator: AsyncIterator[ReadStreamRequest], context: Context
    ) -> AsyncIterator[ReadResponse]:
        return self._calls.stream(READ, request_iterator, context)

    def WatchFind(self, request: WatchFindRequest, context: Context) -> AsyncIterator[FindResponse]:
        return self._calls.watch(FIND, request, context)

    def WatchRead(self, request: WatchReadRequest, context: Context) -> AsyncIterator[ReadResponse]:
        return self._calls.watch(READ, request, context)

    async def Classify(self, request: ClassifyRequest, context: Context) -> ClassifyResponse:
        return await self._calls.call(CLASSIFY, request, context)

    def ClassifyStream(
        self, request_iterator: AsyncIterator[ClassifyStreamRequest], context: Context
    ) -> AsyncIterator[ClassifyResponse]:
        return self._calls.stream(CLASSIFY, request_iterator, context)

    def WatchClassify(
        self, request: WatchClassifyRequest, context: Context
    ) -> AsyncIterator[ClassifyResponse]:
        return self._calls.watch(CLASSIFY, request, context)

    async def Regress(self, request: RegressRequest, context: Context) -> RegressResponse:
        return await self._calls.call(REGRESS, request, context)

    def RegressStream(
        self, request_iterator: AsyncIterator[RegressStreamRequest], context: Context
    ) -> AsyncIterator[RegressResponse]:
        return self._calls.stream(REGRESS, request_iterator, context)

    def WatchRegress(
        self, request: WatchRegressRequest, context: Context
    ) -> AsyncIterator[RegressResponse]:
        return self._calls.watch(REGRESS, request, context)

"""LearnService."""

from collections.abc import AsyncIterator

from teachline.server.learning.jobs import Jobs
from teachline.server.services.boundary import Context
from teachline.server.store.jobs import list_jobs
from teachline.server.store.store import Store
from teachline.v1 import learn_pb2 as pb
from teachline.v1 import learn_pb2_grpc


class LearnService(learn_pb2_grpc.LearnServiceServicer):
    """See learn.proto."""

    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store = store
        self._jobs = jobs

    async def CreateLearnJob(
        self, request: pb.CreateLearnJobRequest, context: Context
    ) -> pb.LearnJob:
        return await self._jobs.create(request)

    async def GetLearnJob(self, request: pb.GetLearnJobRequest, context: Context) -> pb.LearnJob:
        return await self._jobs.get(request.id)

    async def ListLearnJobs(
        self, request: pb.ListLearnJobsRequest, context: Context
    ) -> pb.ListLearnJobsResponse:
        recorded = await self._store.run(list_jobs, request)
        return pb.ListLearnJobsResponse(
            jobs=map(self._jobs.current, recorded.jobs), next_page_token=recorded.next_page_token
        )

    async def WatchLearnJob(
        self, request: pb.WatchLearnJobRequest, context: Context
    ) -> AsyncIterator[pb.LearnJob]:
        async for job in self._jobs.watch(request.id):
            yield job

    async def CancelLearnJob(
        self, request: pb.CancelLearnJobRequest, context: Context
    ) -> pb.LearnJob:
        return await self._jobs.cancel(request.id)

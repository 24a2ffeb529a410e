"""LearnService."""

from collections.abc import AsyncIterator

from google.protobuf.empty_pb2 import Empty

from teachline.server.evaluation import results
from teachline.server.evaluation.planner import Planner
from teachline.server.learning.jobs import Jobs
from teachline.server.learning.learner import Learner
from teachline.server.services.boundary import Context
from teachline.server.store import evaluations
from teachline.server.store.jobs import list_jobs
from teachline.server.store.store import Store
from teachline.v1 import evaluation_pb2, learn_pb2_grpc
from teachline.v1 import learn_pb2 as pb


class LearnService(learn_pb2_grpc.LearnServiceServicer):
    """See learn.proto."""

    def __init__(self, store: Store, jobs: Jobs, learner: Learner, planner: Planner) -> None:
        self._store = store
        self._jobs = jobs
        self._learner = learner
        self._planner = planner

    async def CreateLearnJob(
        self, request: pb.CreateLearnJobRequest, context: Context
    ) -> pb.LearnJob:
        return await self._learner.learn(request)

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

    async def CreateEvaluationJob(
        self, request: evaluation_pb2.CreateEvaluationJobRequest, context: Context
    ) -> pb.LearnJob:
        return await self._planner.evaluate(request)

    async def CreateComparisonJob(
        self, request: evaluation_pb2.CreateComparisonJobRequest, context: Context
    ) -> pb.LearnJob:
        return await self._planner.compare(request)

    async def GetEvaluation(
        self, request: evaluation_pb2.GetEvaluationRequest, context: Context
    ) -> evaluation_pb2.Evaluation:
        return await self._store.run(evaluations.get_evaluation, request.id)

    async def ListEvaluations(
        self, request: evaluation_pb2.ListEvaluationsRequest, context: Context
    ) -> evaluation_pb2.ListEvaluationsResponse:
        return await self._store.run(evaluations.list_evaluations, request)

    async def DeleteEvaluation(
        self, request: evaluation_pb2.DeleteEvaluationRequest, context: Context
    ) -> Empty:
        files = await self._store.run(evaluations.delete_evaluation, request.id)
        await self._store.delete_unused(files)
        return Empty()

    async def GetEvaluationReport(
        self, request: evaluation_pb2.GetEvaluationReportRequest, context: Context
    ) -> evaluation_pb2.EvaluationReport:
        return await results.get_report(self._store, request)

    async def ListEvaluatedSamples(
        self, request: evaluation_pb2.ListEvaluatedSamplesRequest, context: Context
    ) -> evaluation_pb2.ListEvaluatedSamplesResponse:
        return await results.list_samples(self._store, request)

"""Calls of LearnService."""

from collections.abc import Callable

import grpc

from teachline.client.calls import Calls
from teachline.client.errors import Reason, TeachlineError
from teachline.client.inputs import Parameters, parameter_messages
from teachline.client.resources import ClassifierVersion, LearnJob, read
from teachline.v1 import classifier_pb2
from teachline.v1 import learn_pb2 as pb

OnProgress = Callable[[LearnJob], object] | None


class LearnCalls(Calls):
    """Learn jobs."""

    async def learn(
        self,
        training_set: str,
        engine: str,
        *,
        classifier: str = "",
        parameters: Parameters | None = None,
        description: str = "",
        activate: bool = True,
        pipeline: str = "",
        pictures_processed: bool = False,
        on_progress: OnProgress = None,
    ) -> ClassifierVersion:
        """Learn a new version of a classifier, by default named as the set, and wait for it."""
        job = await self.create_job(
            training_set,
            engine,
            classifier=classifier,
            parameters=parameters,
            description=description,
            activate=activate,
            pipeline=pipeline,
            pictures_processed=pictures_processed,
        )
        return await self.wait_for_job(job.id, on_progress=on_progress)

    async def create_job(
        self,
        training_set: str,
        engine: str,
        *,
        classifier: str = "",
        parameters: Parameters | None = None,
        description: str = "",
        activate: bool = True,
        pipeline: str = "",
        pictures_processed: bool = False,
    ) -> LearnJob:
        """Queue a job on a snapshot of the training set, without waiting for it."""
        request = pb.CreateLearnJobRequest(
            training_set=training_set,
            engine=engine,
            classifier=classifier,
            parameters=parameter_messages(parameters),
            description=description,
            keep_inactive=not activate,
            pipeline=pipeline,
            pictures_processed=pictures_processed,
        )
        return await self._get(LearnJob, self._transport.learn.CreateLearnJob, request)

    async def wait_for_job(
        self, job_id: int, *, on_progress: OnProgress = None
    ) -> ClassifierVersion:
        """Return the version that a job makes, or raise why it made none."""
        job = await self._succeeded(job_id, on_progress)
        if job.evaluation_ids:
            raise TeachlineError(f"Job {job_id} made evaluations; use wait_for_evaluations.")
        request = classifier_pb2.GetVersionRequest(classifier=job.classifier, version=job.version)
        return await self._get(ClassifierVersion, self._transport.classifiers.GetVersion, request)

    async def get_job(self, job_id: int) -> LearnJob:
        """Return a job as it is now."""
        request = pb.GetLearnJobRequest(id=job_id)
        return await self._get(LearnJob, self._transport.learn.GetLearnJob, request)

    async def list_jobs(self) -> list[LearnJob]:
        """Return all jobs, newest first."""
        request = pb.ListLearnJobsRequest()
        return await self._list(LearnJob, self._transport.learn.ListLearnJobs, request, "jobs")

    async def cancel_job(self, job_id: int) -> LearnJob:
        """Stop a job, and return it once it has ended."""
        request = pb.CancelLearnJobRequest(id=job_id)
        return await self._get(LearnJob, self._transport.learn.CancelLearnJob, request)

    async def _succeeded(self, job_id: int, on_progress: OnProgress) -> LearnJob:
        states: list[LearnJob] = []

        def take(message: pb.LearnJob) -> None:
            states[:] = [read(LearnJob, message)]
            if on_progress:
                on_progress(states[0])

        watch = pb.WatchLearnJobRequest(id=job_id)
        await self._transport.call_each(self._transport.learn.WatchLearnJob, watch, None, take)
        (job,) = states
        if job.state != "succeeded":
            raise job.error or TeachlineError(
                f"Learn job {job.id} was cancelled.",
                Reason.JOB_INTERRUPTED,
                grpc.StatusCode.CANCELLED,
            )
        return job

"""Calls of LearnService that test classifiers and engines."""

from collections.abc import Sequence
from typing import Literal, TypeVar, get_args

from teachline.client.errors import TeachlineError
from teachline.client.evaluations import (
    Comparison,
    EvaluatedSample,
    Evaluation,
    EvaluationReport,
    EvaluationTask,
)
from teachline.client.inputs import Parameters, parameter_messages
from teachline.client.learn import LearnCalls, OnProgress
from teachline.client.resources import LearnJob, read
from teachline.v1 import evaluation_pb2 as pb

SampleChoice = Literal["all", "misjudged", "likely_wrong_label"]
_TASKS = {None: pb.EVALUATION_TASK_UNSPECIFIED} | {
    task: pb.EvaluationTask.Value(f"EVALUATION_TASK_{task.upper()}")
    for task in get_args(EvaluationTask)
}
_CHOICES = {
    "all": pb.SAMPLE_CHOICE_UNSPECIFIED,
    "misjudged": pb.SAMPLE_CHOICE_MISJUDGED,
    "likely_wrong_label": pb.SAMPLE_CHOICE_LIKELY_WRONG_LABEL,
}
Key = TypeVar("Key")
Item = TypeVar("Item")


class EvaluateCalls(LearnCalls):
    """Evaluation jobs and their results."""

    async def evaluate(
        self,
        training_set: str,
        *,
        classifier: str = "",
        version: int = 0,
        engine: str = "",
        folds: int = 0,
        seed: int = 0,
        refit: bool = False,
        pipeline: str = "",
        parameters: Parameters | None = None,
        task: EvaluationTask | None = None,
        pictures_processed: bool = False,
        on_progress: OnProgress = None,
    ) -> Evaluation:
        """Test a `classifier` on a set, or an `engine` by leaving out, and wait for the result."""
        job = await self.create_evaluation_job(
            training_set,
            classifier=classifier,
            version=version,
            engine=engine,
            folds=folds,
            seed=seed,
            refit=refit,
            pipeline=pipeline,
            parameters=parameters,
            task=task,
            pictures_processed=pictures_processed,
        )
        return (await self.wait_for_evaluations(job.id, on_progress=on_progress)).ranked[0]

    async def create_evaluation_job(
        self,
        training_set: str,
        *,
        classifier: str = "",
        version: int = 0,
        engine: str = "",
        folds: int = 0,
        seed: int = 0,
        refit: bool = False,
        pipeline: str = "",
        parameters: Parameters | None = None,
        task: EvaluationTask | None = None,
        pictures_processed: bool = False,
    ) -> LearnJob:
        """Queue what `evaluate` does, without waiting for it."""
        if bool(classifier) == bool(engine):
            raise TeachlineError("Give a classifier to test, or an engine for a leave-out test.")
        if classifier and (folds or seed or refit or pipeline):
            raise TeachlineError("Folds, seed, refit and pipeline are for a leave-out test.")
        if engine and version:
            raise TeachlineError("A version is for the test of a classifier.")
        leave_out = pb.LeaveOutTest(
            engine=engine, pipeline=pipeline, folds=folds, seed=seed, refit=refit
        )
        sample_test = pb.SampleTest(classifier=classifier, version=version)
        request = pb.CreateEvaluationJobRequest(
            training_set=training_set,
            sample_test=sample_test if classifier else None,
            leave_out_test=leave_out if engine else None,
            parameters=parameter_messages(parameters),
            task=_chosen(_TASKS, task),
            pictures_processed=pictures_processed,
        )
        return await self._get(LearnJob, self._transport.learn.CreateEvaluationJob, request)

    async def compare(
        self,
        training_set: str,
        engines: Sequence[str] = (),
        *,
        folds: int = 0,
        seed: int = 0,
        pipeline: str = "",
        parameters: Parameters | None = None,
        on_progress: OnProgress = None,
    ) -> Comparison:
        """Test engines, by default all that suit, on the same folds, and wait for their ranking."""
        job = await self.create_comparison_job(
            training_set, engines, folds=folds, seed=seed, pipeline=pipeline, parameters=parameters
        )
        return await self.wait_for_evaluations(job.id, on_progress=on_progress)

    async def create_comparison_job(
        self,
        training_set: str,
        engines: Sequence[str] = (),
        *,
        folds: int = 0,
        seed: int = 0,
        pipeline: str = "",
        parameters: Parameters | None = None,
    ) -> LearnJob:
        """Queue what `compare` does, without waiting for it."""
        request = pb.CreateComparisonJobRequest(
            training_set=training_set,
            engines=[engines] if isinstance(engines, str) else engines,
            parameters=parameter_messages(parameters),
            pipeline=pipeline,
            folds=folds,
            seed=seed,
        )
        return await self._get(LearnJob, self._transport.learn.CreateComparisonJob, request)

    async def wait_for_evaluations(
        self, job_id: int, *, on_progress: OnProgress = None
    ) -> Comparison:
        """Return the evaluations that a job makes, or raise why it made none."""
        job = await self._succeeded(job_id, on_progress)
        if not job.evaluation_ids:
            raise TeachlineError(f"Job {job_id} made a version; use wait_for_job.")
        ranked = [await self.get_evaluation(number) for number in job.evaluation_ids]
        return Comparison(tuple(ranked), job.unranked)

    async def get_evaluation(self, evaluation_id: int) -> Evaluation:
        """Return one evaluation."""
        request = pb.GetEvaluationRequest(id=evaluation_id)
        return await self._get(Evaluation, self._transport.learn.GetEvaluation, request)

    async def list_evaluations(self) -> list[Evaluation]:
        """Return all evaluations, newest first."""
        method, request = self._transport.learn.ListEvaluations, pb.ListEvaluationsRequest()
        return await self._list(Evaluation, method, request, "evaluations")

    async def delete_evaluation(self, evaluation_id: int) -> None:
        """Delete an evaluation with its samples."""
        request = pb.DeleteEvaluationRequest(id=evaluation_id)
        await self._call(self._transport.learn.DeleteEvaluation, request)

    async def get_evaluation_report(
        self,
        evaluation_id: int,
        *,
        threshold: float | None = None,
        tolerance: float | None = None,
        roc_label: str = "",
    ) -> EvaluationReport:
        """Return all figures at a threshold, by default the classifier's own."""
        request = pb.GetEvaluationReportRequest(
            id=evaluation_id, threshold=threshold, tolerance=tolerance, roc_label=roc_label
        )
        message = await self._call(self._transport.learn.GetEvaluationReport, request)
        return read(EvaluationReport, message, message=message)

    async def list_evaluated_samples(
        self,
        evaluation_id: int,
        choice: SampleChoice = "all",
        *,
        threshold: float | None = None,
        tolerance: float | None = None,
        truth: str | None = None,
        answer: str | None = None,
        limit: int | None = None,
    ) -> list[EvaluatedSample]:
        """Return samples. `truth` and `answer` pick a row and a column of the confusion matrix."""
        request = pb.ListEvaluatedSamplesRequest(
            id=evaluation_id,
            choice=_chosen(_CHOICES, choice),
            threshold=threshold,
            tolerance=tolerance,
            truth=truth,
            answer=answer,
        )
        method = self._transport.learn.ListEvaluatedSamples
        return await self._list(EvaluatedSample, method, request, "samples", limit)


def _chosen(known: dict[Key, Item], key: Key) -> Item:
    if key not in known:
        raise TeachlineError(f"{key!r} is not one of {', '.join(map(repr, known))}.")
    return known[key]

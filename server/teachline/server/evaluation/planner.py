"""Checks requests for tests, and refuses before a job starts what shows without a picture."""

import asyncio
from collections.abc import Sequence
from functools import partial

from teachline.engines.contract import Task
from teachline.engines.errors import EngineError, InvalidOptionsError
from teachline.engines.options import Values
from teachline.engines.registry import engine_names, get_engine
from teachline.server import fields
from teachline.server.errors import ServiceError, explain, invalid_field
from teachline.server.evaluation import splits
from teachline.server.evaluation.jobs import Testing, none_ranked
from teachline.server.evaluation.marks import Truth, no_truth
from teachline.server.evaluation.orders import EvaluationOrder, LeaveOutTest, SampleTest
from teachline.server.learning.jobs import Jobs
from teachline.server.learning.snapshot import Snapshot, read_snapshot
from teachline.server.learning.teaching import check_ahead
from teachline.server.pipelines.library import Library
from teachline.server.store import versions
from teachline.server.store.store import Database, Store
from teachline.v1 import error_pb2, learn_pb2
from teachline.v1 import evaluation_pb2 as pb
from teachline.v1.classifier_pb2 import ClassifierVersion
from teachline.v1.learn_pb2 import LearnJob

# With this, a report stays under the 4 MiB that gRPC clients accept by default.
MOST_CLASSES = 5000
MOST_FOLDS = 1000
_TASKS: dict[int, Task | None] = {
    pb.EVALUATION_TASK_UNSPECIFIED: None,
    pb.EVALUATION_TASK_CLASSIFY: "classify",
    pb.EVALUATION_TASK_REGRESS: "regress",
    pb.EVALUATION_TASK_FIND: "find",
    pb.EVALUATION_TASK_READ: "read",
}


class Planner:
    """Turns requests into jobs."""

    def __init__(self, store: Store, jobs: Jobs, library: Library, max_pixels: int) -> None:
        self._store = store
        self._jobs = jobs
        self._library = library
        self._max_pixels = max_pixels

    async def evaluate(self, request: pb.CreateEvaluationJobRequest) -> LearnJob:
        """See CreateEvaluationJob."""
        fields.choice(request.task, "task", _TASKS)
        if request.HasField("sample_test"):
            return await self._jobs.submit(partial(self._sample_test, request))
        if request.HasField("leave_out_test"):
            return await self._jobs.submit(partial(self._leave_out_test, request))
        raise invalid_field("Set sample_test or leave_out_test.")

    async def compare(self, request: pb.CreateComparisonJobRequest) -> LearnJob:
        """See CreateComparisonJob."""
        return await self._jobs.submit(partial(self._comparison, request))

    async def _sample_test(
        self, request: pb.CreateEvaluationJobRequest, held: list[str]
    ) -> Testing:
        wanted, parameters = request.sample_test, fields.parameters(request.parameters)

        def find_and_hold(database: Database) -> tuple[ClassifierVersion, str]:
            row = versions.version_row(database, wanted.classifier, wanted.version)
            self._hold([row["file"]], held)
            return versions.get_version(database, wanted.classifier, row["version"]), row["file"]

        version, file = await self._store.run(find_and_hold)
        if request.pictures_processed and not version.HasField("pipeline"):
            raise invalid_field("pictures_processed needs a classifier with a pipeline.")
        truth = await self._truth(request.training_set, held)
        task = await asyncio.to_thread(_task_of, version, truth, parameters, _TASKS[request.task])
        test = SampleTest(
            classifier_file=self._store.files.path(file),
            pictures_processed=request.pictures_processed,
            max_pixels=self._max_pixels,
        )
        common = pb.Evaluation(
            classifier=version.classifier,
            version=version.version,
            pipeline="" if request.pictures_processed else version.pipeline.name,
        )
        order = self._order(version.engine, task, parameters, test, truth)
        return self._testing(request, common, [order], {})

    async def _leave_out_test(
        self, request: pb.CreateEvaluationJobRequest, held: list[str]
    ) -> Testing:
        wanted, parameters = request.leave_out_test, fields.parameters(request.parameters)
        if request.pictures_processed and not wanted.pipeline:
            raise invalid_field("pictures_processed needs a pipeline.")
        pipeline = await self._library.copy(wanted.pipeline)
        test = LeaveOutTest(
            pipeline=None if request.pictures_processed else pipeline,
            folds=_folds(wanted.folds),
            seed=wanted.seed,
            refit=wanted.refit,
        )
        truth = await self._truth(request.training_set, held)

        def plan() -> EvaluationOrder:
            tasks = get_engine(wanted.engine).tasks
            task = truth.task_for(wanted.engine, _learnable(tasks, truth), _TASKS[request.task])
            _require_splittable(truth)
            check_ahead(wanted.engine, parameters, truth.snapshot, is_piped=bool(test.pipeline))
            return self._order(wanted.engine, task, parameters, test, truth)

        common = pb.Evaluation(pipeline=wanted.pipeline if test.pipeline else "")
        return self._testing(request, common, [await asyncio.to_thread(plan)], {})

    async def _comparison(self, request: pb.CreateComparisonJobRequest, held: list[str]) -> Testing:
        parameters = fields.parameters(request.parameters)
        # Only a real fit can be timed, and only it keeps an engine's choices from the fold.
        test = LeaveOutTest(
            pipeline=await self._library.copy(request.pipeline),
            folds=_folds(request.folds),
            seed=request.seed,
            refit=True,
        )
        truth, orders, unranked = await self._truth(request.training_set, held), [], {}

        def plan() -> None:
            _require_splittable(truth)
            names = list(dict.fromkeys(request.engines)) or engine_names()
            for name, own in _shared_out(parameters, names).items():
                try:
                    task = truth.task_for(name, _learnable(get_engine(name).tasks, truth))
                    if not request.engines:
                        _require_suited(task, truth)
                    check_ahead(name, own, truth.snapshot, is_piped=bool(test.pipeline))
                    orders.append(self._order(name, task, own, test, truth))
                except (ServiceError, EngineError) as error:
                    unranked[name] = explain(error)

        await asyncio.to_thread(plan)
        if not orders:
            raise none_ranked(unranked)
        return self._testing(request, pb.Evaluation(pipeline=request.pipeline), orders, unranked)

    async def _truth(self, training_set: str, held: list[str]) -> Truth:
        def read_and_hold(database: Database) -> Snapshot:
            snapshot = read_snapshot(database, training_set, self._store.files)
            self._hold(snapshot.digests, held)
            return snapshot

        truth = await asyncio.to_thread(Truth, await self._store.run(read_and_hold))
        _require_few_classes(len(truth.labels))
        return truth

    def _hold(self, digests: list[str], held: list[str]) -> None:
        self._store.files.hold(digests)
        held += digests

    def _order(
        self,
        engine: str,
        task: Task,
        parameters: Values,
        test: SampleTest | LeaveOutTest,
        truth: Truth,
    ) -> EvaluationOrder:
        return EvaluationOrder(
            engine=engine,
            task=task,
            parameters=dict(parameters),
            test=test,
            snapshot=truth.snapshot,
            output=self._store.files.draft_path(),
        )

    def _testing(
        self,
        request: pb.CreateEvaluationJobRequest | pb.CreateComparisonJobRequest,
        common: pb.Evaluation,
        orders: Sequence[EvaluationOrder],
        unranked: dict[str, ServiceError],
    ) -> Testing:
        common.training_set = request.training_set
        compares = isinstance(request, pb.CreateComparisonJobRequest)
        job = LearnJob(
            kind=learn_pb2.JOB_KIND_COMPARISON if compares else learn_pb2.JOB_KIND_EVALUATION,
            training_set=request.training_set,
            classifier=common.classifier,
            engine="" if compares else orders[0].engine,
            parameters=request.parameters,
        )
        return Testing(self._store, job, common, orders, unranked)


def _task_of(
    version: ClassifierVersion, truth: Truth, overrides: Values, wanted: Task | None
) -> Task:
    """Return what a version is tested for, if the set can test it."""
    engine = get_engine(version.engine)
    tasks = _narrowed(engine.tasks, regresses=not version.labels)
    if not (wanted or version.training_set) and "read" in tasks:
        # A built-in font alone has no pattern to find.
        wanted = "read"
    task = truth.task_for(version.engine, tasks, wanted)
    engine.options.parse(fields.parameters(version.parameters)).for_request(overrides)
    if not truth.marks:
        raise no_truth("The set has no picture to test on; add some first.")
    if task == "classify" and truth.has_values and truth.labels.isdisjoint(version.labels):
        raise no_truth(
            f'The set has vector labels, but "{version.classifier}" tells classes apart. '
            "Test it on a set that is labelled with its classes."
        )
    _require_few_classes(len(truth.labels.union(version.labels)))
    return task


def _learnable(tasks: Sequence[Task], truth: Truth) -> Sequence[Task]:
    return _narrowed(tasks, regresses=truth.has_values)


def _narrowed(tasks: Sequence[Task], *, regresses: bool) -> Sequence[Task]:
    """An engine that has learned vector labels regresses, and no other does."""
    return [task for task in tasks if (task == "regress") == regresses] or tasks


def _require_splittable(truth: Truth) -> None:
    if not truth.labels:
        raise no_truth("The set has no instance in a picture to test on; mark some first.")
    files = [image.path for image in truth.snapshot.images]
    splits.require_splittable(truth.snapshot.samples(), files)


def _require_suited(task: Task, truth: Truth) -> None:
    """Refuse an engine whose figures would not be of the job that the set describes."""
    if truth.has_values and task != "regress":
        cause = "It estimates no values, and the set has vector labels."
    elif task == "classify" and not truth.is_cropped:
        cause = "It must be told where to look, and the set shows parts in scenes."
    else:
        return
    raise ServiceError(
        error_pb2.ERROR_REASON_UNSUPPORTED_TASK, f"{cause} Name it to test it anyway."
    )


def _shared_out(parameters: Values, engines: Sequence[str]) -> dict[str, Values]:
    """Return the parameters that each engine has, once it has checked them."""
    shares: dict[str, Values] = {}
    for name in engines:
        options = get_engine(name).options
        known = {spec.name for spec in options.describe()}
        shares[name] = {key: value for key, value in parameters.items() if key in known}
        options.parse(shares[name])
    for key in sorted(set(parameters).difference(*shares.values())):
        raise InvalidOptionsError(
            f'Unknown parameter "{key}"; none of {", ".join(engines)} has it.'
        )
    return shares


def _folds(count: int) -> int:
    if count == 1 or count > MOST_FOLDS:
        raise invalid_field(f"folds must be from 2 to {MOST_FOLDS}, or 0 for the default.")
    return count


def _require_few_classes(count: int) -> None:
    if count > MOST_CLASSES:
        raise ServiceError(
            error_pb2.ERROR_REASON_NO_ROOM,
            f"There are {count} classes, and an evaluation takes at most {MOST_CLASSES}.",
        )

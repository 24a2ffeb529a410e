"""The life of learn jobs, from the queue to a stored version."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from copy import copy

from teachline.engines.contract import ChecksAhead
from teachline.engines.errors import InvalidOptionsError
from teachline.engines.registry import get_engine
from teachline.server import fields
from teachline.server.classifiers.catalog import Catalog
from teachline.server.classifiers.file import Provenance
from teachline.server.config import Settings
from teachline.server.errors import ServiceError, busy, explain, invalid_field
from teachline.server.learning.orders import COMPILING, LearnOrder, Progress
from teachline.server.learning.process import run_in_child
from teachline.server.learning.snapshot import Snapshot, take_snapshot
from teachline.server.pipelines.library import Library
from teachline.server.sources.hub import Hub
from teachline.server.store import jobs as records
from teachline.server.store.store import Store
from teachline.v1 import error_pb2, learn_pb2
from teachline.v1.learn_pb2 import LearnJob

_log = logging.getLogger(__name__)
_SERVER_STOPPED = ServiceError(
    error_pb2.ERROR_REASON_JOB_INTERRUPTED, "The server stopped before the job ended; learn again."
)


class _Running:
    """A job that has not ended."""

    def __init__(self, job: LearnJob) -> None:
        self.job = job
        # Set, and replaced, on each change.
        self.changed = asyncio.Event()
        self.cancel_requested = asyncio.Event()
        # The time and the progress from which the speed is measured.
        self._timed_from: tuple[float, float] | None = None

    def announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def advance(self, progress: Progress) -> None:
        self.job.progress, self.job.stage = progress.share_done, progress.stage
        now = time.monotonic()
        if progress.stage == COMPILING:
            self._timed_from = None
            self.job.ClearField("seconds_left")
        elif self._timed_from is None:
            self._timed_from = (now, progress.share_done)
        elif (gained := progress.share_done - self._timed_from[1]) > 0:
            self.job.seconds_left = (now - self._timed_from[0]) / gained * (1 - progress.share_done)
        self.announce()


class Jobs:
    """For the event loop's thread only."""

    def __init__(
        self, store: Store, catalog: Catalog, library: Library, hub: Hub, settings: Settings
    ) -> None:
        self._store = store
        self._catalog = catalog
        self._library = library
        self._hub = hub
        self._most_jobs = settings.max_learn_jobs
        self._processes = asyncio.Semaphore(settings.learn_processes)
        self._admitting = asyncio.Lock()
        self._running: dict[int, _Running] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = False

    async def mark_interrupted(self) -> None:
        """Fail the jobs that a crash of the server left unended."""
        for job in await self._store.run(records.unended_jobs):
            _fail(job, _SERVER_STOPPED)
            await self._store.run(records.end_job, _ended(job))

    async def close(self) -> None:
        """End every job."""
        self._closing = True
        for running in self._running.values():
            running.cancel_requested.set()
        await asyncio.gather(*self._tasks)

    async def create(self, request: learn_pb2.CreateLearnJobRequest) -> LearnJob:
        """Check a request, take its snapshot and queue it."""
        engine = await asyncio.to_thread(get_engine, request.engine)
        engine.options.parse(fields.parameters(request.parameters))
        if request.pictures_processed and not request.pipeline:
            raise invalid_field("pictures_processed needs a pipeline.")
        with_meshes = "find3d" in engine.tasks
        if with_meshes and request.pipeline:
            raise invalid_field("A pipeline works on pictures, but this engine learns from meshes.")
        # A caller who hangs up must not leave a job half made.
        return await asyncio.shield(self._admit(request, with_meshes=with_meshes))

    def current(self, job: LearnJob) -> LearnJob:
        """Return a recorded job with its live progress."""
        return copy(self._running[job.id].job) if job.id in self._running else job

    async def get(self, job_id: int) -> LearnJob:
        """Return a job as it is now."""
        if job_id in self._running:
            return copy(self._running[job_id].job)
        return await self._store.run(records.get_job, job_id)

    async def watch(self, job_id: int) -> AsyncIterator[LearnJob]:
        """Yield a job after each change that the reader has time for, the last one included."""
        running = self._running.get(job_id)
        if running is None:
            yield await self.get(job_id)
            return
        while True:
            changed, job = running.changed, copy(running.job)
            yield job
            if job.HasField("end_time"):
                return
            await changed.wait()

    async def cancel(self, job_id: int) -> LearnJob:
        """Stop a job, unless it is already storing its result, and wait for its end."""
        if job_id in self._running:
            self._running[job_id].cancel_requested.set()
        return [job async for job in self.watch(job_id)][-1]

    async def _admit(
        self, request: learn_pb2.CreateLearnJobRequest, *, with_meshes: bool
    ) -> LearnJob:
        async with self._admitting:
            if self._closing:
                raise _SERVER_STOPPED
            if len(self._running) >= self._most_jobs:
                raise busy(
                    f"{self._most_jobs} learn jobs are waiting; try again when one has ended."
                )
            provenance = Provenance(
                classifier=fields.name(request.classifier or request.training_set, "classifier"),
                engine=request.engine,
                description=fields.text(request.description, "description"),
                training_set=request.training_set
                and fields.name(request.training_set, "training_set"),
            )
            job = LearnJob(
                **provenance.model_dump(exclude={"description"}),
                parameters=request.parameters,
                state=learn_pb2.JOB_STATE_QUEUED,
                stage="Waiting for earlier jobs",
            )
            job.create_time.GetCurrentTime()
            pipeline = await self._library.copy(request.pipeline)
            snapshot = await self._store.run(
                take_snapshot, request.training_set, self._store.files, with_meshes=with_meshes
            )
            try:
                await asyncio.to_thread(_check_ahead, request, snapshot)
                job.id = await self._store.run(records.insert_job, job)
            except Exception:
                await self._store.let_go(snapshot.digests)
                raise
            order = LearnOrder(
                provenance=provenance,
                parameters=fields.parameters(request.parameters),
                snapshot=snapshot,
                pipeline=pipeline,
                pictures_processed=request.pictures_processed,
                output=self._store.files.draft_path(),
            )
            running = self._running[job.id] = _Running(job)
            task = asyncio.create_task(
                self._run(running, order, activate=not request.keep_inactive)
            )
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return copy(job)

    async def _run(self, running: _Running, order: LearnOrder, *, activate: bool) -> None:
        # Watchers see the outcome only once it is on disk.
        outcome = LearnJob()
        try:
            if await self._learn_unless_cancelled(running, order):
                content = await asyncio.to_thread(order.output.read_bytes)
                stored = await self._catalog.add(content, "", activate=activate)
                outcome.state, outcome.version = learn_pb2.JOB_STATE_SUCCEEDED, stored.version
                outcome.progress = 1.0
            elif self._closing:
                _fail(outcome, _SERVER_STOPPED)
            else:
                outcome.state = learn_pb2.JOB_STATE_CANCELLED
        except Exception as error:
            _fail(outcome, explain(error))
        job = _ended(copy(running.job))
        job.MergeFrom(outcome)
        try:
            order.output.unlink(missing_ok=True)
            await self._store.let_go(order.snapshot.digests)
            await self._store.run(records.end_job, job)
        except Exception:
            _log.exception("Cannot record the end of learn job %d", job.id)
        running.job = job
        del self._running[job.id]
        running.announce()

    async def _learn_unless_cancelled(self, running: _Running, order: LearnOrder) -> bool:
        learning = asyncio.create_task(self._learn(running, order))
        cancelling = asyncio.create_task(running.cancel_requested.wait())
        cancelling.add_done_callback(lambda _: learning.cancel())
        await asyncio.wait([learning])
        cancelling.cancel()
        if learning.cancelled():
            return False
        learning.result()
        return True

    async def _learn(self, running: _Running, order: LearnOrder) -> None:
        async with self._processes:
            running.job.state, running.job.stage = learn_pb2.JOB_STATE_RUNNING, "Starting"
            running.job.start_time.GetCurrentTime()
            running.announce()
            await run_in_child(order, running.advance, beside_cameras=self._hub.is_watched)


def _check_ahead(request: learn_pb2.CreateLearnJobRequest, snapshot: Snapshot) -> None:
    """Let an engine refuse what it can tell without reading a picture."""
    engine = get_engine(request.engine)
    options = engine.options.parse(fields.parameters(request.parameters))
    if isinstance(engine, ChecksAhead):
        try:
            engine.check(snapshot.samples(), options)
        except InvalidOptionsError:
            # A pipeline may yet give the windows a size that the options fit.
            if not request.pipeline or request.pictures_processed:
                raise


def _fail(job: LearnJob, error: ServiceError) -> None:
    job.state = learn_pb2.JOB_STATE_FAILED
    job.error.CopyFrom(error.as_item())


def _ended(job: LearnJob) -> LearnJob:
    job.end_time.GetCurrentTime()
    job.ClearField("stage")
    job.ClearField("seconds_left")
    return job

"""The life of jobs, from the queue to a stored result."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from copy import copy
from functools import partial
from typing import Protocol

from teachline.server.config import Settings
from teachline.server.errors import ServiceError, busy, explain
from teachline.server.learning.orders import COMPILING, Order, Progress
from teachline.server.learning.process import run_in_child
from teachline.server.sources.hub import Hub
from teachline.server.store import jobs as records
from teachline.server.store.store import Store
from teachline.v1 import error_pb2, learn_pb2
from teachline.v1.learn_pb2 import LearnJob

_log = logging.getLogger(__name__)
_SERVER_STOPPED = ServiceError(
    error_pb2.ERROR_REASON_JOB_INTERRUPTED, "The server stopped before the job ended; run it again."
)
Report = Callable[[Progress], None]
# Carries out an order in a child process.
Run = Callable[[Order, Report], Awaitable[None]]


class Work(Protocol):
    """What is particular to one job."""

    @property
    def job(self) -> LearnJob:
        """Its description."""

    async def compute(self, run: Run, report: Report) -> None:
        """Do the part that may be cancelled."""

    async def keep(self, job_id: int) -> LearnJob:
        """Store the result, and return the fields of the job that name it."""

    def clear(self) -> None:
        """Delete its drafts."""


# Checks a request. It adds the files that it holds to the list, and they go when the job ends.
Prepare = Callable[[list[str]], Awaitable[Work]]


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

    def __init__(self, store: Store, hub: Hub, settings: Settings) -> None:
        self._store = store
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

    async def submit(self, prepare: Prepare) -> LearnJob:
        """Prepare a job and queue it."""
        # A caller who hangs up must not leave a job half made.
        return await asyncio.shield(self._admit(prepare))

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

    async def _admit(self, prepare: Prepare) -> LearnJob:
        async with self._admitting:
            if self._closing:
                raise _SERVER_STOPPED
            if len(self._running) >= self._most_jobs:
                raise busy(
                    f"{self._most_jobs} learn jobs are waiting; try again when one has ended."
                )
            held: list[str] = []
            try:
                work = await prepare(held)
                job = copy(work.job)
                job.state, job.stage = learn_pb2.JOB_STATE_QUEUED, "Waiting for earlier jobs"
                job.create_time.GetCurrentTime()
                job.id = await self._store.run(records.insert_job, job)
            except Exception:
                await self._store.let_go(held)
                raise
            running = self._running[job.id] = _Running(job)
            task = asyncio.create_task(self._run(running, work, held))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return copy(job)

    async def _run(self, running: _Running, work: Work, held: list[str]) -> None:
        # Watchers see the outcome only once it is on disk.
        outcome = LearnJob()
        try:
            if await self._compute_unless_cancelled(running, work):
                outcome = await work.keep(running.job.id)
                outcome.state, outcome.progress = learn_pb2.JOB_STATE_SUCCEEDED, 1.0
            elif self._closing:
                _fail(outcome, _SERVER_STOPPED)
            else:
                outcome.state = learn_pb2.JOB_STATE_CANCELLED
        except Exception as error:
            _fail(outcome, explain(error))
        job = _ended(copy(running.job))
        job.MergeFrom(outcome)
        try:
            work.clear()
            await self._store.let_go(held)
            await self._store.run(records.end_job, job)
        except Exception:
            _log.exception("Cannot record the end of learn job %d", job.id)
        running.job = job
        del self._running[job.id]
        running.announce()

    async def _compute_unless_cancelled(self, running: _Running, work: Work) -> bool:
        computing = asyncio.create_task(self._compute(running, work))
        cancelling = asyncio.create_task(running.cancel_requested.wait())
        cancelling.add_done_callback(lambda _: computing.cancel())
        await asyncio.wait([computing])
        cancelling.cancel()
        if computing.cancelled():
            return False
        computing.result()
        return True

    async def _compute(self, running: _Running, work: Work) -> None:
        async with self._processes:
            running.job.state, running.job.stage = learn_pb2.JOB_STATE_RUNNING, "Starting"
            running.job.start_time.GetCurrentTime()
            running.announce()
            run = partial(run_in_child, beside_cameras=self._hub.is_watched)
            await work.compute(run, running.advance)


def _fail(job: LearnJob, error: ServiceError) -> None:
    job.state = learn_pb2.JOB_STATE_FAILED
    job.error.CopyFrom(error.as_item())


def _ended(job: LearnJob) -> LearnJob:
    job.end_time.GetCurrentTime()
    job.ClearField("stage")
    job.ClearField("seconds_left")
    return job

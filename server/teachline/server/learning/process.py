"""Runs orders in a child process of low priority, whose crash harms nothing else."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from teachline.server.children import start_child
from teachline.server.config import usable_cores
from teachline.server.errors import ServiceError
from teachline.server.learning.orders import REPORTS, Done, Failure, Order, Progress
from teachline.v1 import error_pb2

_NICENESS = 15
_IDLE_S = 300
_SAMPLE_S, _MOST_BUSY_SHARE = 0.1, 0.4
OnProgress = Callable[[Progress], None] | None


class Child:
    """A process that starts with its first order, and takes one order at a time."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    async def run(self, order: Order, on_progress: OnProgress = None) -> Done:
        """Return once the order is carried out. Cancelling this kills the process."""
        try:
            outcome = await self._exchange(order, on_progress)
        except BaseException:
            await self.close()
            raise
        if isinstance(outcome, Failure):
            raise ServiceError(error_pb2.ErrorReason.ValueType(outcome.reason), outcome.message)
        return outcome

    async def close(self) -> None:
        """End the process. A later order starts another."""
        process, self._process = self._process, None
        if process is not None and process.stdin is not None:
            with suppress(ProcessLookupError):
                process.kill()
            process.stdin.close()
            await process.wait()

    async def step_aside(self) -> None:
        """Leave the process only idle time, unless the server is so busy that it would starve.

        Even at low priority it keeps a core for milliseconds, and a frame then waits as long.
        """
        used_s = time.process_time()
        await asyncio.sleep(_SAMPLE_S)
        has_time = time.process_time() - used_s < _MOST_BUSY_SHARE * usable_cores() * _SAMPLE_S
        if self._process and has_time and hasattr(os, "SCHED_IDLE"):
            with suppress(OSError):
                os.sched_setscheduler(self._process.pid, os.SCHED_IDLE, os.sched_param(0))

    async def _exchange(self, order: Order, on_progress: OnProgress) -> Done | Failure:
        line = await asyncio.to_thread(lambda: order.model_dump_json().encode() + b"\n")
        if self._process is None or self._process.returncode is not None:
            self._process = await _start()
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(ConnectionError):
            process.stdin.write(line)
            await process.stdin.drain()
        async for answer in process.stdout:
            report = REPORTS.validate_json(answer)
            if not isinstance(report, Progress):
                return report
            if on_progress:
                on_progress(report)
        raise ServiceError(
            error_pb2.ERROR_REASON_JOB_INTERRUPTED,
            f"The job's process died with status {await process.wait()}. It may have run out of "
            "memory; the server's log may say more.",
        )


class KeptChild:
    """A child that callers take turns with, and that stays a while for the next click."""

    def __init__(self) -> None:
        self._child = Child()
        self._turn = asyncio.Lock()
        self._retiring: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[Child]:
        """Wait until the child is free, and give it."""
        try:
            async with self._turn:
                yield self._child
        finally:
            if self._retiring:
                self._retiring.cancel()
            self._retiring = asyncio.create_task(self._retire_when_idle())

    async def close(self) -> None:
        """End the process."""
        if self._retiring:
            self._retiring.cancel()
        await self._child.close()

    async def _retire_when_idle(self) -> None:
        await asyncio.sleep(_IDLE_S)
        async with self._turn:
            await self._child.close()


async def run_in_child(
    order: Order, on_progress: OnProgress = None, *, beside_cameras: bool = False
) -> None:
    """Carry out an order in a process of its own."""
    child = Child()
    stepping_aside = asyncio.create_task(child.step_aside()) if beside_cameras else None
    try:
        await child.run(order, on_progress)
    finally:
        if stepping_aside:
            stepping_aside.cancel()
        await child.close()


async def _start() -> asyncio.subprocess.Process:
    process = await start_child("teachline.server.learning.worker")
    with suppress(ProcessLookupError):
        own_niceness = os.getpriority(os.PRIO_PROCESS, 0)
        os.setpriority(os.PRIO_PROCESS, process.pid, min(19, own_niceness + _NICENESS))
    return process

"""Runs orders in a child process of low priority, whose crash harms nothing else."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from teachline.server.errors import ServiceError
from teachline.server.learning.orders import REPORTS, Done, Failure, Order, Progress
from teachline.v1 import error_pb2

_NICENESS = 15
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_LONGEST_REPORT = 2**24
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


async def run_in_child(order: Order, on_progress: OnProgress = None) -> None:
    """Carry out an order in a process of its own."""
    child = Child()
    try:
        await child.run(order, on_progress)
    finally:
        await child.close()


async def _start() -> asyncio.subprocess.Process:
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        "-m",
        "teachline.server.learning.worker",
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | _ONE_THREAD,
        limit=_LONGEST_REPORT,
        # Ctrl-C in the server's terminal is for the server, which then ends the child.
        process_group=0,
    )
    with suppress(ProcessLookupError):
        own_niceness = os.getpriority(os.PRIO_PROCESS, 0)
        os.setpriority(os.PRIO_PROCESS, process.pid, min(19, own_niceness + _NICENESS))
    return process

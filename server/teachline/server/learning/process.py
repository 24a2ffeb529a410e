"""Runs an order in a child process of low priority, whose crash harms nothing else."""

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


async def run_in_child(order: Order, on_progress: Callable[[Progress], None] | None = None) -> None:
    """Return once the order is carried out. Cancelling this kills the child."""
    line = await asyncio.to_thread(lambda: order.model_dump_json().encode() + b"\n")
    child = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        "-m",
        "teachline.server.learning.worker",
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | _ONE_THREAD,
        # Ctrl-C in the server's terminal is for the server, which then ends the child.
        process_group=0,
    )
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        with suppress(ProcessLookupError, ConnectionError):
            own_niceness = os.getpriority(os.PRIO_PROCESS, 0)
            os.setpriority(os.PRIO_PROCESS, child.pid, min(19, own_niceness + _NICENESS))
            child.stdin.write(line)
            await child.stdin.drain()
        async for answer in child.stdout:
            match REPORTS.validate_json(answer):
                case Progress() as progress if on_progress:
                    on_progress(progress)
                case Failure(reason=reason, message=message):
                    raise ServiceError(error_pb2.ErrorReason.ValueType(reason), message)
                case Done():
                    return
        raise ServiceError(
            error_pb2.ERROR_REASON_JOB_INTERRUPTED,
            f"The job's process died with status {await child.wait()}. It may have run out of "
            "memory; the server's log may say more.",
        )
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        child.stdin.close()
        await child.wait()

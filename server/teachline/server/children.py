"""Starts the server's child processes, which take orders and report as lines of JSON."""

import asyncio
import os
import sys
from typing import Any

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_LONGEST_REPORT = 2**24


async def start_child(module: str, *arguments: str, **options: Any) -> asyncio.subprocess.Process:
    """Run a module, with pipes for its standard input and output."""
    return await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        "-m",
        module,
        *arguments,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | _ONE_THREAD | {"OPENCV_LOG_LEVEL": "SILENT"},
        limit=_LONGEST_REPORT,
        # Ctrl-C in the server's terminal is for the server, which then ends the child.
        process_group=0,
        **options,
    )

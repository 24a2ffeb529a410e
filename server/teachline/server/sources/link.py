"""The server's end of a driver's process."""

import asyncio
import logging
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from teachline.server.children import start_child
from teachline.server.passwords import hide_passwords
from teachline.server.pixels import Raw
from teachline.server.sources import protocol
from teachline.server.sources.driver import lost
from teachline.server.sources.protocol import Order, Report
from teachline.server.store.store import finish_anyway
from teachline.v1.image_pb2 import PixelFormat

_log = logging.getLogger(__name__)
# A longer copy would hold up the event loop more than a thread's delay costs.
_MOST_BYTES_IN_LOOP = 4 * 2**20
_CLOSING_S = 3.0
_MOST_LOGGED_LINES = 100
_TAKEN = protocol.Taken()


class Link:
    """For the event loop's thread only. One task receives."""

    def __init__(self, process: asyncio.subprocess.Process, shared_memory: int) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._process, self._orders, self._reports = process, process.stdin, process.stdout
        self._shared_memory = shared_memory

    @property
    def is_alive(self) -> bool:
        """Whether it may take another order."""
        return self._process.returncode is None and not self._orders.is_closing()

    def send(self, order: Order) -> None:
        """Send an order. If the process has gone, `receive` says so."""
        if self.is_alive:
            self._orders.write(order.model_dump_json().encode() + b"\n")

    async def receive(self, patience_s: float) -> Report:
        """Return the next report. Raises SOURCE_LOST if the process has died or hangs."""
        try:
            async with asyncio.timeout(patience_s):
                line = await self._reports.readline()
        except TimeoutError:
            self._orders.close()
            raise lost(f"Its driver has not answered for {patience_s:g} s.") from None
        if not line.endswith(b"\n"):
            await self.close()
            raise lost(f"Its driver's process died with status {self._process.returncode}.")
        return protocol.REPORTS.validate_json(line)

    async def take(self, frame: protocol.Frame) -> tuple[Raw | None, Raw | None]:
        """Copy a frame's picture and range data out of the shared memory."""
        parts = (frame.picture, frame.range)

        def copy() -> tuple[Raw | None, Raw | None]:
            picture, ranges = (self._copy(part) if part else None for part in parts)
            return picture, ranges

        is_small = sum(part.size for part in parts if part) <= _MOST_BYTES_IN_LOOP
        copied = copy() if is_small else await finish_anyway(asyncio.to_thread(copy))
        self.send(_TAKEN)
        return copied

    async def close(self) -> None:
        """Let the process close its device, and kill it if that takes long."""
        self._orders.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _CLOSING_S)
        finally:
            with suppress(ProcessLookupError):
                self._process.kill()
        await self._process.wait()

    def _copy(self, part: protocol.Part) -> Raw:
        data = os.pread(self._shared_memory, part.size, part.offset)
        pixel_format = PixelFormat.ValueType(part.format)
        return Raw(part.width, part.height, pixel_format, data, part.stride_bytes, part.unit_mm)


@asynccontextmanager
async def driver_process(name: str) -> AsyncIterator[Link]:
    """Run a driver's process. What it prints goes to the log under a name."""
    # Unlike /dev/shm, a memfd has no quota in a container, and nothing is left after a crash.
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("frames")) if in_memory else tempfile.TemporaryFile() as file:
        shared = file.fileno()
        process = await start_child(
            "teachline.server.sources.worker",
            str(shared),
            pass_fds=[shared],
            stderr=asyncio.subprocess.PIPE,
        )
        assert process.stderr is not None
        logging_output = asyncio.create_task(_log_output(name, process.stderr))
        link = Link(process, shared)
        try:
            yield link
        finally:
            await finish_anyway(link.close())
            logging_output.cancel()


async def _log_output(name: str, output: asyncio.StreamReader) -> None:
    """Log each different line once, as a library may repeat itself with every frame."""
    logged = set[bytes]()
    with suppress(ValueError):
        async for line in output:
            if line.strip() and line not in logged and len(logged) < _MOST_LOGGED_LINES:
                logged.add(line)
                _log.info("%s: %s", name, hide_passwords(line.decode(errors="replace").rstrip()))
    while await output.read(2**16):
        pass

"""Loads classifier files without stalling the searches that run meanwhile."""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from teachline.engines.contract import Model
from teachline.engines.kernels import on_compile
from teachline.server.classifiers.file import ClassifierFile
from teachline.server.errors import ServiceError
from teachline.server.learning.orders import COMPILING, CompileOrder
from teachline.server.learning.process import run_in_child
from teachline.v1 import error_pb2
from teachline.v1.classifier_pb2 import ClassifierVersion

_log = logging.getLogger(__name__)


class _NotCompiled(BaseException):
    """Not an Exception, so that no engine mistakes it for a failure of its own."""


class Loader:
    """Loads one file at a time, on a thread of its own."""

    def __init__(self, max_pixels: int) -> None:
        self._max_pixels = max_pixels
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="loader")
        self._compiling = asyncio.Lock()

    def close(self) -> None:
        """Drop the loads that have not begun."""
        self._thread.shutdown(cancel_futures=True)

    async def load(self, path: Path) -> tuple[Model, ClassifierVersion]:
        """Return a file's model and summary.

        Compiling holds the GIL for many seconds, so a child process fills the kernel cache.
        """
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(
                self._thread, _load_if_compiled, path, self._max_pixels
            )
        except _NotCompiled:
            async with self._compiling:
                _log.info(COMPILING)
                await run_in_child(CompileOrder(classifier_file=path))
            return await loop.run_in_executor(self._thread, _load, path, self._max_pixels)


def _load(path: Path, max_pixels: int) -> tuple[Model, ClassifierVersion]:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise ServiceError(
            error_pb2.ERROR_REASON_INVALID_CLASSIFIER,
            "The version's file is missing from the data folder; import it again, or roll back.",
        ) from None
    file = ClassifierFile.from_bytes(content)
    summary = file.summary()
    summary.size_bytes = len(content)
    return file.load(max_pixels), summary


def _load_if_compiled(path: Path, max_pixels: int) -> tuple[Model, ClassifierVersion]:
    loading_thread = threading.current_thread()

    def refuse() -> None:
        if threading.current_thread() is loading_thread:
            raise _NotCompiled

    with on_compile(refuse):
        return _load(path, max_pixels)

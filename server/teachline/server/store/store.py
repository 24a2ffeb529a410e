"""Opens a data folder, and runs every transaction on one thread of its own."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from google.protobuf.timestamp_pb2 import Timestamp

from teachline.server.config import ConfigError
from teachline.server.store.files import Files
from teachline.server.store.migration import FORMAT_VERSION, migrate

Database = sqlite3.Connection
Row = sqlite3.Row
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Store:
    """The database and the files of a data folder, which the caller has locked."""

    def __init__(self, data: Path) -> None:
        try:
            self.files = Files(data)
            self._database = _open(data / "teachline.db", self.files)
        except (OSError, sqlite3.DatabaseError) as error:
            raise ConfigError(f"Cannot open the data folder {data}: {error}.") from None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        # A crash may have left files that were written but never recorded.
        self._thread.submit(self._delete_unused, self.files.digests())

    def close(self) -> None:
        """Finish what is queued, then close."""
        self._thread.shutdown()
        self._database.close()

    async def run(
        self,
        transaction: Callable[Concatenate[Database, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run a function as one transaction. It is on disk on return, or undone on an error."""

        def run_whole() -> Result:
            with self._database:
                self._database.execute("BEGIN")
                return transaction(self._database, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run_whole)

    async def delete_unused(self, digests: Iterable[str]) -> None:
        """Delete those of these files that no row names and nobody holds."""
        await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._delete_unused, digests)))

    @asynccontextmanager
    async def holding(self) -> AsyncIterator[list[str]]:
        """Give a list for the digests of held files, and let them go afterwards."""
        held: list[str] = []
        try:
            yield held
        finally:
            await self.let_go(held)

    async def write(self, content: bytes, held: list[str]) -> str:
        """Write a file, and add it to the list from `holding`. It needs `files.sync` to last."""
        (digest,) = await self.write_each([content], held)
        return digest

    async def write_each(self, contents: Iterable[bytes], held: list[str]) -> list[str]:
        """Like `write`, for several files. `contents` is read on another thread."""

        def write_and_list() -> list[str]:
            digests = []
            for content in contents:
                digests.append(self.files.write_held(content))
                held.append(digests[-1])
            return digests

        return await finish_anyway(asyncio.to_thread(write_and_list))

    async def let_go(self, digests: list[str]) -> None:
        """Undo one hold on each file, and delete those that nothing needs any more."""
        self.files.let_go(digests)
        await self.delete_unused(digests)

    def _delete_unused(self, digests: Iterable[str]) -> None:
        for digest in set(digests):
            used = self._database.execute("SELECT 1 FROM used_files WHERE file = ?", (digest,))
            if used.fetchone() is None:
                self.files.delete_unless_held(digest)


async def finish_anyway(work: Coroutine[Any, Any, Result]) -> Result:
    """Wait for work on a thread even when cancelled, so that what it holds can be let go."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


def timestamp(nanoseconds: int) -> Timestamp:
    """Convert a stored time."""
    seconds, nanos = divmod(nanoseconds, 10**9)
    return Timestamp(seconds=seconds, nanos=nanos)


def _open(path: Path, files: Files) -> Database:
    # It holds the passwords of cameras. SQLite gives its journal the same rights.
    if not path.exists():
        path.touch(0o600)
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    database.row_factory = Row
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise ConfigError(f"{path.parent} was written by a newer Teachline; upgrade to open it.")
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
    )
    # Else every file would count as unused, and be deleted.
    if version == 0 and any(files.digests()):
        raise ConfigError(f"{path.parent} has files, but {path.name} is missing or empty.")
    migrate(database, version)
    return database

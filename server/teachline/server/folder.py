"""Who serves a data folder: one server at a time, which leaves its address there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from teachline.server.config import ConfigError

_LOCK, _ADDRESS = "server.lock", "server.address"


class FolderInUseError(ConfigError):
    """Another server has the folder."""


@contextmanager
def claimed(data: Path) -> Iterator[None]:
    """Create a data folder if need be, and keep other servers out of it."""
    lock = FileLock(data / _LOCK, blocking=False, thread_local=False)
    try:
        data.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise FolderInUseError(f"Another server is using the data folder {data}.") from None
    except OSError as error:
        raise ConfigError(f"Cannot use {data} as the data folder: {error.strerror}.") from None
    try:
        # A killed server leaves its address behind.
        (data / _ADDRESS).unlink(missing_ok=True)
        yield
    finally:
        (data / _ADDRESS).unlink(missing_ok=True)
        lock.release()


def publish_address(data: Path, address: str) -> None:
    """Tell other programs where the server that has claimed the folder listens."""
    draft = data / f"{_ADDRESS}.new"
    draft.write_text(address, encoding="utf-8")
    draft.replace(data / _ADDRESS)


def published_address(data: Path) -> str | None:
    """Return the address of a claimed folder's server, if it shares itself and has started."""
    try:
        return (data / _ADDRESS).read_text(encoding="utf-8")
    except FileNotFoundError:
        return None

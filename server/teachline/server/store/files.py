"""Files named by their content. They never change, and vanish when nothing needs them."""

import hashlib
import os
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path


class Files:
    """Thread-safe. A held file stays even if no row names it, as for a job's snapshot."""

    def __init__(self, data: Path) -> None:
        self._root = data / "files"
        self.scratch = data / "scratch"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        self._root.mkdir(exist_ok=True)
        self._holds: Counter[str] = Counter()
        self._lock = threading.Lock()

    def path(self, digest: str) -> Path:
        """Return where a file is."""
        return self._root / digest

    def digests(self) -> Iterator[str]:
        """List every file."""
        return (path.name for path in self._root.iterdir())

    def write_held(self, content: bytes) -> str:
        """Write a file and hold it. It is safe from a power cut after the next `sync`."""
        digest = hashlib.sha256(content).hexdigest()
        descriptor, draft = tempfile.mkstemp(dir=self.scratch)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with self._lock:
                Path(draft).replace(self.path(digest))
                self._holds[digest] += 1
        finally:
            Path(draft).unlink(missing_ok=True)
        return digest

    def sync(self) -> None:
        """Put the names of the written files on disk."""
        descriptor = os.open(self._root, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def hold(self, digests: Iterable[str]) -> None:
        """Keep files until `let_go`."""
        with self._lock:
            self._holds.update(digests)

    def let_go(self, digests: Iterable[str]) -> None:
        """Undo one hold on each file."""
        with self._lock:
            self._holds -= Counter(digests)

    def delete_unless_held(self, digest: str) -> None:
        """Delete a file that no row names."""
        with self._lock:
            if digest not in self._holds:
                self.path(digest).unlink(missing_ok=True)

"""Files named by their content. They never change, and vanish when nothing needs them."""

import hashlib
import os
import re
import threading
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

_DIGEST = re.compile("[0-9a-f]{64}")
_DRAFT_PREFIX = "teachline-draft-"


class Files:
    """Thread-safe. A held file stays even if no row names it, as for a job's snapshot."""

    def __init__(self, data: Path) -> None:
        self._root = data / "files"
        self._root.mkdir(exist_ok=True)
        for draft in self._root.glob(f"{_DRAFT_PREFIX}*"):
            draft.unlink()
        self._holds: Counter[str] = Counter()
        self._lock = threading.Lock()

    def path(self, digest: str) -> Path:
        """Return where a file is."""
        return self._root / digest

    def digests(self) -> Iterator[str]:
        """List every file. Whatever else people keep in the folder is none of ours."""
        return (path.name for path in self._root.iterdir() if _DIGEST.fullmatch(path.name))

    def draft_path(self) -> Path:
        """Return a place for an unfinished file, which the next start clears."""
        return self._root / f"{_DRAFT_PREFIX}{uuid.uuid4().hex}"

    def write_held(self, content: bytes) -> str:
        """Write a file and hold it. It is safe from a power cut after the next `sync`."""
        digest = hashlib.sha256(content).hexdigest()
        draft = self.draft_path()
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with self._lock:
                draft.replace(self.path(digest))
                self._holds[digest] += 1
        finally:
            draft.unlink(missing_ok=True)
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


def delete_drafts(*paths: Path) -> None:
    """Clear places that `draft_path` gave, used or not."""
    for path in paths:
        path.unlink(missing_ok=True)

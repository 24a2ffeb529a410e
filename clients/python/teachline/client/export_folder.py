"""Writes the files of an export, without trusting their names."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from teachline.client.errors import Reason, TeachlineError
from teachline.client.inputs import as_text
from teachline.v1.labels_pb2 import FileChunk

# A part that is empty or only dots and spaces, or what Windows takes for a separator or a drive.
_LEADS_ELSEWHERE = re.compile(r"(^|/)[. ]*(/|$)|[\\:\0]")


@contextmanager
def export_folder(folder: Path) -> Iterator[Callable[[FileChunk], None]]:
    """Give a function that writes into a new or empty folder. An error undoes what it wrote."""
    made: list[Path] = []

    def make_folder(path: Path) -> None:
        if not path.is_dir():
            make_folder(path.parent)
            path.mkdir()
            made.append(path)

    def write(chunk: FileChunk) -> None:
        if _LEADS_ELSEWHERE.search(chunk.name):
            raise TeachlineError(f"The server sent {chunk.name!r}, which is no path in the folder.")
        path = folder / chunk.name
        if made[-1:] != [path]:
            make_folder(path.parent)
            path.touch(exist_ok=False)
            made.append(path)
        with path.open("ab") as file:
            file.write(chunk.data)

    try:
        make_folder(folder)
        if any(folder.iterdir()):
            message = f"{as_text(folder)} is not empty; export into a new folder."
            raise TeachlineError(message, Reason.ALREADY_EXISTS)
        yield write
    except BaseException as error:
        for path in reversed(made):
            with suppress(OSError):
                (path.rmdir if path.is_dir() else path.unlink)()
        if isinstance(error, OSError):
            place = as_text(error.filename or folder)
            raise TeachlineError(f"Cannot write {place}: {error.strerror}.") from None
        raise

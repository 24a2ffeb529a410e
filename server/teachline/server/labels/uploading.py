"""Takes in the files of a stream, within limits."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from teachline.server import fields
from teachline.server.config import MEGABYTE
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.labels.parcels import StoredFile, append_file
from teachline.server.store.store import finish_anyway
from teachline.v1 import error_pb2
from teachline.v1.labels_pb2 import ImportLabelsRequest, ReadLabelsRequest

LONGEST_NAME = 1024
MOST_FILES = 250_000
_LARGEST_LABEL_FILE_MB, _LARGEST_PICTURE_MB = 256, 1024

Request = ReadLabelsRequest | ImportLabelsRequest


def is_label_name(name: str) -> bool:
    """Tell whether a name ends as a label file's does."""
    return name.lower().endswith((".json", ".xml", ".csv", ".tsv", ".txt"))


async def receive(first: Request, rest: AsyncIterator[Request], spool: Path) -> list[StoredFile]:
    """Append a stream's files to the spool, which is new."""
    files: dict[str, StoredFile] = {}
    request: Request | None = first
    # Small pieces are written together, as a thread for each costs more than writing it.
    received, unwritten = 0, bytearray()
    while request is not None:
        if request.HasField("chunk"):
            name, data = fields.text(request.chunk.name, "name", LONGEST_NAME), request.chunk.data
            file = files.get(name, StoredFile(name, spool, received, 0))
            if file.start + file.size != received:
                raise invalid_field(f"{name} was sent twice, or with another file in between.")
            files[name] = file._replace(size=file.size + len(data))
            _require_room(files[name], len(files))
            received += len(data)
            unwritten += data
        if request.last or len(unwritten) >= MEGABYTE:
            await finish_anyway(asyncio.to_thread(append_file, spool, "", bytes(unwritten)))
            unwritten.clear()
        if request.last:
            return list(files.values())
        request = await anext(rest, None)
    raise invalid_field("The stream ended without a message marked `last`.")


def _require_room(file: StoredFile, count: int) -> None:
    largest_mb = _LARGEST_LABEL_FILE_MB if is_label_name(file.name) else _LARGEST_PICTURE_MB
    if file.size > largest_mb * MEGABYTE:
        message = f"{file.name} is larger than {largest_mb} MiB; split it."
    elif count > MOST_FILES:
        message = f"An import takes at most {MOST_FILES} files; split it."
    else:
        return
    raise ServiceError(error_pb2.ERROR_REASON_NO_ROOM, message)

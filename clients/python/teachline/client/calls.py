"""What all the groups of calls share."""

from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask

from teachline.client.errors import TeachlineError
from teachline.client.pictures import Joiner, Picture
from teachline.client.resources import Resource, read
from teachline.client.transport import Transport

_PAGE_SIZE = 500


class Calls:
    """`timeout` bounds each call that does not wait for a job or move a file, in seconds."""

    def __init__(self, transport: Transport, timeout: float | None) -> None:
        self._transport = transport
        self._timeout = timeout

    async def _call(self, method: Any, request: Any) -> Any:
        return await self._transport.call(method, request, self._timeout)

    async def _get(self, kind: type[Resource], method: Any, request: Any) -> Resource:
        return read(kind, await self._call(method, request))

    async def _file(self, method: Any, request: Any) -> bytes:
        responses: list[Any] = []
        await self._transport.call_each(method, request, None, responses.append)
        return b"".join(response.chunk for response in responses)

    async def _picture(self, method: Any, request: Any) -> Picture:
        joiner = Joiner()
        await self._transport.call_each(method, request, None, joiner.add)
        assert joiner.latest is not None
        return joiner.latest

    async def _list(
        self, kind: type[Resource], method: Any, request: Any, field: str, limit: int | None = None
    ) -> list[Resource]:
        request.page_size = min(limit or _PAGE_SIZE, _PAGE_SIZE)
        items = []
        while True:
            response = await self._call(method, request)
            items += [read(kind, item) for item in getattr(response, field)]
            request.page_token = response.next_page_token
            if not request.page_token or (limit is not None and len(items) >= limit):
                return items[:limit]


def changes(clear: dict[str, bool] | None = None, **fields: Any) -> dict[str, Any]:
    """Return the fields that are given, and the update mask that names them and those to clear."""
    given = {name: value for name, value in fields.items() if value is not None}
    cleared = [name for name, wanted in (clear or {}).items() if wanted]
    for name in given.keys() & cleared:
        raise TeachlineError(f"Give a new {name} or clear the {name}, not both.")
    if not (given or cleared):
        raise TeachlineError(f"Nothing to change; give one of: {', '.join(fields)}.")
    return {**given, "update_mask": FieldMask(paths=[*given, *cleared])}

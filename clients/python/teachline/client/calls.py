"""What all the groups of calls share."""

from typing import Any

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

    async def _list(
        self, kind: type[Resource], method: Any, request: Any, field: str
    ) -> list[Resource]:
        request.page_size = _PAGE_SIZE
        items = []
        while True:
            response = await self._call(method, request)
            items += [read(kind, item) for item in getattr(response, field)]
            request.page_token = response.next_page_token
            if not request.page_token:
                return items

"""Pages of a list. A token is the last key shown, so edits between pages skip nothing."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, Literal, Protocol

from teachline.server.errors import invalid_field
from teachline.server.store.store import Database, Row

_DEFAULT_SIZE, _LARGEST_SIZE = 100, 1000
# Keeps a page of long descriptions under the 4 MiB that clients accept.
_PAGE_CHARACTERS = 500_000


class PageRequest(Protocol):
    """Any List request."""

    page_size: int
    page_token: str


def page_size(request: PageRequest) -> int:
    """Return how many items to send."""
    return min(request.page_size or _DEFAULT_SIZE, _LARGEST_SIZE)


def token_number(token: str) -> int:
    """Read a token that is a number."""
    if not (token.isascii() and token.isdecimal() and len(token) < 12):
        raise invalid_field("page_token is not one that this list gave out.")
    return int(token)


def page_of_names(names: Iterable[str], request: PageRequest) -> tuple[list[str], str]:
    """Return one page of names that are not in the database, and the next page's token."""
    left = sorted(name for name in names if name > request.page_token)
    shown = left[: page_size(request)]
    return shown, shown[-1] if len(shown) < len(left) else ""


def page(
    database: Database,
    request: PageRequest,
    query: str,
    values: Sequence[Any],
    key: Literal["id", "version", "name", "label"],
    *,
    newest_first: bool = False,
) -> tuple[list[Row], str]:
    """Return one page of a query's rows by a unique column, and the next page's token."""
    size, token = page_size(request), request.page_token
    after, condition = [], ""
    if token:
        after, condition = (
            [token_number(token) if key in ("id", "version") else token],
            f"WHERE {key} {'<' if newest_first else '>'} ?",
        )
    order = f"{key} DESC" if newest_first else key
    rows = database.execute(
        f"SELECT * FROM ({query}) {condition} ORDER BY {order} LIMIT ?", [*values, *after, size + 1]
    ).fetchall()
    sizes = accumulate(sum(len(v) for v in row if isinstance(v, str | bytes)) for row in rows)
    size = min(size, 1 + sum(total < _PAGE_CHARACTERS for total in sizes))
    return rows[:size], str(rows[size - 1][key]) if len(rows) > size else ""

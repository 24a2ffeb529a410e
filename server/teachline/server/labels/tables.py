"""Splits a table that lists pictures into its headings and rows."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass

from teachline.server.errors import ServiceError, invalid_field
from teachline.server.labels.documents import as_text
from teachline.server.labels.names import is_picture_name

CLASS_HEADINGS = {"label", "labels", "labelname", "class", "classname", "category", "categoryname"}
TEXT_HEADINGS = {"text", "code", "truth", "transcription"}
_FILE_HEADINGS = {"file", "filename", "filepath", "image", "imagename", "imagepath", "path"}
_KNOWN_HEADINGS = CLASS_HEADINGS | TEXT_HEADINGS | _FILE_HEADINGS
_SEPARATORS = ",;\t|"

# A row's number in the file, and its cells.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """Headings are in lower case, without spaces, punctuation and units in brackets."""

    headings: list[str]
    rows: list[Row]
    picture_column: int
    separator: str

    def columns(self, headings: Collection[str]) -> list[int]:
        """Return the columns, other than the pictures', that have one of these headings."""
        named = (column for column, heading in enumerate(self.headings) if heading in headings)
        return [column for column in named if column != self.picture_column]

    def value_column(self, named: list[int], heading: str) -> int:
        """Return the one column of those named or, if none is, the only one beside the pictures."""
        used = {column for _, cells in self.rows for column, one in enumerate(cells) if one}
        columns = named or list(used - {self.picture_column})
        if len(columns) != 1:
            raise invalid_field(
                f'It is not clear which column holds the {heading}; head only that one "{heading}".'
            )
        return columns[0]

    def require_headed(self, cells: list[str]) -> None:
        """Refuse a row that a separator within a cell has shifted."""
        if _is_headings(self.headings) and any(cells[len(self.headings) :]):
            raise invalid_field(
                f'It has more cells than headings; put a cell that holds "{self.separator}" in '
                "quotes."
            )


def cell(cells: list[str], column: int) -> str:
    """Return a cell of a row, which may end early."""
    return cells[column] if column < len(cells) else ""


def read_table(content: bytes) -> Table:
    """Titles and headings come before the first picture."""
    text = as_text(content)
    splits = [(separator, *_split(text, separator)) for separator in _SEPARATORS]
    separator, rows, fault = max(splits, key=lambda split: _paired(split[1]))
    if fault:
        raise fault
    first = next((i for i, (_, cells) in enumerate(rows) if any(map(is_picture_name, cells))), None)
    if first is None:
        raise invalid_field("No row names a picture. Each row needs a picture's file.")
    heading_row = next((i for i in reversed(range(first)) if _is_headings(rows[i][1])), first - 1)
    headings = rows[heading_row][1] if first else []
    pictures = [i for i, one in enumerate(rows[first][1]) if is_picture_name(one)]
    headed = (i for i in pictures if _heading(cell(headings, i)) in _FILE_HEADINGS)
    column = next(headed, pictures[0])
    # Units may follow the headings, and tables that were joined repeat them.
    early = [row for row in rows[heading_row + 1 : first] if not _is_units(row[1], column)]
    data = [row for row in early + rows[first:] if row[1] != headings]
    return Table(list(map(_heading, headings)), data, column, separator)


def _split(text: str, separator: str) -> tuple[list[Row], ServiceError | None]:
    """Return the rows and the first fault, which counts only if the separator is the right one."""
    # Only a quote that is still open draws the added line into a row.
    lines = [*io.StringIO(text, newline=""), "\n"]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    number, fault = 1, None
    try:
        for written in reader:
            cells = [one.strip() for one in written]
            left_open = number < reader.line_num == len(lines)
            if left_open or any(_holds_rows(one, separator) for one in cells):
                fault = fault or _open_quote(number)
            if any(cells):
                rows.append((number, cells))
            number = reader.line_num + 1
    except csv.Error:
        fault = fault or invalid_field(
            f"row {number}: A cell is too long; close its quote, if it has one, or shorten it."
        )
    return rows, fault


def _holds_rows(text: str, separator: str) -> bool:
    """Tell a cell with line breaks from rows that lie between two stray quotes."""
    lines = text.splitlines()
    if len(lines) < 2 or separator not in text:
        return False
    return any(is_picture_name(one.strip(' "')) for line in lines for one in line.split(separator))


def _open_quote(number: int) -> ServiceError:
    return invalid_field(
        f"row {number}: A quote is not closed in this row. Close or remove it; within quotes, "
        "write a quote twice."
    )


def _paired(rows: list[Row]) -> int:
    """Count the rows that have a picture or a heading, and more."""
    split = (cells for _, cells in rows if cells[1:])
    return sum(any(map(is_picture_name, cells)) or _is_headings(cells) for cells in split)


def _is_headings(cells: list[str]) -> bool:
    return not _KNOWN_HEADINGS.isdisjoint(map(_heading, cells))


def _is_units(cells: list[str], picture_column: int) -> bool:
    return not (cell(cells, picture_column) or re.search(r"\d", "".join(cells)))


def _heading(text: str) -> str:
    return re.sub(r"[(\[].*|[\W_]", "", text.lower())

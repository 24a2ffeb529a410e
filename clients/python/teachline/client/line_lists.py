"""Reads a table of pictures and the text that each shows."""

import csv
import io
from pathlib import Path

from teachline.client.errors import TeachlineError
from teachline.client.folders import Sample, is_picture_name
from teachline.client.inputs import as_text

TABLE_ENDINGS = (".csv", ".tsv", ".txt")
_SEPARATORS = ",;\t|"
_TEXT_HEADINGS = {"text", "label", "code", "truth", "transcription"}

# A row's number in the file, and its cells.
Row = tuple[int, list[str]]


def read_line_list(path: Path) -> list[Sample]:
    """Return a sample for each row, labelled with its text. Pictures lie relative to the file."""
    try:
        rows = _rows(path.read_text(encoding="utf-8-sig"))
        samples = [
            Sample(path.parent / name.replace("\\", "/"), text, name)
            for name, text in _entries(rows)
        ]
    except OSError as error:
        raise TeachlineError(f"Cannot read {as_text(path)}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TeachlineError(f'{as_text(path)} is not UTF-8; save it as "CSV UTF-8".') from None
    except (ValueError, csv.Error) as error:
        raise TeachlineError(f"{as_text(path)}: {error}") from None
    return samples


def _rows(content: str) -> list[Row]:
    """Split by the separator that gives most rows a picture or a heading, and more."""
    if "\0" in content:
        raise ValueError('it is not UTF-8 text; save it as "CSV UTF-8".')

    def split(separator: str) -> list[Row]:
        reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        return [(number, cells) for number, cells in rows if any(cells)]

    def paired(rows: list[Row]) -> int:
        marked = (any(map(_is_picture, cells)) or _headed(cells) for _, cells in rows if cells[1:])
        return sum(map(bool, marked))

    return max(map(split, _SEPARATORS), key=paired)


def _entries(rows: list[Row]) -> list[tuple[str, str]]:
    """Return each row's picture and text. Titles and headings come before the first picture."""
    first = next((i for i, (_, cells) in enumerate(rows) if any(map(_is_picture, cells))), None)
    if first is None:
        raise ValueError("no row names a picture. Each row needs a picture's file and its text.")
    data = rows[first:]
    picture_column = next(i for i, cell in enumerate(data[0][1]) if _is_picture(cell))
    headings = rows[first - 1][1] if first else []
    used = {i for _, cells in data for i, cell in enumerate(cells) if cell} - {picture_column}
    named = _headed(headings)
    columns = named - {picture_column} or used
    if len(columns) != 1:
        raise ValueError('it is not clear which column holds the text; head that one "text".')
    (text_column,) = columns
    entries = []
    for number, cells in data:
        name, text = (cells[i] if i < len(cells) else "" for i in (picture_column, text_column))
        if named and any(cells[len(headings) :]):
            raise ValueError(f"row {number} has more cells than headings; put its text in quotes.")
        if not (_is_picture(name) and text):
            raise ValueError(f"row {number} needs both a picture's file and its text.")
        entries.append((name, text))
    return entries


def _headed(cells: list[str]) -> set[int]:
    """Return the columns whose headings say that they hold the text."""
    return {column for column, cell in enumerate(cells) if cell.lower() in _TEXT_HEADINGS}


def _is_picture(cell: str) -> bool:
    return is_picture_name(Path(cell))

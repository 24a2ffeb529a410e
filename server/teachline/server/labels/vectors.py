"""Finds the columns of a table that hold vector labels."""

import re
from dataclasses import replace
from pathlib import PureWindowsPath

from teachline.engines.samples import MOST_VALUES
from teachline.server.errors import invalid_field
from teachline.server.labels.tables import CLASS_HEADINGS, TEXT_HEADINGS, Table, cell

_NUMBERED = re.compile(r"value0*(\d{1,9})")


def value_columns(table: Table) -> list[int]:
    """Return the columns headed value1, value2 and so on, in the order of their numbers."""
    numbered = sorted(
        (int(match[1]), column)
        for column, match in enumerate(map(_NUMBERED.fullmatch, table.headings))
        if match
    )
    if len(numbered) > MOST_VALUES:
        raise invalid_field(
            f"It has {len(numbered)} columns of values; the limit is {MOST_VALUES}."
        )
    numbers = [number for number, _ in numbered]
    if numbers and (numbers[0] > 1 or numbers != list(range(numbers[0], numbers[-1] + 1))):
        raise invalid_field(
            "Its columns of values must be headed value1, value2 and so on, each once."
        )
    return [column for _, column in numbered]


def numbering_lone_value(table: Table, *, whole_folder: bool) -> Table:
    """Take the heading "value" for "value1", where the table can mean nothing else."""
    lone = table.columns({"value"})
    if len(lone) != 1 or table.columns(CLASS_HEADINGS | TEXT_HEADINGS) or value_columns(table):
        return table
    folders = {PureWindowsPath(cell(row, table.picture_column)).parent for _, row in table.rows}
    if whole_folder and len(folders) > 1:
        # It may be a note beside class folders.
        return table
    headings = ["value1" if column in lone else one for column, one in enumerate(table.headings)]
    return replace(table, headings=headings)

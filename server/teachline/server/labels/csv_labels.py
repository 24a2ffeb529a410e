"""A table with a row for each box, or for each whole picture."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from teachline.engines.samples import UNNAMED_CLASS
from teachline.server.errors import invalid_field
from teachline.server.labels.documents import label_value, number
from teachline.server.labels.names import BACKGROUND, is_picture_name
from teachline.server.labels.shapes import Box, Labels, Picture, Shape, Written, within
from teachline.server.labels.tables import CLASS_HEADINGS, Table, cell
from teachline.server.labels.vectors import value_columns

PICTURE_FOLDER = "images"
_WIDTH, _HEIGHT = ("width", "w", "bboxwidth"), ("height", "h", "bboxheight")
_CORNER = (("xmin", "x", "x1", "left", "bboxx"), ("ymin", "y", "y1", "top", "bboxy"))
_FAR_CORNER = (("xmax", "x2", "right"), ("ymax", "y2", "bottom"))
_PICTURE_SIZE = (("imagewidth",), ("imageheight",))
# Headings that speak of a place, so that the rows cannot be whole pictures.
_PLACE = re.compile(r"b?box.*|c?[xy](\d|min|max|cent.*)?|cent(er|re)[xy]|region.*|points|polygon")
# Any other comma stays, so that a refusal quotes the cell as it is.
_DECIMAL_COMMA = re.compile(r"^([+-]?\d*),([^.,]*)$")
# A spreadsheet would run such a cell. An apostrophe before it makes it text.
_FORMULA = re.compile(r"'*[=+\-@]")


class _Columns(NamedTuple):
    # None in a table that has values only.
    label: int | None
    # Empty where the table has none.
    values: list[int]
    box: list[int]
    picture_size: list[int]
    box_has_size: bool


def has_boxes(table: Table) -> bool:
    """Tell whether headings speak of places in the pictures."""
    return any(map(_PLACE.fullmatch, table.headings)) or bool(_all_of(table, *_CORNER))


def read(table: Table) -> Labels:
    """Return what a table says."""
    columns, pictures = _columns(table), dict[str, Picture]()
    for row_number, cells in table.rows:
        with within(f"row {row_number}"):
            table.require_headed(cells)
            path = cell(cells, table.picture_column).replace("\\", "/")
            if not is_picture_name(path):
                raise invalid_field(f'"{path}" is not the name of a picture\'s file.')
            picture = pictures.setdefault(path, Picture(path))
            if size := _numbers(table, cells, columns.picture_size):
                picture.width, picture.height = map(round, size)
            if shape := _shape_with_values(table, cells, columns):
                if shape.box is None and picture.shapes:
                    raise invalid_field(f"{path} is listed twice, but can have only one class.")
                picture.shapes.append(shape)
    return Labels(list(pictures.values()))


def write(labels: Labels) -> Iterator[Written]:
    """Yield the table. A picture without objects has a row without class and box."""
    text = io.StringIO()
    writer = csv.writer(text)
    size = max(
        (len(one.values or ()) for each in labels.pictures for one in each.shapes), default=0
    )
    headings = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"]
    writer.writerow(headings + [f"value{index + 1}" for index in range(size)])
    for picture in labels.pictures:
        start = [f"{PICTURE_FOLDER}/{picture.path}", picture.width, picture.height]
        for shape in picture.shapes:
            guard = "'" if _FORMULA.match(shape.label) else ""
            values = [*(shape.values or ()), *[""] * size][:size]
            writer.writerow([*start, guard + shape.label, *(shape.box or ()), *values])
        if not picture.shapes:
            writer.writerow([*start, *[""] * (5 + size)])
    # Without the byte order mark, Excel takes it for the machine's code page.
    yield "labels.csv", text.getvalue().encode("utf-8-sig")


def _columns(table: Table) -> _Columns:
    named, values = table.columns(CLASS_HEADINGS), value_columns(table)
    label = table.value_column(named, "label") if named or not values else None
    edges, size = _all_of(table, *_CORNER, *_FAR_CORNER), _all_of(table, _WIDTH, _HEIGHT)
    sized = [] if edges else _all_of(table, *_CORNER, _WIDTH, _HEIGHT)
    _, first = table.rows[0]
    numeric = sum(bool(re.fullmatch(r"-?[\d.,]+", one)) for one in first) - len(size + values)
    if not (edges or sized) and (has_boxes(table) or numeric >= 4):
        raise invalid_field(
            "It seems to hold boxes; head their columns xmin, ymin, xmax, ymax or x, y, width, "
            "height."
        )
    picture_size = _all_of(table, *_PICTURE_SIZE) or ([] if sized else size)
    return _Columns(label, values, edges or sized, picture_size, box_has_size=bool(sized))


def _all_of(table: Table, *wanted: tuple[str, ...]) -> list[int]:
    """Return a column for each choice of headings, or none if one is missing."""
    found = [table.columns(headings) for headings in wanted]
    if not all(found):
        return []
    for columns in found:
        if columns[1:]:
            names = " and ".join(f'"{table.headings[column]}"' for column in columns)
            raise invalid_field(f"The headings {names} mean the same; rename all but one.")
    return [columns[0] for columns in found]


def _shape_with_values(table: Table, cells: list[str], columns: _Columns) -> Shape | None:
    filled = list(columns.values)
    while filled and not cell(cells, filled[-1]):
        filled.pop()
    values = tuple(_numbers(table, cells, filled, label_value))
    if columns.label is None and not (values or columns.box):
        raise invalid_field("It has no values; write them, or remove the row.")
    label = "" if columns.label is None else cell(cells, columns.label)
    shape = _shape(table, cells, columns, label or (UNNAMED_CLASS if values else ""))
    return replace(shape, values=values) if shape and columns.values else shape


def _shape(table: Table, cells: list[str], columns: _Columns, label: str) -> Shape | None:
    if _FORMULA.match(label):
        label = label.removeprefix("'")
    if values := _numbers(table, cells, columns.box):
        if not label:
            raise invalid_field("It has a box but no class.")
        return Shape(label, Box.of_size(*values) if columns.box_has_size else Box(*values))
    if label.lower() == BACKGROUND or (columns.box and not label):
        return None
    if columns.box:
        raise invalid_field(f'"{label}" has no box; give it one, or clear the class.')
    if not label:
        raise invalid_field(f"It has no class; write one, or {BACKGROUND} for a counter-example.")
    return Shape(label)


def _numbers(
    table: Table, cells: list[str], columns: list[int], parse: Callable[[str, str], float] = number
) -> list[float]:
    """Return the numbers in some columns, or none if they are all empty."""
    texts = {table.headings[column]: cell(cells, column) for column in columns}
    if not any(texts.values()):
        return []
    for heading, text in texts.items():
        # Only where commas mark decimals do semicolons separate cells, and points group digits.
        grouped = r"[1-9]\d{0,2}\.\d{3}" if table.separator == ";" else r"[1-9]\d{0,2},\d{3}"
        if re.fullmatch(grouped, text.lstrip("+-")):
            raise invalid_field(
                f'{heading} is "{text}", which may be thousands or a fraction; write it without '
                "grouping, or with another number of decimals."
            )
    return [parse(_DECIMAL_COMMA.sub(r"\1.\2", text), heading) for heading, text in texts.items()]

"""A table of pictures and the text that each shows."""

from teachline.server.errors import invalid_field
from teachline.server.labels.names import is_picture_name
from teachline.server.labels.shapes import Labels, Picture, within
from teachline.server.labels.tables import CLASS_HEADINGS, TEXT_HEADINGS, Table, cell


def read(table: Table) -> Labels:
    """Return each row's picture and text."""
    named = table.columns(TEXT_HEADINGS) or table.columns(CLASS_HEADINGS)
    text_column = table.value_column(named, "text")
    pictures = []
    for number, cells in table.rows:
        path, text = cell(cells, table.picture_column), cell(cells, text_column)
        with within(f"row {number}"):
            table.require_headed(cells)
            if not (is_picture_name(path) and text):
                raise invalid_field("It needs both a picture's file and its text.")
        pictures.append(Picture(path, text=text))
    return Labels(pictures)

"""Tells the format of label files, and reads them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from teachline.server import fields
from teachline.server.errors import ServiceError, invalid_field
from teachline.server.labels import coco, csv_labels, labelme, lines, side_file, voc
from teachline.server.labels.documents import parse_json, parse_xml
from teachline.server.labels.names import file_name, is_hidden
from teachline.server.labels.parcels import SIDE_FILE, Contents, Format, NamedPicture, StoredFile
from teachline.server.labels.shapes import Labels, Picture, within
from teachline.server.labels.tables import CLASS_HEADINGS, TEXT_HEADINGS, Table, read_table
from teachline.server.labels.uploading import LONGEST_NAME, is_label_name
from teachline.server.labels.vectors import numbering_lone_value, value_columns

# What tells a damaged label file from a note, once the zeros of UTF-16 are gone.
_LABEL_WORDS = re.compile(
    rb'"(images|annotations|categories|shapes|imagePath)"|<annotation|\b(x_?min|label|class)\b',
    re.IGNORECASE,
)
_TABLE_WORDS = re.compile(
    rb"\b(x_?min|(labels?|class|category)(_?name)?|value[ _]?1|text|code|truth|transcription)\b",
    re.IGNORECASE,
)
_LONGEST_TEXT = 4096
Reader = tuple[Format, Callable[[], Labels]]


@dataclass(frozen=True)
class Reading:
    """What a call's label files say."""

    format: Format
    labels: dict[str, Labels]
    side: Contents
    # The files that were taken for notes.
    skipped: list[str]

    def named(self) -> Iterator[tuple[NamedPicture, Picture]]:
        """Yield each picture, and how a client is told of it."""
        for label_file, labels in self.labels.items():
            for index, one in enumerate(labels.pictures):
                with within(label_file):
                    path = fields.text(one.path, "A picture's path", LONGEST_NAME)
                    text = fields.text(one.text, "A text", _LONGEST_TEXT)
                key, path = f"{label_file}#{index}", path.replace("\\", "/")
                yield NamedPicture(key, label_file, path, one.embedded is not None, text), one


def read_files(
    files: Sequence[StoredFile], wanted: Format | None, spool: Path, *, whole_folder: bool
) -> Reading:
    """Read the label files among some files. They must all have one format."""
    listed = sorted(
        one
        for one in files
        if is_label_name(one.name) and not (whole_folder and is_hidden(one.name))
    )
    side = side_file.read([one for one in listed if file_name(one.name) == SIDE_FILE])
    found: dict[Format, dict[str, Labels]] = {}
    skipped, damaged = [], dict[str, ServiceError]()
    maybe_lines: dict[str, Callable[[], Labels]] = {}
    for file in listed:
        if file_name(file.name) == SIDE_FILE or wanted == "folders":
            continue
        content = file.read()
        try:
            with within(file.name):
                reader = _reader(file.name, content, wanted, spool, whole_folder=whole_folder)
        except ServiceError as error:
            if not whole_folder or _looks_like_labels(file.name, content):
                raise
            reader, damaged[_ending(file.name)] = None, error
        if reader and reader[0] == "lines" and wanted is None and whole_folder:
            # Beside other label files, it is a note.
            maybe_lines[file.name] = reader[1]
            skipped.append(file.name)
        elif reader and wanted in (None, reader[0]):
            with within(file.name):
                found.setdefault(reader[0], {})[file.name] = reader[1]()
        elif whole_folder:
            skipped.append(file.name)
        else:
            kind = f"of the format {wanted}" if wanted else "in COCO, Pascal VOC or LabelMe form"
            raise invalid_field(f"{file.name} holds no labels {kind}.")
    if not found and maybe_lines:
        return _lone_lines(maybe_lines, skipped, side)
    if not found:
        return Reading(_format_without_labels(wanted, side), {}, side, skipped)
    if len(found) > 1:
        examples = " and ".join(f"{next(iter(names))} ({kind})" for kind, names in found.items())
        raise invalid_field(f"{examples} differ in format; name one file, or the format.")
    ((kind, labels),) = found.items()
    # Where each picture has a label file, one that is cut short is no note.
    if kind in ("voc", "labelme") and (fault := damaged.get(_ending(next(iter(labels))))):
        raise fault
    return Reading(kind, labels, side, skipped)


def _lone_lines(
    tables: dict[str, Callable[[], Labels]], skipped: list[str], side: Contents
) -> Reading:
    """Read a folder's table of lines, unless another table or class folders may be meant."""
    name, read = next(iter(tables.items()))
    with within(name):
        labels = read()
    others = [one for one in skipped if one != name]
    if rival := next((one for one in others if _ending(one) in (".csv", ".tsv")), None):
        raise invalid_field(f"{name} or {rival} may list the lines; name one file, or the format.")
    if len({PurePosixPath(one.path.replace("\\", "/")).parent for one in labels.pictures}) > 1:
        raise invalid_field(
            f"{name} lists lines of text in what may be class folders; name that file, or give "
            "the format folders."
        )
    return Reading("lines", {name: labels}, side, others)


def _reader(
    name: str, content: bytes, wanted: Format | None, spool: Path, *, whole_folder: bool
) -> Reader | None:
    """Return a file's format and how to read it, or None if it holds something else."""
    if _ending(name) == ".xml":
        root = parse_xml(content)
        return ("voc", partial(voc.read, root, name)) if voc.is_voc(root) else None
    if _ending(name) == ".json":
        document = parse_json(content)
        if coco.is_coco(document):
            return "coco", partial(coco.read, document)
        if labelme.is_labelme(document):
            return "labelme", partial(labelme.read, document, spool)
        return None
    table = read_table(content)
    # A file that is named as a table of labels has its classes in its one other column.
    if (wanted is None or (wanted == "csv" and whole_folder)) and not csv_labels.has_boxes(table):
        table = numbering_lone_value(table, whole_folder=whole_folder)
    if whole_folder and wanted != "lines":
        if table.columns(CLASS_HEADINGS) or csv_labels.has_boxes(table) or _has_values(table):
            return "csv", partial(csv_labels.read, table)
        return ("lines", partial(lines.read, table)) if table.columns(TEXT_HEADINGS) else None
    if (wanted or _table_format(table)) == "lines":
        return "lines", partial(lines.read, table)
    return "csv", partial(csv_labels.read, table)


def _has_values(table: Table) -> bool:
    return not table.columns(TEXT_HEADINGS) and bool(value_columns(table))


def _table_format(table: Table) -> Format:
    has_class, has_text = bool(table.columns(CLASS_HEADINGS)), bool(table.columns(TEXT_HEADINGS))
    if csv_labels.has_boxes(table) or (has_class and not has_text) or _has_values(table):
        return "csv"
    if has_text and not has_class:
        return "lines"
    raise invalid_field(
        "It is not clear whether it lists values, classes or lines of text. Head one column either "
        '"label" or "text", or those of numbers "value1", "value2" and so on; or give the format.'
    )


def _looks_like_labels(name: str, content: bytes) -> bool:
    content = content.replace(b"\0", b"")
    if _ending(name) in (".json", ".xml"):
        return bool(_LABEL_WORDS.search(content))
    names_picture = re.search(rb"\.(png|jpe?g|bmp|tiff?|p[bgnp]m)\b", content, re.IGNORECASE)
    return bool(names_picture and _TABLE_WORDS.search(content)) and _ending(name) != ".txt"


def _format_without_labels(wanted: Format | None, side: Contents) -> Format:
    kind = wanted or side.format or "folders"
    # The export of a set without pictures has no label file to speak of.
    if kind != "folders" and (side.pictures or side.format is None):
        raise invalid_field(f"There is no label file of the format {kind}.")
    return kind


def _ending(name: str) -> str:
    return PurePosixPath(name).suffix.lower()

"""Makes the files of an export."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from teachline.server.labels import areas, coco, csv_labels, folders, labelme, voc
from teachline.server.labels.names import Names, percent_coded
from teachline.server.labels.parcels import (
    SIDE_FILE,
    Contents,
    Parcel,
    StoredFile,
    append_file,
)
from teachline.server.labels.shapes import Labels, Picture

_WRITERS = {
    "coco": (coco.PICTURE_FOLDER, coco.write),
    "voc": (voc.PICTURE_FOLDER, voc.write),
    "labelme": (labelme.PICTURE_FOLDER, labelme.write),
    "csv": (csv_labels.PICTURE_FOLDER, csv_labels.write),
}
# XML cannot hold these two characters, and LabelMe gives this label a meaning.
_UNWRITABLE = re.compile(f"[\ufffe\uffff]|^{labelme.IGNORE_LABEL}$")


def export(parcel: Parcel, spool: Path) -> list[StoredFile]:
    """Return the pictures as they are stored, the label files and the side file."""
    files: list[StoredFile] = []

    def write(name: str, content: bytes) -> None:
        files.append(append_file(spool, name, content))

    # LabelMe names a label file after its picture, and none may pass for the side file.
    names = Names(Path(SIDE_FILE).stem) if parcel.format == "labelme" else Names()
    spelled = _spelled(parcel)
    parcel.spellings = {written: label for label, written in spelled.items() if written != label}
    labels = Labels([], list(spelled.values()))
    for record, file in zip(parcel.pictures, parcel.files, strict=True):
        name = names.picture(record.name, file._replace(size=4).read())
        record.file = record.file._replace(file_name=name)
        shapes = [areas.exported(one, parcel.models[one.model], record) for one in record.instances]
        shapes = [replace(one, label=spelled[one.label]) for one in shapes]
        labels.pictures.append(Picture(name, shapes, record.width, record.height, record.color))
    if parcel.format in _WRITERS:
        folder, label_files = _WRITERS[parcel.format]
        places = [folder] * len(labels.pictures)
        for name, content in label_files(labels):
            write(name, content)
    else:
        each = zip(labels.pictures, parcel.pictures, parcel.files, strict=True)
        places = [folders.place(*one, names, write) for one in each]
    for place, picture, file in zip(places, labels.pictures, parcel.files, strict=True):
        files.append(file._replace(name=f"{place}/{picture.path}"))
    side = parcel.model_dump_json(include=set(Contents.model_fields), exclude_none=True)
    write(SIDE_FILE, side.encode())
    return files


def _spelled(parcel: Parcel) -> dict[str, str]:
    """Return what to write for each label."""
    if parcel.format == "folders":
        names = Names()
        return {label: names.folder(label) for label in parcel.classes}
    spelled, labels = {}, set(parcel.classes)
    for label in parcel.classes:
        written = label
        if _UNWRITABLE.search(label) or not unicodedata.is_normalized("NFC", label):
            written = percent_coded(label)
            while written in labels:
                written += "_"
        spelled[label] = written
    return spelled

"""Works out what an import adds to a training set."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from teachline.server import fields, images
from teachline.server.errors import invalid_field
from teachline.server.labels import folders, side_file
from teachline.server.labels.marks import Marker
from teachline.server.labels.names import is_hidden, is_picture_name
from teachline.server.labels.parcels import (
    SIDE_FILE,
    Contents,
    Fingerprint,
    Parcel,
    PictureRecord,
    StoredFile,
)
from teachline.server.labels.reading import Reading
from teachline.server.labels.shapes import Picture, within
from teachline.server.store.training_images import LONGEST_IMAGE_NAME

_FILES_IN_A_NOTE = 3


class _Source(NamedTuple):
    # What error messages call it.
    place: str
    picture: Picture
    file: StoredFile
    fingerprint: Fingerprint


def plan(reading: Reading, files: Sequence[StoredFile], max_pixels: int) -> Parcel:
    """Check every picture and label. What the labels say wins over the side file."""
    if reading.format == "lines":
        raise invalid_field("This is a table of lines; teach each of its rows with TeachLine.")
    side = reading.side
    ranks = {one.file: rank for rank, one in enumerate(side.pictures)}
    find = _in_folders if reading.format == "folders" else _named
    sources = sorted(
        find(reading, {one.name: one for one in files}),
        key=lambda source: ranks.get(source.fingerprint, len(ranks)),
    )
    missing = len(ranks.keys() - {source.fingerprint for source in sources})
    if missing and missing == len(ranks):
        side = Contents(spellings=side.spellings)
    if not sources and side.format is None:
        raise invalid_field("There are no label files and no class folders with pictures.")
    side_file.check_masks(side, max_pixels)
    marker, originals = Marker(side.models), {one.file: one for one in side.pictures}
    parcel = Parcel(format=reading.format, description=side.description)
    for source in sources:
        shapes = [replace(one, label=_label(one.label, side)) for one in source.picture.shapes]
        original = originals.get(source.fingerprint)
        with within(source.place):
            record = _record(source, original, max_pixels)
            marker.mark(record, shapes, original.instances if original else [])
        parcel.pictures.append(record)
        parcel.files.append(source.file)
    _add_models(parcel, marker, side)
    parcel.classes = _classes(reading, side)
    parcel.notes = _notes(reading.skipped, marker, missing)
    return parcel


def _in_folders(reading: Reading, files: Mapping[str, StoredFile]) -> Iterator[_Source]:
    prints = {
        name: folders.fingerprint(name, file.read())
        for name, file in files.items()
        if is_picture_name(name) and not is_hidden(name)
    }
    for picture in folders.read(prints, reading.side).pictures:
        yield _Source(picture.path, picture, files[picture.path], prints[picture.path])


def _named(reading: Reading, files: Mapping[str, StoredFile]) -> Iterator[_Source]:
    exported = {one.file for one in reading.side.pictures}
    for named, picture in reading.named():
        place = f"{named.label_file}: {named.path}"
        copies = [
            _Source(place, picture, file, folders.fingerprint(named.path, file.read()))
            for file in (picture.embedded, files.get(named.key))
            if file is not None
        ]
        if not copies:
            raise invalid_field(f'{place} was not sent; send it under the name "{named.key}".')
        # The shapes were drawn on the embedded copy, but LabelMe may have encoded that anew.
        yield next((one for one in copies if one.fingerprint in exported), copies[0])


def _record(source: _Source, original: PictureRecord | None, max_pixels: int) -> PictureRecord:
    pixels = images.decode_file(source.file.read(), max_pixels)
    height, width = pixels.shape[:2]
    _require_size(source.picture.width, source.picture.height, width, height)
    if original:
        _require_size(original.width, original.height, width, height)
    name = original.name if original else source.picture.path.replace("\\", "/")
    return PictureRecord(
        name=fields.text(name, "Its name", LONGEST_IMAGE_NAME),
        file=source.fingerprint,
        width=width,
        height=height,
        color=pixels.ndim == 3,
        mask_png=original.mask_png if original else None,
        rejections=original.rejections if original else [],
    )


def _require_size(stated_width: int, stated_height: int, width: int, height: int) -> None:
    stated = (stated_width or width, stated_height or height)
    if stated == (width, height):
        return
    cause = "They were drawn on a resized or cropped copy; use that copy."
    if stated == (height, width):
        cause = (
            "Width and height are swapped, as when a tool ignores the EXIF rotation; remove that "
            "tag from the picture, or label it upright."
        )
    raise invalid_field(
        f"The picture is {width}x{height} pixels, but its labels are for {stated[0]}x{stated[1]}. "
        f"{cause}"
    )


def _add_models(parcel: Parcel, marker: Marker, side: Contents) -> None:
    """Add the models, but for those whose instances have all been removed since the export."""
    had, has = (
        {one.model for picture in contents.pictures for one in picture.instances}
        for contents in (side, parcel)
    )
    kept = [index for index in range(len(marker.models)) if index in has or index not in had]
    new_index = {old: new for new, old in enumerate(kept)}
    parcel.models = [marker.models[index] for index in kept]
    parcel.plain_models = [new_index[index] for index in marker.plain]
    for picture in parcel.pictures:
        for instance in picture.instances:
            instance.model = new_index[instance.model]
        picture.rejections = [
            (new_index[model], x, y) for model, x, y in picture.rejections if model in new_index
        ]


def _classes(reading: Reading, side: Contents) -> list[str]:
    """Return the classes that no model brings along."""
    with_models = {model.label for model in side.models}
    listed = [_label(one, side) for labels in reading.labels.values() for one in labels.classes]
    empty = [label for label in side.classes if label not in with_models]
    return [fields.name(label, "A class") for label in empty + listed]


def _label(written: str, side: Contents) -> str:
    """Some systems store an accent apart from its letter, which makes no other class."""
    return side.spellings.get(written) or unicodedata.normalize("NFC", written)


def _notes(skipped: list[str], marker: Marker, missing: int) -> list[str]:
    more = ", ..." if skipped[_FILES_IN_A_NOTE:] else ""
    # Single letters are a font's, where the case counts.
    labels = sorted({model.label for model in marker.models if model.label[1:]})
    last = {label.casefold(): label for label in labels}
    twins = (f'"{x}" and "{last[x.casefold()]}"' for x in labels if last[x.casefold()] != x)
    notes = {
        "Classes kept apart, though only their letter case differs": next(twins, ""),
        "Files skipped, as they hold no labels to import": ", ".join(skipped[:_FILES_IN_A_NOTE])
        + more,
        "Boxes cut at the picture's edge": marker.counts["cut"],
        "Crowds and difficult objects masked": marker.counts["masked"],
        f"Pictures of {SIDE_FILE} that are gone, renamed or changed": missing,
    }
    return [f"{subject}: {value}" for subject, value in notes.items() if value]

"""Finds label files on disk, and the pictures that they name."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from teachline.client.errors import TeachlineError
from teachline.client.folders import by_names, is_picture_name, visible_files
from teachline.client.inputs import as_text
from teachline.v1.labels_pb2 import NamedPicture

TABLE_ENDINGS = (".csv", ".tsv", ".txt")
LABEL_ENDINGS = (".json", ".xml", *TABLE_ENDINGS)
_SIDE_FILE = "teachline.json"
_LABEL_FOLDER = re.compile(r"ann(otation)?s?|labels?|xmls?|jsons?", re.IGNORECASE)
_PICTURE_FOLDERS = ("images", "image", "jpegimages", "img", "imgs", "pictures", "data")


def label_files(path: Path) -> dict[str, Path]:
    """Return a file, or those in a folder that may hold labels, by the names to send them under."""
    if path.is_dir():
        # Tables further down, and plain text, are notes.
        found = [
            file
            for file in visible_files(path)
            if file.suffix.lower() in (".json", ".xml")
            or (file.suffix.lower() in (".csv", ".tsv") and file.parent == path)
        ]
        files, folder = by_names(found, path), path
    elif path.suffix.lower() in LABEL_ENDINGS:
        files, folder = {as_text(path.name): path}, path.parent
    else:
        raise TeachlineError(
            f"{as_text(path)} is not a folder, and does not end in {', '.join(LABEL_ENDINGS)}."
        )
    for side in (folder / _SIDE_FILE, folder.resolve().parent / _SIDE_FILE):
        if files and os.access(side, os.R_OK):
            files.setdefault(_SIDE_FILE, side)
    return files


class PictureFinder:
    """Lists each folder once, so that the time grows only with the number of pictures."""

    def __init__(self, files: dict[str, Path], *, one_per_file: bool) -> None:
        self._files = files
        self._one_per_file = one_per_file
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, named: NamedPicture) -> Path:
        """Return a picture's file: where its path leads or, failing that, most of its path."""
        label_file = self._files[named.label_file].absolute()
        # A path from elsewhere may be too long for this file system, or forbidden.
        with suppress(OSError):
            if (as_written := label_file.parent / named.path).is_file():
                return as_written
        parts = [part for part in named.path.split("/") if part not in ("", ".")]
        tails = [parts[start:] for start in range(len(parts))]
        if self._one_per_file:
            # Renaming a picture and its label file leaves the old name inside.
            tails.append([label_file.stem])
        places = list(self._places(label_file))
        for tail in tails:
            found = {one.resolve(): one for place in places for one in self._below(place, tail)}
            if len(found) == 1:
                return found.popitem()[1]
            if found:
                choices = " or ".join(sorted(map(as_text, found.values())))
                raise TeachlineError(
                    f"{named.label_file}: {named.path} may be {choices}; move one away."
                )
        raise TeachlineError(
            f"{named.label_file}: Cannot find the picture {named.path!r}. Put it beside the label "
            'file, or into a folder "images" there.'
        )

    def _places(self, label_file: Path) -> Iterator[Path]:
        """Yield the folders where data sets keep the pictures of a label file."""
        folder = label_file.parent.resolve()
        tops = [one.parent for one in (folder, folder.parent) if _LABEL_FOLDER.fullmatch(one.name)]
        # Such as "train2017" for instances_train2017.json, or "val" for Annotations/val/1.xml.
        subsets = {folder.name}
        if not self._one_per_file:
            subsets |= {label_file.stem, *re.split(r"[_.-]", label_file.stem)}
        for base in (folder, *tops):
            inner = [one for name in _PICTURE_FOLDERS for one in self._entries(base, name)]
            for place in (base, *inner):
                yield place
                for subset in subsets:
                    yield from self._entries(place, subset)

    def _below(self, place: Path, parts: Sequence[str]) -> list[Path]:
        found = [place]
        for part in parts:
            found = [one for folder in found for one in self._entries(folder, part)]
        return [one for one in found if is_picture_name(one)]

    def _entries(self, folder: Path, name: str) -> list[Path]:
        """Return what has a name, in any letter case, and with or without a picture's ending."""
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            for entry in folder.iterdir() if os.access(folder, os.R_OK) and folder.is_dir() else ():
                listing[_folded(entry.name)].append(entry)
                if is_picture_name(entry):
                    listing[_folded(entry.stem)].append(entry)
        alike = self._listings[folder].get(_folded(name), [])
        return [one for one in alike if one.name == name] or alike


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()

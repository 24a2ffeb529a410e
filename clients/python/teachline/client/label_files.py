"""Finds label files on disk, and the pictures that they name."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from teachline.client.errors import TeachlineError
from teachline.client.folders import by_names, is_picture_name, visible_files
from teachline.client.inputs import as_text, read_file
from teachline.v1.labels_pb2 import NamedPicture

TABLE_ENDINGS = (".csv", ".tsv", ".txt")
LABEL_ENDINGS = (".json", ".xml", *TABLE_ENDINGS)
_SIDE_FILE = "teachline.json"
_LABEL_FOLDER = re.compile(r"ann(otation)?s?|labels?|xmls?|jsons?", re.IGNORECASE)
_PICTURE_FOLDERS = ("images", "image", "jpegimages", "img", "imgs", "pictures", "data")
_SPREADSHEETS = (".xlsx", ".xls", ".ods")
_NOTES = ("readme", "note", "source", "licen")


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


def require_no_unread_labels(folder: Path, pictures: Mapping[str, Path]) -> None:
    """Refuse to name classes after files, or after "images", if a file may say otherwise."""
    samples = {
        name: path for name, path in pictures.items() if not name.lower().startswith("_background/")
    }
    classes = {name.partition("/")[0].lower() for name in samples if "/" in name}
    if not samples or not classes <= set(_PICTURE_FOLDERS):
        return
    names = {_folded(path.name) for path in samples.values()}
    stems = {_folded(path.stem) for path in samples.values()}
    for file in visible_files(folder):
        if file.suffix.lower() == ".txt" and _folded(file.stem) in stems:
            cause = "is named like a picture, as YOLO's labels are. Convert those to COCO or VOC"
        elif _may_list(file, names, stems):
            cause = (
                "may hold the pictures' labels, but was not read as such. Name that file, as a "
                'UTF-8 table with the headings "file" and either "label" or "text"'
            )
        else:
            continue
        raise TeachlineError(
            f"{as_text(file)} {cause}; or give the format folders, to take the names of files "
            "and folders as classes."
        )


def _may_list(file: Path, names: set[str], stems: set[str]) -> bool:
    """Tell whether a file, in whatever encoding, seems to list pictures."""
    ending = file.suffix.lower()
    if ending not in LABEL_ENDINGS or file.name == _SIDE_FILE:
        return ending in _SPREADSHEETS
    text = _folded(read_file(file).replace(b"\0", b"").decode(errors="ignore"))
    words = set(re.split(r"""[\s,;|"'<>/\\]+""", text))
    cells = {one.strip() for one in re.split(r'[\r\n\t,;|"<>/\\]+', text)}
    if ending in (".csv", ".tsv"):
        return bool(cells & stems) or any(is_picture_name(Path(one)) for one in words)
    # Prose may mention a picture.
    is_note = file.name.lower().startswith(_NOTES)
    return not is_note and len((words | cells) & names) >= min(2, len(names))


class PictureFinder:
    """Lists each folder once, so that the time grows only with the number of pictures."""

    def __init__(self, files: dict[str, Path], *, one_per_file: bool) -> None:
        self._files = files
        self._one_per_file = one_per_file
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        # The relative paths that led to a picture in a folder of another name.
        self.guesses: list[str] = []

    def find(self, named: NamedPicture) -> Path:
        """Return a picture's file, unless there are signs that another one is meant."""
        label_file = self._files[named.label_file].absolute()
        found = self._search(named, label_file)
        if self._one_per_file:
            self._require_no_namesake(named, label_file, found)
        written = PureWindowsPath(named.path)
        folders = [part for part in written.parent.parts if part != ".."]
        if written.anchor or named.embedded or _ends_with(found.parent, folders):
            return found
        if os.access(label_file.parent / written.parent.as_posix(), os.F_OK):
            raise TeachlineError(
                f"{named.label_file}: {named.path} is missing from its folder, and "
                f"{as_text(found)} may be another picture. Restore it, or correct the path."
            )
        self.guesses.append(f"{as_text(found)} for {named.path}")
        return found

    def _require_no_namesake(self, named: NamedPicture, label_file: Path, found: Path) -> None:
        """After renumbering, the name inside a label file may be another picture's."""
        if _folded(label_file.stem) in (_folded(found.stem), _folded(found.name)):
            return
        for place in (found.parent, *self._places(label_file)):
            for namesake in self._below(place, [label_file.stem]):
                if namesake.resolve() != found.resolve():
                    raise TeachlineError(
                        f"{named.label_file} names {named.path}, but is itself named like "
                        f"{as_text(namesake)}. Correct the name inside it, or rename it."
                    )

    def _search(self, named: NamedPicture, label_file: Path) -> Path:
        """Return where a picture's path leads or, failing that, most of its path."""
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


def _ends_with(folder: Path, parts: Sequence[str]) -> bool:
    pairs = zip(reversed(folder.parts), reversed(parts), strict=False)
    return all(_folded(one) == _folded(other) for one, other in pairs)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()

"""Finds the pictures in a folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from teachline.client.errors import TeachlineError
from teachline.client.inputs import ImageLike, as_text

_NO_CLASS_FOLDERS = ("_background", "_scenes")
_READABLE = {
    "png",
    "jpg",
    "jpeg",
    "jpe",
    "jfif",
    "bmp",
    "dib",
    "tif",
    "tiff",
    "pgm",
    "ppm",
    "pbm",
    "pnm",
}
# Pictures that the server cannot read count too, so that they are refused, not skipped.
_ENDINGS = _READABLE | {"gif", "webp", "heic", "avif", "jp2", "jxl", "tga", "exr"}


@dataclass(frozen=True)
class Sample:
    """A picture that shows one whole sample of a class or, without a label, a counter-example."""

    image: ImageLike
    label: str = ""
    name: str = ""
    mask: ImageLike | None = None
    # Its vector label, for regression. With one, it needs no class.
    values: Sequence[float] = ()


def is_picture_name(path: Path) -> bool:
    """Tell whether a name ends as a picture's does."""
    return path.suffix.lower().lstrip(".") in _ENDINGS


def image_files(folder: Path) -> list[Path]:
    """Return the pictures in and below a folder, by name, without hidden files and notes."""
    return list(filter(is_picture_name, visible_files(folder)))


def visible_files(folder: Path) -> list[Path]:
    """Return the files in and below a folder, by name."""
    found, seen = [], set()
    for parent, subfolders, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True):
        # A link may lead back to where it is.
        first_visit = Path(parent).resolve() not in seen
        seen.add(Path(parent).resolve())
        subfolders[:] = [name for name in subfolders if first_visit and not _is_hidden(name)]
        found += [Path(parent, name) for name in names if first_visit and not _is_hidden(name)]
    return sorted(found)


def class_folder_files(root: Path) -> dict[str, Path]:
    """Return the pictures of class folders by their paths, from which the server tells classes."""
    if not root.is_dir():
        raise TeachlineError(f"{as_text(root)} is not a folder.")
    files = []
    for entry in sorted(entry for entry in root.iterdir() if not _is_hidden(entry.name)):
        found = image_files(entry) if entry.is_dir() else list(filter(is_picture_name, [entry]))
        if entry.is_dir() and not found and entry.name.lower() not in _NO_CLASS_FOLDERS:
            raise TeachlineError(
                f"Class folder {as_text(entry)} has no pictures; fill or remove it."
            )
        files += found
    return by_names(files, root)


def by_names(files: list[Path], root: Path) -> dict[str, Path]:
    """Return files by the names to send them under."""
    named: dict[str, Path] = {}
    for file in files:
        name = as_text(file.relative_to(root).as_posix())
        if named.setdefault(name, file) != file:
            raise TeachlineError(f"The name {name} is not valid text, and fits two files.")
    return named


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _refuse_unreadable(error: OSError) -> None:
    raise TeachlineError(f"Cannot read {as_text(error.filename)}: {error.strerror}.")

"""Finds the pictures in a folder of class folders."""

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from teachline.client.errors import TeachlineError
from teachline.client.inputs import ImageLike, as_text

BACKGROUND_FOLDER = "_background"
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


def is_picture_name(path: Path) -> bool:
    """Tell whether a name ends as a picture's does."""
    return path.suffix.lower().lstrip(".") in _ENDINGS


def image_files(folder: Path) -> list[Path]:
    """Return the pictures in and below a folder, by name, without hidden files and notes."""
    found, seen = [], set()
    for parent, subfolders, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True):
        # A link may lead back to where it is.
        first_visit = Path(parent).resolve() not in seen
        seen.add(Path(parent).resolve())
        subfolders[:] = [name for name in subfolders if first_visit and not _is_hidden(name)]
        found += [Path(parent, name) for name in names if first_visit and not _is_hidden(name)]
    return sorted(filter(_is_image, found))


def read_class_folders(root: Path) -> list[Sample]:
    """Return a sample for each picture. Each folder is a class; `_background` is none.

    Where there is no class folder, each picture is the class that its file is named after.
    """
    if not root.is_dir():
        raise TeachlineError(f"{as_text(root)} is not a folder.")
    samples = []
    entries = sorted(entry for entry in root.iterdir() if not _is_hidden(entry.name))
    is_flat = not any(e.is_dir() and e.name.lower() != BACKGROUND_FOLDER for e in entries)
    for entry in entries:
        if _is_image(entry) and is_flat:
            samples.append(Sample(entry, _label(entry.stem), as_text(entry.name)))
        elif _is_image(entry):
            raise TeachlineError(
                f"{as_text(entry)} is in no class folder. Put each class's pictures into a folder "
                f"with its name, and counter-examples into {BACKGROUND_FOLDER}."
            )
        elif entry.is_dir():
            samples += _read_class(entry)
    if not samples:
        raise TeachlineError(f"{as_text(root)} holds no class folders with pictures.")
    return samples


def _label(name: str) -> str:
    """Undo percent codes, by which a file's name can hold "/" or ":"."""
    # Some file systems store an accent apart from its letter.
    return unicodedata.normalize("NFC", unquote(as_text(name))).strip()


def _read_class(folder: Path) -> list[Sample]:
    label = _label(folder.name)
    files = image_files(folder)
    if label.lower() == BACKGROUND_FOLDER:
        label = ""
    elif not files:
        raise TeachlineError(f"Class folder {as_text(folder)} has no pictures; fill or remove it.")
    return [Sample(file, label, as_text(file.relative_to(folder.parent))) for file in files]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _is_image(path: Path) -> bool:
    return is_picture_name(path) and not path.is_dir()


def _refuse_unreadable(error: OSError) -> None:
    raise TeachlineError(f"Cannot read {as_text(error.filename)}: {error.strerror}.")

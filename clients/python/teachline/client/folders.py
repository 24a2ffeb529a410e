"""Finds the pictures in a folder of class folders."""

import mimetypes
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from teachline.client.errors import TeachlineError
from teachline.client.inputs import ImageLike, as_text

BACKGROUND_FOLDER = "_background"


@dataclass(frozen=True)
class Sample:
    """A picture that shows one whole sample of a class or, without a label, a counter-example."""

    image: ImageLike
    label: str = ""
    name: str = ""
    mask: ImageLike | None = None


def image_files(folder: Path) -> list[Path]:
    """Return the pictures in and below a folder, by name, without hidden files and notes."""
    return sorted(
        path
        for path in folder.rglob("*")
        if _is_image(path) and not any(map(_is_hidden, path.relative_to(folder).parts))
    )


def read_class_folders(root: Path) -> list[Sample]:
    """Return a sample for each picture. Each folder is a class; `_background` is none."""
    if not root.is_dir():
        raise TeachlineError(f"{as_text(root)} is not a folder.")
    samples = []
    for entry in sorted(entry for entry in root.iterdir() if not _is_hidden(entry.name)):
        if _is_image(entry):
            raise TeachlineError(
                f"{as_text(entry)} is in no class folder. Put each class's pictures into a folder "
                f"with its name, and counter-examples into {BACKGROUND_FOLDER}."
            )
        if entry.is_dir():
            samples += _read_class(entry)
    if not samples:
        raise TeachlineError(f"{as_text(root)} holds no class folders with pictures.")
    return samples


def _read_class(folder: Path) -> list[Sample]:
    # Some file systems store an accent apart from its letter.
    label = unicodedata.normalize("NFC", as_text(folder.name)).strip()
    files = image_files(folder)
    if label.lower() == BACKGROUND_FOLDER:
        label = ""
    elif not files:
        raise TeachlineError(f"Class folder {as_text(folder)} has no pictures; fill or remove it.")
    return [Sample(file, label, as_text(file.relative_to(folder.parent))) for file in files]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _is_image(path: Path) -> bool:
    # Formats that the server cannot read count too, so that they are refused, not skipped.
    media_type, _ = mimetypes.guess_type(f"picture{path.suffix.lower()}")
    return (media_type or "").startswith("image/") and path.is_file()

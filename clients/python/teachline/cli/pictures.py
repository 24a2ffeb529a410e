"""The pictures that commands name: files, folders and the frames of sources."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from teachline.cli.failure import CommandError
from teachline.client import FromSource
from teachline.client.folders import is_picture_name, visible_files


def picture_named(path: Path) -> Path | FromSource | int:
    """Read source:NAME, trigger:NAME and frame:ID, unless there is such a file."""
    kind, colon, name = str(path).partition(":")
    if not colon or path.exists():
        return path
    if kind in ("source", "trigger"):
        return FromSource(name, "next" if kind == "source" else "trigger")
    return int(name) if kind == "frame" and name.isdecimal() and len(name) < 20 else path


def pictures_in(paths: list[Path]) -> list[Path]:
    """Put each folder's pictures, without earlier overlays, in its place. An empty one stays."""
    return files_in(paths, is_picture_name)


def files_in(paths: list[Path], is_wanted: Callable[[Path], bool]) -> list[Path]:
    """Likewise for any kind of file."""
    found = []
    for path in paths:
        files = filter(is_wanted, visible_files(path) if path.is_dir() else ())
        found += [file for file in files if ".overlay" not in file.stem] or [path]
    return found


def save(pixels: NDArray[Any], file: Path) -> None:
    """Save a picture or a mask in the format that the file's ending names, or any array as .npy."""
    if file.suffix.lower() == ".npy":
        with file.open("wb") as output:
            np.save(output, pixels)
        return
    if pixels.dtype == np.bool_:
        pixels = pixels * np.uint8(255)
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,)):
        raise CommandError("Range data and rich colour can be saved only as .npy.")
    # OpenCV is slow to import, and most commands do without it.
    from teachline.cli.overlay import save_picture

    save_picture(pixels, file)
